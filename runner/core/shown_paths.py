"""How a path appears in reports, which are committed and so must not give away folders."""

import re
import zlib
from itertools import pairwise
from pathlib import Path, PureWindowsPath

# Where an absolute path starts inside other text: a root, a drive, a share or `~name/`. It comes
# first, or after a separator or an option such as -I. A lone slash or `a/b` is no path.
PATH_START = re.compile(
    r"""
    (?: ^ | (?<=[\s=:;,@|+'"(\[{<]) | (?<=-[A-Za-z]) )
    (?: /+[\w.~$\[] | [A-Za-z]:[\\/] | \\{2,}[\w.-]+\\+\w | ~\w[\w.-]*/ )
    """,
    re.VERBOSE,
)
CLOSING_MARKS = " \t\n,:;'\")]}>"


def shown_path(path: str) -> str:
    """An absolute path is shown by a checksum and its last part."""
    return _shortened(path) if PureWindowsPath(path).root else path


def _shortened(path: str) -> str:
    written = PureWindowsPath(path)  # which reads either system's paths
    is_home = written.parent.name in ("home", "Users") or Path(path) == Path.home()
    return f"{zlib.crc32(path.encode(errors='replace')):08x}/{'' if is_home else written.name}"


def with_shown_paths(text: str) -> str:
    """For text that the suite gives, which may be a path or hold some.

    A path can contain spaces and commas, so each is taken to run until the next one starts.
    """
    starts = [found.start() for found in PATH_START.finditer(text)]
    shown, *pieces = (text[start:end] for start, end in pairwise([0, *starts, len(text)]))
    for piece in pieces:
        path = piece.rstrip(CLOSING_MARKS)
        shown += _shortened(path) + piece[len(path) :]
    return shown

"""Takes this machine's folders out of messages, since reports are committed."""

import re
import sys
from pathlib import Path

import qrun.kernels

# What is left of an absolute path once the known folders are gone: all but its last part.
OTHER_FOLDERS = re.compile(r"""(?<=["'])/[^"'\n]*/|(?<![\w./<~"'])/(?:[^\s/:"']+/)+""")


class Scrubber:
    def __init__(self, suite_folder: Path, *others: Path) -> None:
        folders = {
            *others,
            suite_folder,
            suite_folder.resolve(),
            Path.cwd(),
            Path(qrun.kernels.__file__).parents[1],
        }
        folders |= {Path(entry) for entry in sys.path if Path(entry).is_absolute()}
        prefixes = sorted(
            (f"{folder}/" for folder in folders if folder.name), key=len, reverse=True
        )
        self._home = re.compile(
            rf"({re.escape(str(Path.home()).rstrip('/') or '~')}|/(home|Users)/[^/\s]+)(?![\w.-])"
        )
        self._known = re.compile(r"(?<![\w.])(?:" + "|".join(map(re.escape, prefixes)) + ")")

    def __call__(self, text: str) -> str:
        text = OTHER_FOLDERS.sub(".../", self._home.sub("~", self._known.sub("", text)))
        return text.encode(errors="replace").decode()

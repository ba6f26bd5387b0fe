"""Turning an exception into a result: a reason that may be committed, and a text that may not."""

import importlib
import inspect
import re
from pathlib import Path
from traceback import FrameSummary, StackSummary, TracebackException

from qrun.runner.core.kernels import KERNELS_FOLDER, Call
from qrun.runner.core.shown_paths import with_shown_paths
from qrun.runner.core.version import RUNNER_FOLDER
from qrun.runner.worker.load.installed import is_installed

RUNNER, KERNELS = str(RUNNER_FOLDER), str(KERNELS_FOLDER)
PLUMBING = ("<frozen", "<timeit", inspect.getfile(Call), importlib.__path__[0])
# What a function raises when a module, library or file is missing. At an earlier revision, that
# is so of all that git ignores, and must not pass for a fault that has since been fixed.
LACKING = (ImportError, OSError)
COLOURS = re.compile(r"\x1b\[[\d;]*m")
LONGEST_REASON, LONGEST_DETAIL = 300, 20_000


def is_qruns(file: str) -> bool:
    return Path(file).is_relative_to(RUNNER) or Path(file).is_relative_to(KERNELS)


def is_plumbing(file: str) -> bool:
    """Whether a frame only carries a call from qrun to the code under test."""
    path = Path(file)
    return path.is_relative_to(RUNNER) or file.startswith(PLUMBING) or path.name == "timeit.py"


def location_in(frames: list[FrameSummary]) -> str:
    """Such as ` at k.py:2`: the innermost of the user's own lines, or else of any."""
    in_files = [frame for frame in frames if not frame.filename.startswith("<")]
    users_frames = [
        frame
        for frame in in_files
        if not (is_installed(Path(frame.filename)) or is_qruns(frame.filename))
    ]
    if not (chosen := users_frames or in_files):
        return ""
    name = Path(chosen[-1].filename).name.encode(errors="replace").decode()
    return f" at {name}:{chosen[-1].lineno}"


def _compiled_line(error: BaseException) -> list[FrameSummary]:
    """A compiler's complaint is about a line that is not in the traceback."""
    if isinstance(error, SyntaxError) and error.filename:
        return [FrameSummary(error.filename, error.lineno, "")]
    if type(error).__module__.startswith("numba.") and (location := getattr(error, "loc", None)):
        return [FrameSummary(location.filename, location.line, "")]
    return []


def _is_qruns_explanation(error: BaseException, stack: StackSummary) -> bool:
    """A `raise` in qrun, with neither anyone else's code nor their exception behind it."""
    if not stack or error.__context__:
        return False
    is_raised_here = is_qruns(stack[-1].filename) and (stack[-1].line or "").startswith("raise ")
    return is_raised_here and all(is_qruns(f.filename) or is_plumbing(f.filename) for f in stack)


def describe_exception(error: BaseException) -> tuple[str, str]:
    """The reason for the reports, and the detail for the terminal and the error log.

    An exception's own text may hold anything, so the reason gives only its type and place.
    """
    trace = TracebackException.from_exception(error)
    theirs = [frame for frame in trace.stack if not is_plumbing(frame.filename)]
    if _is_qruns_explanation(error, trace.stack):
        ending = ": " + with_shown_paths(str(error).partition("\n")[0])
    else:
        ending = location_in(theirs + _compiled_line(error))
    trace.stack = StackSummary.from_list(theirs)
    detail = COLOURS.sub("", "".join(trace.format()))
    return f"{type(error).__name__}{ending}"[:LONGEST_REASON], detail[-LONGEST_DETAIL:]

"""The files that the user's code reads, so that `--resume` can tell when one has changed."""

import hashlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from qrun.runner.worker.load.code_fingerprint import Code, file_stamp
from qrun.runner.worker.load.installed import is_installed
from qrun.runner.worker.process.exceptions import is_plumbing, is_qruns

SYSTEM_FOLDERS = ("/proc", "/sys")
LARGEST_HASHED = 16 * 2**20


def content_stamp(path: Path) -> str:
    """Empty for a file that is not there, whose arrival is a change too."""
    with suppress(OSError, ValueError):
        if path.is_dir():  # its files; a run itself makes folders
            names = (entry.name for entry in path.iterdir() if entry.is_file())
            return hashlib.sha256(ascii(sorted(names)).encode()).hexdigest()
        if path.is_file() and path.stat().st_size <= LARGEST_HASHED:
            return hashlib.sha256(path.read_bytes()).hexdigest()
        return file_stamp(path)
    return ""


class Caller(NamedTuple):
    """Code that was on the stack when a file was opened."""

    package: str
    file: str
    definition: str  # the top-level one that holds it

    def is_part_of(self, code: Code) -> bool:
        if not code.files:
            return self.package == code.package
        file = Path(self.file).resolve()
        return file in code.files and not (file == code.files[0] and self.definition in code.unused)


def _callers() -> Iterator[Caller]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        yield Caller(package, frame.f_code.co_filename, frame.f_code.co_qualname.partition(".")[0])


def _is_import_searching() -> bool:
    """Python lists each folder in which it looks for a module or a package's metadata."""
    return any(caller.package == "importlib" for caller in islice(_callers(), 6))


def _is_python(command: Any) -> bool:
    """But for multiprocessing's resource tracker, which runs none of the user's code."""
    program = command if isinstance(command, str | bytes) else next(iter(command), "")
    is_python = "python" in Path(os.fsdecode(program)).name
    return is_python and "resource_tracker" not in str(command)


@dataclass
class Reading:
    stamp: str  # when it was first opened
    cases: set[str] = field(default_factory=set)
    callers: set[Caller] = field(default_factory=set)


class OpenedFiles:
    """Its audit hook cannot be removed, and slows every `id()`, so no worker that times has one."""

    def __init__(self, scratch: Path, before_reading: Callable[[Path], None]) -> None:
        self.case = ""  # the id of the one that is being checked
        self.has_started_python = False  # whose imports and files no hook here can see
        self._before_reading = before_reading
        self._ignored_folders = [*map(Path, SYSTEM_FOLDERS), scratch]
        self._readings: dict[Path, Reading | None] = {}  # None for a file that does not count

    def watch(self) -> None:
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(arguments[0], flags=arguments[2])
        elif event in ("ctypes.dlopen", "sqlite3.connect"):
            self._note(arguments[0])
        elif event in ("os.listdir", "os.scandir") and not _is_import_searching():
            self._note(arguments[0] or ".")
        elif event in ("_posixsubprocess.fork_exec", "subprocess.Popen") and self.case:
            self.has_started_python |= _is_python(arguments[1])
        elif event == "import":  # with the file, if it is an extension module
            self._note(arguments[1])

    def _note(self, name: object, flags: int = os.O_RDONLY) -> None:
        if not isinstance(name, str | bytes | os.PathLike):
            return
        path = Path(os.fsdecode(name)).absolute()
        if path.suffix == ".pyc":
            with suppress(ValueError):
                path = Path(importlib.util.source_from_cache(str(path)))
        if flags & (os.O_TRUNC | os.O_EXCL):  # whatever is read from it later was written here
            self._readings.setdefault(path, None)
        if flags & os.O_WRONLY:
            return
        if path not in self._readings:
            self._readings[path] = None  # first, since the next lines open it again
            if not self._is_ignored(path):
                self._before_reading(path)
                self._readings[path] = Reading(content_stamp(path))
        if reading := self._readings[path]:
            reading.cases.add(self.case)
            reading.callers.update(_callers())

    def _is_ignored(self, path: Path) -> bool:
        return (
            any(map(path.is_relative_to, self._ignored_folders))
            or path.is_char_device()
            or is_qruns(str(path))
            or is_installed(path)
            # qrun's kernels read their cache.
            or any(is_qruns(caller.file) and not is_plumbing(caller.file) for caller in _callers())
        )

    def read_by(self, case: str, codes: Collection[Code]) -> dict[Path, str]:
        """Stamps of what the case opened, and of what its code opened earlier and may have kept."""
        sources = {file for code in codes for file in code.files if file.suffix == ".py"}
        # A library's C code opens files unseen, and no hook is told of a test for existence.
        named = {
            path: content_stamp(path)
            for code in codes
            for path in code.named_files
            if path not in self._readings
        }
        return named | {
            path: reading.stamp
            for path, reading in list(self._readings.items())
            if reading
            and (
                case in reading.cases
                or any(caller.is_part_of(code) for caller in reading.callers for code in codes)
            )
            and path.resolve() not in sources  # their fingerprint is finer than a stamp
        }

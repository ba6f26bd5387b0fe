"""A temporary folder that outlives no run, however that ends."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from qrun.runner.worker.process import janitor

# For a child that Ctrl-C does not reach, since that is the parent's to handle.
OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP = {"process_group": 0}


class Scratch:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="qrun-", ignore_cleanup_errors=True)
        self.path = Path(self._folder.name).resolve()
        self._janitor = subprocess.Popen(
            [sys.executable, "-P", janitor.__file__, self.path],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **OWN_GROUP,
        )

    def used_by(self, workers: Iterable[int]) -> None:
        """The processes to kill, should this one die."""
        assert self._janitor.stdin
        with suppress(OSError):
            self._janitor.stdin.write(f"{' '.join(map(str, workers))}\n".encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._folder.cleanup()
        with self._janitor:
            self._janitor.kill()

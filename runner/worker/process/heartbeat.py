"""Shared memory in which a worker says whose code it is running, and until when it may."""

import mmap
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from time import monotonic
from typing import Self

from qrun.runner.worker.messages import BUILDING_INPUTS

LAYOUT = struct.Struct("qd")
COMPILE_LIMIT_S = 600


class Heartbeat:
    def __init__(self, path: Path, before_beat: Callable[[int], None] | None = None) -> None:
        self._before_beat = before_beat
        with path.open("r+b") as file:
            self._memory = mmap.mmap(file.fileno(), LAYOUT.size)

    @classmethod
    def create(cls, path: Path) -> Self:
        path.write_bytes(LAYOUT.pack(BUILDING_INPUTS, inf))
        return cls(path)

    def close(self) -> None:
        self._memory.close()

    def read(self) -> tuple[int, float]:
        """The culprit, should the worker die now, and its deadline on the monotonic clock."""
        culprit, deadline = LAYOUT.unpack_from(self._memory)
        return culprit, deadline

    def set(self, culprit: int = BUILDING_INPUTS, seconds: float = inf) -> None:
        if self._before_beat:
            self._before_beat(culprit)
        self._memory[:] = LAYOUT.pack(culprit, monotonic() + seconds)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Time in the block does not count towards the deadline."""
        culprit, deadline = self.read()
        left = deadline - monotonic()
        self.set(culprit, max(left, COMPILE_LIMIT_S))
        try:
            yield
        finally:
            self.set(culprit, left)

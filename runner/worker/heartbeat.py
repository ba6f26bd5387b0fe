"""Shared memory in which a worker says whose code it is running, and until when it may."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic

from qrun.runner.worker.messages import BUILDING_INPUTS

LAYOUT = struct.Struct("qd")
COMPILE_LIMIT_S = 600


class Heartbeat:
    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, LAYOUT.size)

    def read(self) -> tuple[int, float]:
        """The culprit, should the worker die now, and its deadline on the monotonic clock."""
        culprit, deadline = LAYOUT.unpack_from(self._memory)
        return culprit, deadline

    def set(self, culprit: int = BUILDING_INPUTS, seconds: float = inf) -> None:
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

"""Routines: kernels of no common loop shape, which share out their own work among threads.

Nothing checks a routine's arguments. They are dense arrays, and Python's own integers and floats.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from qrun.kernels.core.dtypes import INT64
from qrun.kernels.core.thread_limit import LIMIT, MAX_THREADS, PICOSECONDS_PER_PART
from qrun.kernels.runtime.loading import LOADING
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.values import Vector, constant, where
lazy from qrun.kernels.runtime.compiler import traced_address
lazy from qrun.kernels.runtime.native import addresses as runtime
lazy from qrun.kernels.runtime.native import standalone_entry as routine_driver

KERNEL, PART, PARTS, FLAG, ARGUMENTS = range(5)
WORDS = 16

# Given the number of threads and the arguments, it says whether any thread raised its flag.
type Routine = Callable[[int, tuple[Any, ...]], bool]


class ThreadShare(NamedTuple):
    part: Vector
    parts: Vector

    def of(self, count: Vector) -> tuple[Vector, Vector]:
        return count * self.part // self.parts, count * (self.part + 1) // self.parts


def parts_for(picoseconds: int) -> int:
    return min(picoseconds // PICOSECONDS_PER_PART or 1, LIMIT.get(), MAX_THREADS)


def routine_at(address: int) -> Routine:
    with LOADING:
        return partial(routine_driver.enter, runtime.ADDRESS, routine_driver.RUN_PART, address)


def standalone_kernel(write: Callable[..., Vector | None]) -> Callable[..., Routine]:
    """`write` takes what it is compiled for, then after a `/` its `Share` and the arguments.

    It may return a flag.
    """
    code = write.__code__

    def trace(options: tuple[object, ...], frame: Vector) -> None:
        count = ARGUMENTS + code.co_argcount - code.co_posonlyargcount - 1
        words = [load(frame + 8 * index, INT64) for index in range(count)]
        flag = write(*options, ThreadShare(words[PART], words[PARTS]), *words[ARGUMENTS:])
        if flag is not None:
            store(frame + 8 * FLAG, where(flag, constant(1), 0))

    @cache
    def compiled(*options: object) -> Routine:
        name = "_".join(map(str, (write.__name__, *options)))
        with LOADING:
            return routine_at(traced_address(name, partial(trace, options)))

    return compiled

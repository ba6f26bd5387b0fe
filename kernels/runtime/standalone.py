"""Standalone kernels: traced kernels that have no driver, and share out their own work.

Nothing checks their arguments, which must be dense arrays, or Python's own integers and floats.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from qrun.kernels.core.thread_limit import LIMIT, MAX_THREADS, PICOSECONDS_PER_PART
from qrun.kernels.runtime.compiler import traced_address
from qrun.kernels.runtime.kernel.frame import TracedStruct, word_at
from qrun.kernels.runtime.layout import MOST_STANDALONE_ARGUMENTS, StandaloneCall
from qrun.kernels.runtime.loading import LOADING
from qrun.kernels.runtime.requirements import require_kernels
from qrun.kernels.vector.memory import store
from qrun.kernels.vector.values import Vector, constant, where
lazy from qrun.kernels.runtime.native.addresses import ADDRESSES
lazy from qrun.kernels.runtime.native.standalone_entry import RUN_PART, enter

# Given the number of threads and the arguments, it says whether any thread's flag came out true.
type StandaloneKernel = Callable[[int, tuple[Any, ...]], bool]


class ThreadShare(NamedTuple):
    part: Vector
    parts: Vector

    def of(self, count: Vector) -> tuple[Vector, Vector]:
        """Where this thread's share of so many items starts and stops."""
        return count * self.part // self.parts, count * (self.part + 1) // self.parts


def parts_for(picoseconds: int) -> int:
    """How many threads should share work that would take one of them so long."""
    return min(picoseconds // PICOSECONDS_PER_PART or 1, LIMIT.get(), MAX_THREADS)


def standalone_kernel(write: Callable[..., Vector | None]) -> Callable[..., StandaloneKernel]:
    """Turn a traced function into one that compiles it: `kernel(dtype)(threads, arguments)`.

    The function's parameters before any `/` are fixed when it is compiled. After them come its
    `ThreadShare`, and one word for each argument: an integer, a float's bits or an array's address.
    It may return a flag.
    """
    count = write.__code__.co_argcount - write.__code__.co_posonlyargcount - 1
    assert count <= MOST_STANDALONE_ARGUMENTS

    def trace(options: tuple[object, ...], address: Vector) -> None:
        call = TracedStruct(StandaloneCall, address)
        arguments = [word_at(call.arguments, i) for i in range(count)]
        flag = write(*options, ThreadShare(call.part, call.parts), *arguments)
        if flag is not None:
            store(call.address_of("flag"), where(flag, constant(1), 0))

    @cache
    def compiled(*options: object) -> StandaloneKernel:
        require_kernels()
        name = "_".join(map(str, (write.__name__, *options)))
        with LOADING:
            kernel = traced_address(name, partial(trace, options))
            return partial(enter, ADDRESSES.address, RUN_PART, kernel)

    return compiled

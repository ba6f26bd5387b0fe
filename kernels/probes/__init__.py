"""Bare loops that show what the hardware can do, and a few others for measuring.

They share nothing with the op loops but the vector layer, so they can judge those loops.
"""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, INT64, Array, DType
from qrun.kernels.runtime.compiler import cpu_features, traced_address
from qrun.kernels.vector import timing
from qrun.kernels.vector.control import Variable, loop
from qrun.kernels.vector.memory import LINE, finish_stores, load, store, store_past_caches
from qrun.kernels.vector.values import Vector, add_pairwise, fma, register_lanes

STREAM_STEP = 512  # sizes are multiples of this
FMA_CHAINS = 12  # enough to fill two pipelines, and few enough for sixteen registers


class Way(NamedTuple):
    """How to pass over memory. Which is fastest depends on the cache level."""

    registers: int
    streams: int = 1
    bypasses_caches: bool = False


WAYS_IN_CACHE = (Way(2), Way(8))
SEVERAL_STREAMS, PAST_CACHES = Way(2, streams=4), Way(4, bypasses_caches=True)


@cache
def _probe(name: str, write: Callable[..., None], *options: object) -> Callable[..., Array]:
    """A function of integers that runs the traced code without the interpreter's lock."""
    address = traced_address("_".join(map(str, (name, *options))), partial(write, *options))
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)

    def call(*words: int) -> Array:
        frame = np.zeros(len(words) + STREAM_STEP // 8, np.int64)
        frame[: len(words)] = words
        function(frame.ctypes.data)
        return frame

    return call


def _words(frame: Vector, count: int) -> list[Vector]:
    return [load(frame + 8 * index, INT64) for index in range(count)]


def _write_stream(
    reads: int, writes: bool, registers: int, streams: int, bypasses_caches: bool, frame: Vector
) -> None:
    repeats, size, target, *sources = _words(frame, 3 + reads)
    lanes, length = registers * register_lanes(INT64), size // streams
    seen = Variable(load(sources[0], INT64, lanes))
    with loop(0, repeats) as turn, loop(0, length, 8 * lanes) as position:
        for offset in (position + length * i for i in range(streams)):
            total = add_pairwise([load(source + offset, INT64, lanes) for source in sources])
            if writes:
                (store_past_caches if bypasses_caches else store)(target + offset, total + turn)
            else:
                seen.add(total)
    finish_stores()
    store(frame, seen.get())


def stream(repeats: int, sources: list[Array], target: Array | None, way: Way) -> None:
    """Read all of the sources, and write the target. They start at cache lines."""
    probe = _probe("stream", _write_stream, len(sources), target is not None, *way)
    addresses = [
        array.ctypes.data for array in (sources[0] if target is None else target, *sources)
    ]
    probe(repeats, sources[0].nbytes, *addresses)


def _write_multiply_adds(dtype: DType, frame: Vector) -> None:
    lanes = register_lanes(dtype)
    chains = [Variable(load(frame + 8 + i, dtype, lanes)) for i in range(FMA_CHAINS)]
    with loop(0, load(frame, INT64)):
        for chain in chains:
            chain.set(fma(chain.get(), 0.75, 1.0))
    store(frame + 8, add_pairwise([chain.get() for chain in chains]))
    store(frame, load(frame, INT64) * (2 * FMA_CHAINS * lanes))


def multiply_adds(turns: int, dtype: DType = FLOAT32) -> int:
    """Run independent multiply-adds, and return how many floating-point operations that was."""
    return int(_probe("multiply_adds", _write_multiply_adds, dtype)(turns)[0])


def _write_calls(arguments: int, frame: Vector) -> None:
    count, function, *words = _words(frame, 2 + arguments)
    with loop(0, count):
        timing.call_address(function, words)


def call_repeater(address: int, words: list[int]) -> Callable[[int], object]:
    """Calls a C function of integers and pointers from a compiled loop."""
    probe = _probe("calls", _write_calls, len(words))
    return lambda count: probe(count, address, *words)


def is_x86() -> bool:
    return "sse2" in cpu_features()


def _write_timestamp(frame: Vector) -> None:
    store(frame, timing.timestamp())


def timestamp() -> int:
    """x86's timestamp counter."""
    return int(_probe("timestamp", _write_timestamp)(0)[0])


def _write_flush(frame: Vector) -> None:
    low, high = _words(frame, 2)
    with loop(low & -LINE, high, LINE) as address:
        timing.flush_line(address)
    timing.wait_for_memory()


def flush(array: Array) -> None:
    """Drop the array from every cache, on x86."""
    _probe("flush", _write_flush)(*np.lib.array_utils.byte_bounds(array))

"""Bare loops that show what the hardware can do, and a few others for measuring.

They share nothing with the op loops but the vector layer, so they can judge those loops.
"""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, Array, DType
from qrun.kernels.probes import kernel
from qrun.kernels.runtime.compiler import cpu_features, traced_address

STREAM_STEP = 512  # sizes are multiples of this


class StreamShape(NamedTuple):
    """How to pass over memory. Which is fastest depends on the cache level."""

    registers: int
    streams: int = 1
    bypasses_caches: bool = False


WAYS_IN_CACHE = (StreamShape(2), StreamShape(8))
SEVERAL_STREAMS, PAST_CACHES = StreamShape(2, streams=4), StreamShape(4, bypasses_caches=True)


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


def stream(repeats: int, sources: list[Array], target: Array | None, way: StreamShape) -> None:
    """Read all of the sources, and write the target. They start at cache lines."""
    probe = _probe("stream", kernel.write_stream, len(sources), target is not None, *way)
    addresses = [
        array.ctypes.data for array in (sources[0] if target is None else target, *sources)
    ]
    probe(repeats, sources[0].nbytes, *addresses)


def multiply_adds(turns: int, dtype: DType = FLOAT32) -> int:
    """Run independent multiply-adds, and return how many floating-point operations that was."""
    return int(_probe("multiply_adds", kernel.write_multiply_adds, dtype)(turns)[0])


def call_repeater(address: int, words: list[int]) -> Callable[[int], object]:
    """Calls a C function of integers and pointers from a compiled loop."""
    probe = _probe("calls", kernel.write_calls, len(words))
    return lambda count: probe(count, address, *words)


def is_x86() -> bool:
    return "sse2" in cpu_features()


def timestamp() -> int:
    """x86's timestamp counter."""
    return int(_probe("timestamp", kernel.write_timestamp)(0)[0])


def flush(array: Array) -> None:
    """Drop the array from every cache, on x86."""
    _probe("flush", kernel.write_flush)(*np.lib.array_utils.byte_bounds(array))

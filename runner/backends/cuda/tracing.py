"""The GPU's own record of when each kernel, copy and fill ran, from NVIDIA's CUPTI library.

It sees every library's work, in every stream, and none of the gaps between launches. NVIDIA's
Python binding, cupti-python 13.4, has no build for Python 3.15, and only six functions are needed.
"""

import ctypes
import importlib.util
import math
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from ctypes import CFUNCTYPE, POINTER, byref, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from qrun.runner.backends.backend import Declined
from qrun.runner.backends.device import Activity

COPY, FILL, KERNEL = 1, 2, 10  # kinds of record
TO_HOST = 2  # a kind of copy
# How all three start: the kind, a copy's kind and bytes, and the start and end in nanoseconds.
RECORD = struct.Struct("<IB3xQQQ")
BUFFER_BYTES, FORCED = 2**16, 1
REQUEST = CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))
COMPLETE = CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)


def _candidates(cuda_major: int) -> Iterator[str]:
    """By name first, which finds a copy that torch or JAX has loaded; two copies would clash."""
    names = [f"libcupti.so.{major}" for major in (cuda_major, cuda_major - 1)]
    yield from names
    wheels = importlib.util.find_spec("nvidia")
    for folder in (wheels and wheels.submodule_search_locations) or ():
        for name in names:
            yield from map(str, Path(folder).glob(f"*/lib/{name}"))


def _load(cuda_major: int) -> ctypes.CDLL:
    for candidate in _candidates(cuda_major):
        with suppress(OSError):
            return ctypes.CDLL(candidate)
    raise Declined("the GPU's busy time is read with CUPTI: install qrun with its gpu extra")


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The length of their union: streams that work side by side count once."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        if end > reached:
            total, reached = total + (end - max(start, reached)), end
    return total


class Tracer:
    def __init__(self, cuda_major: int) -> None:
        self._cupti = _load(cuda_major)
        self._records: list[tuple[int, ...]] = []
        self._buffers: dict[int, Any] = {}
        self._callbacks = REQUEST(self._lend_buffer), COMPLETE(self._read_buffer)
        self._call("cuptiActivityRegisterCallbacks", *self._callbacks)
        for kind in (COPY, FILL, KERNEL):
            self._call("cuptiActivityEnable", kind)

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._cupti, name)(*arguments):
            raise Declined(f"CUPTI cannot trace the GPU: {name} gives error {status}")

    def _lend_buffer(self, address: Any, size: Any, most_records: Any) -> None:
        buffer = (ctypes.c_uint64 * (BUFFER_BYTES // 8))()
        self._buffers[ctypes.addressof(buffer)] = buffer
        address[0], size[0], most_records[0] = ctypes.addressof(buffer), BUFFER_BYTES, 0

    def _read_buffer(self, _context: int, _stream: int, address: int, _: int, used: int) -> None:
        record, advance = c_void_p(), self._cupti.cuptiActivityGetNextRecord
        while not advance(c_void_p(address), c_size_t(used), byref(record)):
            self._records.append(RECORD.unpack(ctypes.string_at(record, RECORD.size)))
        del self._buffers[address]

    def _take_records(self) -> list[tuple[int, ...]]:
        self._call("cuptiActivityFlushAll", FORCED)
        records, self._records = self._records, []
        return [record for record in records if record[0] in (COPY, FILL, KERNEL)]

    def trace(self, run: Callable[[], object]) -> Activity:
        self._take_records()
        run()
        records, dropped = self._take_records(), c_size_t()
        self._call("cuptiActivityGetNumDroppedRecords", None, 0, byref(dropped))
        if dropped.value or not all(0 < start <= end for *_, start, end in records):
            raise Declined("CUPTI lost some of the GPU's work, so its busy time is unknown")
        return Activity(
            covered((start, end) for *_, start, end in records) * 1e-9,
            sum(size for kind, way, size, *_ in records if (kind, way) == (COPY, TO_HOST)),
        )

"""The most memory that one call holds beyond what it was given."""

import ctypes
import re
import sys
import tracemalloc
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from qrun.runner.backends import imported_backends
from qrun.runner.backends.backend import MemoryProbe
from qrun.runner.worker.binding import BoundCall

# tracemalloc slows Python loops tenfold, so a slower call than this is only watched from outside.
LONGEST_TRACED_S = 0.25
# Resident size moves by huge pages and by the allocator's whims; only this much more is believed.
RESIDENT_NOISE = 4 * 2**20
RESET_PEAK = "5"


def _status_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else 0


def _resident_growth(call: Callable[[], Any]) -> int | None:
    """Sees any allocator. It needs glibc."""
    try:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text(RESET_PEAK)
    except AttributeError, OSError:
        return None
    before = _status_bytes("VmRSS")
    call()
    return max(0, _status_bytes("VmHWM") - before)


def _traced(call: Callable[[], Any]) -> int:
    """Sees Python, NumPy and numba."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _in_libraries(fresh_call: Callable[[], BoundCall], used: Collection[str]) -> int | None:
    """In allocators that tracemalloc does not see. None if one of them cannot be watched."""
    total = 0
    for backend in imported_backends():
        if backend.peak_bytes:
            bound = fresh_call()
            call, on_gpu, is_used = bound.call, bool(bound.gpu), backend.module in used
            probe = MemoryProbe(bound.once, call.function, call.args, call.kwargs, on_gpu, is_used)
            if (peak := backend.peak_bytes(probe)) is None:
                return None
            total += peak
    return total


def peak_extra_bytes(
    fresh_call: Callable[[], BoundCall],
    call_s: float,
    is_users: bool,
    on_gpu: bool,
    libraries: Collection[str],
) -> int | None:
    """Each way of looking takes a call of its own, since one would count the other's memory.

    `libraries` are those whose arrays the call is known to use. On a GPU, only its memory counts.
    """
    if on_gpu:
        return _in_libraries(fresh_call, libraries)
    is_watched = is_users and sys.platform == "linux"
    resident = _resident_growth(fresh_call().once) if is_watched else None
    if resident is not None and call_s > LONGEST_TRACED_S:
        return resident
    counted = _traced(fresh_call().once)
    elsewhere = _in_libraries(fresh_call, libraries) if is_users or libraries else 0
    counted += elsewhere or 0
    if resident and resident > 1.25 * counted + RESIDENT_NOISE:
        return resident
    return None if elsewhere is None else counted

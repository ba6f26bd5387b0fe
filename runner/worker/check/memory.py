"""The most memory that one call holds beyond what it was given."""

import ctypes
import re
import sys
import tracemalloc
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import Any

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


def _in_torch(call: Callable[[], Any]) -> int:
    with sys.modules["torch"].autograd.profiler.profile(profile_memory=True) as profile:
        call()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return int(max(accumulate((event.nbytes() for event in events), initial=0)))


def peak_extra_bytes(
    fresh_call: Callable[[], Callable[[], Any]],
    call_s: float,
    is_users: bool,
    is_torch: bool,
) -> int | None:
    """Each way of looking takes a call of its own, since one would count the other's memory."""

    def look(how: Callable[[Callable[[], Any]], Any]) -> Any:
        return how(fresh_call())

    resident = look(_resident_growth) if is_users and sys.platform == "linux" else None
    if resident is not None and call_s > LONGEST_TRACED_S:
        return int(resident)
    counted = look(_traced)
    if is_torch or (is_users and "torch" in sys.modules):
        counted += look(_in_torch)
    return int(resident if resident and resident > 1.25 * counted + RESIDENT_NOISE else counted)

"""Which limit of the machine binds a result, and how much of it the result reaches."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import NamedTuple

from qrun.runner.core.records import PATTERNS, CaseResult, Machine, Rates, Work
from qrun.runner.core.statistics import Estimate

OVERHEAD, ARITHMETIC, RAM = "overhead", "arithmetic", "RAM"
NATIVE_CALL_NS = 2.0  # a call and return through a pointer, with a loop to enter
AT_LIMIT = 0.85
# Limits are measurements too: honest kernels pass that of a shared cache by up to 30%. A result is
# above the limit from the first of these shares, or from the second if the limits may be too low.
ABOVE_LIMIT, ABOVE_DOUBTFUL_LIMIT = 1.5, 4.0


class Bound(NamedTuple):
    name: str
    share: float


def is_users_op(case: CaseResult) -> bool:
    return ":" in case.keys["ops"]


def are_limits_known(machine: Machine) -> bool:
    """Those measured beside other programs, or with slower code, are not the machine's."""
    limits = machine.limits
    return bool(limits.rates) and not (limits.was_busy or limits.numba_settings)


def has_known_limit(case: CaseResult, machine: Machine) -> bool:
    """qrun knows neither the arithmetic of a user's op, nor how much of its inputs it reads."""
    return are_limits_known(machine) and not is_users_op(case)


def level_of(working_set: int, machine: Machine, threads: int = 1) -> str:
    """Each thread has its own copy of every level but the last."""
    levels = sorted(machine.caches.items())
    for index, (level, size) in enumerate(levels):
        if working_set <= size * (threads if index + 1 < len(levels) else 1):
            return level
    return RAM


def _at_threads(machine: Machine, threads: int, rate: Callable[[Rates], float]) -> float:
    one, every = machine.limits.rates[0], machine.limits.rates[-1]
    return rate(one) if threads == 1 else max(rate(one), min(threads * rate(one), rate(every)))


def bandwidth(machine: Machine, working_set: int, pattern: str, threads: int = 1) -> float:
    """Between the measured working sets. A larger one that was faster shows that noise hit this."""
    sizes = machine.limits.working_sets
    above = min(bisect_left(sizes, working_set), len(sizes) - 1)
    is_between = above > 0 and working_set < sizes[above]
    nearer = (
        math.log(sizes[above] / working_set, sizes[above] / sizes[above - 1]) if is_between else 0
    )

    def rate(rates: Rates) -> float:
        curve = rates.bytes_per_s[pattern]
        slower = max(curve[above:])
        return slower + nearer * max(curve[above - 1] - slower, 0)

    return _at_threads(machine, threads, rate)


def peak_flops(machine: Machine, item_size: int, threads: int = 1) -> float:
    dtype, scale = ("float64", 1.0) if item_size == 8 else ("float32", 4 / item_size)
    return scale * _at_threads(machine, threads, lambda rates: rates.flops_per_s[dtype])


def pattern_of(case: CaseResult, work: Work) -> str:
    if work.bytes_written * 8 < work.bytes_read:
        return "read"
    if case.keys["inplace"] == "true":
        return "update"
    return "add" if work.bytes_read > 1.5 * work.bytes_written else "copy"


def _working_set(case: CaseResult, work: Work, machine: Machine) -> tuple[str, int]:
    """Where the operands lie, and the size at which to look up the bandwidth."""
    if case.keys["cache"] == "cold":
        return RAM, machine.limits.working_sets[-1]
    return level_of(work.working_set, machine, case.threads), work.working_set


def floors_of(case: CaseResult, work: Work, machine: Machine) -> dict[str, float]:
    """The least nanoseconds that bandwidth and arithmetic allow."""
    level, working_set = _working_set(case, work, machine)
    # Gaps within a cache line travel with the elements.
    moved = max(work.bytes_read + work.bytes_written, work.working_set)
    pattern = pattern_of(case, work)
    if level == RAM and level_of(work.working_set, machine, case.threads) != RAM:
        # A cold cache is only filled during the call. What it writes goes back to RAM later.
        moved, pattern = work.working_set, "read"
    return {
        level: 1e9 * moved / bandwidth(machine, working_set, pattern, case.threads),
        ARITHMETIC: 1e9 * (work.flops or 0) / peak_flops(machine, work.item_size, case.threads),
    }


def _tightest(floors: Mapping[str, float], nanoseconds: float) -> Bound:
    name = max(floors, key=floors.__getitem__)
    return Bound(name, floors[name] / nanoseconds)


def bound_of(case: CaseResult, time: Estimate, machine: Machine) -> Bound | None:
    """The roofline model: the limit that allows the least speed is the one that binds."""
    if case.work is None or not has_known_limit(case, machine):
        return None
    call_ns = NATIVE_CALL_NS if case.keys["calls"] == "native" else machine.limits.call_ns
    bound = _tightest({OVERHEAD: call_ns} | floors_of(case, case.work, machine), time.value)
    # Short of the limit, what binds may well be the arithmetic that was not counted.
    is_unexplained = case.work.flops is None and bound.share < AT_LIMIT
    is_outrun = bound.share * time.value / time.high > ABOVE_LIMIT
    return None if is_unexplained or is_outrun else bound


def exceeded_limit(case: CaseResult, time: Estimate, machine: Machine) -> Bound | None:
    """The limit that the counted work would break in this time: `x.any()` may read one element."""
    if (work := case.work) is None or not machine.limits.rates:
        return None
    if has_known_limit(case, machine):
        floors = floors_of(case, work, machine)
    else:
        level, working_set = _working_set(case, work, machine)
        best = max(bandwidth(machine, working_set, pattern, case.threads) for pattern in PATTERNS)
        floors = {level: 1e9 * (work.bytes_read + work.bytes_written) / best}
    most = ABOVE_LIMIT if are_limits_known(machine) else ABOVE_DOUBTFUL_LIMIT
    return _tightest(floors, time.value) if _tightest(floors, time.high).share > most else None

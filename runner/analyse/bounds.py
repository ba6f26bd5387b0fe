"""The roofline model: which of the machine's limits bounds a result, and how near it comes."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from qrun.runner.analyse.keys import CaseKeys
from qrun.runner.core.records import PATTERNS, Machine, Rates, Work
from qrun.runner.core.statistics import Estimate

OVERHEAD, ARITHMETIC, RAM = "overhead", "arithmetic", "RAM"
NATIVE_CALL_NS = 2.0  # a call and return through a pointer, with a loop to enter
AT_LIMIT = 0.85  # a result that reaches this share of a limit is said to be at it
# Limits are measurements too, and honest kernels pass that of a shared cache by up to 30%. So a
# result counts as above a limit only from this share of it.
ABOVE_LIMIT = 1.5
ABOVE_DOUBTFUL_LIMIT = 4.0  # the same, for limits that may have been measured too low


class Bound(NamedTuple):
    name: str  # OVERHEAD, ARITHMETIC, RAM or a cache level
    share: float  # of that limit, which the result reaches


def are_limits_known(machine: Machine) -> bool:
    """Limits measured on a busy machine, or with numba set to make slower code, may be too low."""
    limits = machine.limits
    return bool(limits.rates) and not (limits.was_busy or limits.numba_settings)


def level_of(working_set: int, machine: Machine, threads: int = 1) -> str:
    """The smallest cache that holds so many bytes. Threads share only the last level."""
    levels = sorted(machine.caches.items())
    for index, (level, size) in enumerate(levels):
        if working_set <= size * (threads if index + 1 < len(levels) else 1):
            return level
    return RAM


def _at_threads(machine: Machine, threads: int, rate: Callable[[Rates], float]) -> float:
    """A rate grows with the number of threads, up to what was measured with all of them."""
    one, every = machine.limits.rates[0], machine.limits.rates[-1]
    return rate(one) if threads == 1 else max(rate(one), min(threads * rate(one), rate(every)))


def bandwidth(machine: Machine, working_set: int, pattern: str, threads: int = 1) -> float:
    """Bytes a second, interpolated between the two nearest working sets that were measured."""
    sizes = machine.limits.working_sets
    above = min(bisect_left(sizes, working_set), len(sizes) - 1)
    is_between = above > 0 and working_set < sizes[above]
    weight_of_smaller = (
        math.log(sizes[above] / working_set, sizes[above] / sizes[above - 1]) if is_between else 0
    )

    def rate(rates: Rates) -> float:
        curve = rates.bytes_per_s[pattern]
        # If a still larger working set was faster, noise slowed the measurement of this one.
        larger = max(curve[above:])
        return larger + weight_of_smaller * max(curve[above - 1] - larger, 0)

    return _at_threads(machine, threads, rate)


def peak_flops(machine: Machine, item_size: int, threads: int = 1) -> float:
    dtype, scale = ("float64", 1.0) if item_size == 8 else ("float32", 4 / item_size)
    return scale * _at_threads(machine, threads, lambda rates: rates.flops_per_s[dtype])


def tightest(least_times: Mapping[str, float], nanoseconds: float) -> Bound:
    name = max(least_times, key=least_times.__getitem__)
    return Bound(name, least_times[name] / nanoseconds)


@dataclass(frozen=True)
class Workload:
    """The work of one call, on one machine with so many threads."""

    work: Work
    keys: CaseKeys
    threads: int
    machine: Machine

    @property
    def is_counted(self) -> bool:
        """The work of a user's op is known only if the suite states its `flops`."""
        return self.work.flops is not None or not self.keys.is_users_op

    @property
    def has_known_limit(self) -> bool:
        return self.is_counted and are_limits_known(self.machine)

    @property
    def pattern(self) -> str:
        """The one of `PATTERNS` whose mix of reads and writes is most like this work's."""
        read, written = self.work.bytes_read, self.work.bytes_written
        if written * 8 < read:
            return "read"
        if self.keys.is_in_place:
            return "update"
        return "add" if read > 1.5 * written else "copy"

    @property
    def level(self) -> str:
        """Where the operands are when a call starts."""
        if self.keys.has_cold_cache:
            return RAM
        return level_of(self.work.working_set, self.machine, self.threads)

    def bandwidth(self, pattern: str) -> float:
        largest_measured = self.machine.limits.working_sets[-1]
        size = largest_measured if self.keys.has_cold_cache else self.work.working_set
        return bandwidth(self.machine, size, pattern, self.threads)

    @cached_property
    def least_times(self) -> dict[str, float]:
        """The fewest nanoseconds that bandwidth allows, and that arithmetic does, by limit."""
        work, machine, threads = self.work, self.machine, self.threads
        # The gaps between strided elements are moved too, as part of their cache lines.
        moved, pattern = max(work.bytes_moved, work.working_set), self.pattern
        if self.keys.has_cold_cache and level_of(work.working_set, machine, threads) != RAM:
            # A cold cache is only filled during the call. What it writes goes back to RAM later.
            moved, pattern = work.working_set, "read"
        return {
            self.level: 1e9 * moved / self.bandwidth(pattern),
            ARITHMETIC: 1e9 * (work.flops or 0) / peak_flops(machine, work.item_size, threads),
        }

    @property
    def call_ns(self) -> float:
        return NATIVE_CALL_NS if self.keys.has_native_calls else self.machine.limits.call_ns

    def bound(self, time: Estimate) -> Bound | None:
        """The limit that allows the least speed, if it can explain this time."""
        if not self.has_known_limit:
            return None
        bound = tightest({OVERHEAD: self.call_ns} | self.least_times, time.value)
        # A result short of the limit may well be bound by the arithmetic that was not counted.
        is_unexplained = self.work.flops is None and bound.share < AT_LIMIT
        is_above_limit = bound.share * time.value / time.high > ABOVE_LIMIT
        return None if is_unexplained or is_above_limit else bound

    def exceeded_limit(self, time: Estimate) -> Bound | None:
        """The limit that would be broken if all of the counted work were done in this time.

        Correct code can do less than is counted: `x.any()` may read a single element.
        """
        if not self.machine.limits.rates:
            return None
        if self.has_known_limit:
            least_times = self.least_times
        else:
            moved = self.work.bytes_moved
            least_times = {self.level: 1e9 * moved / max(map(self.bandwidth, PATTERNS))}
        most = ABOVE_LIMIT if are_limits_known(self.machine) else ABOVE_DOUBTFUL_LIMIT
        is_exceeded = tightest(least_times, time.high).share > most
        return tightest(least_times, time.value) if is_exceeded else None

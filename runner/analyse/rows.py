"""One row for each case and implementation, with its estimates and verdict."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from operator import mul
from typing import NamedTuple

from qrun.runner.analyse.bounds import Bound, bound_of, exceeded_limit, is_users_op
from qrun.runner.core.records import CaseResult, ImplResult, Machine
from qrun.runner.core.statistics import Estimate, Verdict, speedup_of, time_of, verdict_of
from qrun.runner.suite.functions import NUMBA


class Slices(NamedTuple):
    """The time of a call over all of a row's slices, and how many calls they hold."""

    mean: float
    least: float
    most: float
    stdev: float | None
    calls: int


@dataclass(eq=False)
class Row:
    case: CaseResult
    impl: ImplResult
    machine: Machine
    time: Estimate | None = None
    speedup: Estimate | None = None
    verdict: Verdict | None = None

    @property
    def is_ranked(self) -> bool:
        """Whether its time may be compared with another: no ratio spans unequal thread counts."""
        return self.time is not None and self.impl.excess_cores is None

    @property
    def overflow(self) -> str:
        return self.case.work.overflow if self.case.work else ""

    @cached_property
    def bound(self) -> Bound | None:
        """The limits are for the case's thread count and dtype, so it must have kept to both."""
        if not (self.time and self.is_ranked) or self.impl.lower_precision:
            return None
        return bound_of(self.case, self.time, self.machine)

    @cached_property
    def exceeded_limit(self) -> Bound | None:
        if not self.time:
            return None
        # Work on more cores is held to the limits of them all.
        case = self.case if self.is_ranked else replace(self.case, threads=self.machine.cores)
        return exceeded_limit(case, self.time, self.machine)

    @property
    def skips_work(self) -> bool:
        """Of the user's code. qrun's kernels and the peers are known to do what is counted."""
        is_users = is_users_op(self.case) or (self.impl.ours and self.impl.label != NUMBA)
        return is_users and self.exceeded_limit is not None

    @property
    def bytes_per_s(self) -> float | None:
        return None if self.skips_work else self.per_second(self.bytes_moved)

    @property
    def flops_per_s(self) -> float | None:
        work = self.case.work
        return self.per_second(work.flops) if work and not self.skips_work else None

    def per_second(self, count: float | None) -> float | None:
        return count * 1e9 / self.time.value if self.time and count else None

    @property
    def elements(self) -> int:
        return self.case.work.elements if self.case.work else 0

    @property
    def bytes_moved(self) -> int:
        return self.case.work.bytes_read + self.case.work.bytes_written if self.case.work else 0

    @cached_property
    def slices(self) -> Slices:
        _, counts, calls, _, means, minima, maxima, stdevs, _ = zip(
            *self.impl.replicates, strict=True
        )
        count = sum(counts)
        mean = sum(map(mul, counts, means, strict=True)) / count
        variances = [s * s + (m - mean) ** 2 for s, m in zip(stdevs, means, strict=True)]
        stdev = (
            math.sqrt(sum(map(mul, counts, variances, strict=True)) / (count - 1))
            if count > 1
            else None
        )
        return Slices(mean, min(minima), max(maxima), stdev, sum(calls))

    def over(self, other: Row) -> Estimate:
        """Its speedup over another timed implementation of the same case."""
        if other.verdict == "baseline" and self.speedup:
            return self.speedup
        if self.verdict == "baseline" and other.speedup:
            return other.speedup.inverse
        return speedup_of(self.impl.replicates, other.impl.replicates)

    def apart_over(self, other: Row) -> Estimate:
        """Its speedup over a timed row of another case or run, with which it was not paired."""
        assert self.time and other.time
        return other.time.divided_by(self.time)

    @property
    def is_peer(self) -> bool:
        return not (self.impl.ours or self.impl.compared_with)

    @property
    def payback_calls(self) -> int | None:
        """After how many calls the time saved over the baseline has paid for compiling."""
        if not (self.impl.compile_s and self.speedup and self.time and self.verdict == "faster"):
            return None
        return math.ceil(self.impl.compile_s * 1e9 / (self.time.value * (self.speedup.value - 1)))

    @property
    def allocates(self) -> bool:
        """More than the small objects that any call makes."""
        work = self.case.work
        return (self.impl.peak_memory_bytes or 0) >= max(
            4096, work.bytes_written // 2 if work else 0
        )


def rows_of(case: CaseResult, machine: Machine) -> list[Row]:
    rows = [
        Row(case, impl, machine, time_of(impl.replicates) if impl.replicates else None)
        for impl in case.impls
    ]
    ranked = [row for row in rows if row.is_ranked]
    baseline = next((row.impl for row in ranked if row.impl.label == case.baseline), None)
    for row in ranked:
        if row.impl is baseline:
            row.speedup, row.verdict = Estimate(1.0, 0.0), "baseline"
        elif baseline:
            row.speedup = speedup_of(row.impl.replicates, baseline.replicates)
            row.verdict = verdict_of(row.speedup, case.margin)
    return rows

"""One row for each case and implementation, with its estimates and verdict."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from operator import mul
from typing import NamedTuple

from qrun.runner.analyse.bounds import Bound, Workload
from qrun.runner.analyse.gpu_bounds import GpuWorkload
from qrun.runner.analyse.keys import CaseKeys
from qrun.runner.core.records import CaseResult, ImplResult, Machine
from qrun.runner.core.statistics import Estimate, Verdict, speedup_of, time_of, verdict_of
from qrun.runner.suite.functions import NUMBA

SMALL_OBJECT_BYTES = 4096  # any call from Python may allocate this much


class Slices(NamedTuple):
    """The time of a call over all of a row's slices, and how many calls they hold."""

    mean: float
    least: float
    most: float
    stdev: float | None
    calls: int


@dataclass(eq=False)
class Row:
    """One implementation on one case."""

    case: CaseResult
    keys: CaseKeys
    impl: ImplResult
    machine: Machine
    time: Estimate | None = None  # of a call, in nanoseconds
    workload: Workload | None = None  # if it was timed, and its work is known
    speedup: Estimate | None = None  # over the case's baseline
    verdict: Verdict | None = None

    @property
    def label(self) -> str:
        return self.impl.label

    @property
    def is_under_test(self) -> bool:
        """Whether it is a kernel of qrun's or a function of the user's, as they are now."""
        return self.impl.ours

    @property
    def is_peer(self) -> bool:
        """Whether it is another library's. An earlier revision under --against is not."""
        return not (self.is_under_test or self.impl.compared_with)

    @property
    def is_users_code(self) -> bool:
        """Whether the suite names its function: it is neither a peer nor one of qrun's kernels."""
        return self.keys.is_users_op or (self.is_under_test and self.label != NUMBA)

    @property
    def is_editable(self) -> bool:
        """Whether the reader can change its source."""
        return self.is_users_code and not self.impl.is_installed

    @property
    def is_ranked(self) -> bool:
        """Whether its time may be compared with others, which it may not if it took extra cores."""
        return self.time is not None and self.impl.excess_cores is None

    @property
    def has_lower_precision(self) -> bool:
        """Whether it passed, but in a narrower dtype than the case's."""
        return bool(self.impl.lower_precision) and self.impl.status == "ok"

    @property
    def overflow(self) -> str:
        """The format or dtype for which the case's values are too large, if there is one."""
        return self.case.work.overflow if self.case.work else ""

    @property
    def snr_db(self) -> float | None:
        return self.impl.fidelity.snr_db if self.impl.fidelity else None

    @cached_property
    def bound(self) -> Bound | None:
        """The limits are for the case's thread count and dtype, so it must have kept to both."""
        if not (self.time and self.is_ranked) or self.impl.lower_precision:
            return None
        return self.workload.bound(self.time) if self.workload else None

    @cached_property
    def exceeded_limit(self) -> Bound | None:
        return self.workload.exceeded_limit(self.time) if self.workload and self.time else None

    @property
    def skips_work(self) -> bool:
        """Whether it is the user's code, and too fast to have done all of the counted work.

        qrun's kernels and the peers are known to do all of it.
        """
        return self.is_users_code and self.exceeded_limit is not None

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
        return self.case.work.bytes_moved if self.case.work else 0

    @cached_property
    def slices(self) -> Slices:
        replicates = self.impl.replicates
        counts, means = [r.slices for r in replicates], [r.mean for r in replicates]
        count = sum(counts)
        mean = sum(map(mul, counts, means, strict=True)) / count
        variances = [r.stdev * r.stdev + (r.mean - mean) ** 2 for r in replicates]
        stdev = (
            math.sqrt(sum(map(mul, counts, variances, strict=True)) / (count - 1))
            if count > 1
            else None
        )
        least, most = min([r.minimum for r in replicates]), max([r.maximum for r in replicates])
        return Slices(mean, least, most, stdev, sum([r.calls for r in replicates]))

    def speedup_over(self, other: Row) -> Estimate:
        """Rows of one case were timed in the same rounds, which gives a tighter interval."""
        if other.case is not self.case:
            assert self.time and other.time
            return other.time.divided_by(self.time)
        if other.verdict == "baseline" and self.speedup:
            return self.speedup
        if self.verdict == "baseline" and other.speedup:
            return other.speedup.inverse
        return speedup_of(self.impl.replicates, other.impl.replicates)

    def calls_to_save(self, seconds: float, speedup: Estimate) -> int:
        """How many calls it takes to save so much time over a row that it leads by this much."""
        assert self.time
        return math.ceil(seconds * 1e9 / (self.time.value * (speedup.value - 1)))

    @property
    def payback_calls(self) -> int | None:
        """After how many calls the time saved over the baseline has paid for compiling."""
        if not (self.impl.compile_s and self.speedup and self.verdict == "faster"):
            return None
        return self.calls_to_save(self.impl.compile_s, self.speedup)

    @property
    def allocates(self) -> bool:
        """Whether a call holds extra memory of at least half the size of its result."""
        result_bytes = self.case.work.bytes_written if self.case.work else 0
        return (self.impl.peak_memory_bytes or 0) >= max(SMALL_OBJECT_BYTES, result_bytes // 2)


def _workload_of(case: CaseResult, keys: CaseKeys, machine: Machine) -> Workload | None:
    if not case.work or keys.has_gradients:  # what a backward pass must move is not known
        return None
    if keys.is_on_gpu:
        gpu = machine.gpu
        return GpuWorkload(case.work, keys, case.threads, machine, gpu) if gpu else None
    return Workload(case.work, keys, case.threads, machine)


def rows_of(case: CaseResult, keys: CaseKeys, machine: Machine) -> list[Row]:
    rows = [Row(case, keys, impl, machine) for impl in case.impls]
    workload = _workload_of(case, keys, machine)
    for row in rows:
        if row.impl.replicates:
            row.time, row.workload = time_of(row.impl.replicates), workload
            if workload and not row.is_ranked:  # it took extra cores, so it has the limits of all
                row.workload = replace(workload, threads=machine.cores)
    ranked = [row for row in rows if row.is_ranked]
    baseline = next((row.impl for row in ranked if row.label == case.baseline), None)
    for row in ranked:
        if row.impl is baseline:
            row.speedup, row.verdict = Estimate(1.0, 0.0), "baseline"
        elif baseline:
            row.speedup = speedup_of(row.impl.replicates, baseline.replicates)
            row.verdict = verdict_of(row.speedup, case.margin)
    return rows

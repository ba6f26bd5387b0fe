"""Which of a suite's `expect` limits were missed. What was not measured counts as missed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, cached_on_analysis, grouped
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import Estimate, geometric_mean_of

ARGUMENT_BYTES = 1024  # any call from Python allocates a little, so `max_memory: 0` allows this


class Speedup(NamedTuple):
    """What was found of a speedup that has a floor."""

    estimate: Estimate | None
    unranked: Row | None = None  # a row whose extra cores make the ratio meaningless

    def falls_short_of(self, floor: float) -> bool:
        return bool(self.unranked) or self.estimate is None or self.estimate.value < floor


@dataclass(frozen=True)
class RowMiss:
    """One row misses a limit."""

    cases: Sequence[MeasuredCase]  # the row's one case
    row: Row
    limit: float


@dataclass(frozen=True)
class SpeedupMiss(RowMiss):
    key: ClassVar[str] = "min_speedup"
    speedup: Speedup


@dataclass(frozen=True)
class ErrorMiss(RowMiss):
    key: ClassVar[str] = "max_abs_error"


@dataclass(frozen=True)
class MemoryMiss(RowMiss):
    key: ClassVar[str] = "max_memory"


@dataclass(frozen=True)
class MeanSpeedupMiss:
    """One implementation misses the floor on its geometric mean over a benchmark."""

    key: ClassVar[str] = "min_geomean_speedup"
    cases: Sequence[MeasuredCase]
    label: str
    limit: float
    speedup: Speedup


@dataclass(frozen=True)
class OnlyPeers:
    """A case has expectations, but no implementation that they could apply to."""

    key: ClassVar[str] = "expect"
    cases: Sequence[MeasuredCase]


@dataclass(frozen=True)
class AllSkipped:
    """A benchmark has expectations, but an implementation was skipped in every one of its cases."""

    key: ClassVar[str] = "expect"
    cases: Sequence[MeasuredCase]
    first_skipped: Row


type Miss = SpeedupMiss | ErrorMiss | MemoryMiss | MeanSpeedupMiss | OnlyPeers | AllSkipped


def _judged_rows(case: MeasuredCase) -> list[Row]:
    """The rows under test. The baseline is judged only if no other is under test."""
    under_test = [row for row in case.rows if row.is_under_test]
    others = [row for row in under_test if row.label != case.record.baseline]
    return others or under_test


def _speedup(case: MeasuredCase, row: Row) -> Speedup:
    is_over_peers = case.record.expect.get("over") == "peers"
    for other in case.rows:
        # While any peer takes extra cores, it is not known which of them is the fastest.
        is_rival = other.is_peer if is_over_peers else other.label == case.record.baseline
        if other.impl.excess_cores and (other is row or is_rival):
            return Speedup(None, unranked=other)
    if is_over_peers:
        lead = case.lead_of(row.label, peers_only=True)
        return Speedup(lead.speedup if lead else None)
    return Speedup(None if row.verdict == "baseline" else row.speedup)


def _row_misses(case: MeasuredCase, row: Row) -> Iterator[Miss]:
    expect = case.record.expect
    if SpeedupMiss.key in expect:
        floor, speedup = float(expect[SpeedupMiss.key]), _speedup(case, row)
        if speedup.falls_short_of(floor):
            yield SpeedupMiss([case], row, floor, speedup)
    if ErrorMiss.key in expect:
        ceiling, error = float(expect[ErrorMiss.key]), row.impl.max_abs_error
        if error is None or not error <= ceiling:  # an error of NaN misses too
            yield ErrorMiss([case], row, ceiling)
    if MemoryMiss.key in expect:
        ceiling, peak = float(expect[MemoryMiss.key]), row.impl.peak_memory_bytes
        if peak is None or peak > max(ceiling, ARGUMENT_BYTES):
            yield MemoryMiss([case], row, ceiling)


def _skipped_benchmarks(cases: Sequence[MeasuredCase]) -> Iterator[Miss]:
    for benchmark in grouped(cases, lambda case: case.record.benchmark_number).values():
        judged = (row for case in benchmark for row in _judged_rows(case))
        for rows in grouped(judged, lambda row: row.label).values():
            if all(row.impl.status == "skipped" for row in rows):
                yield AllSkipped(benchmark, rows[0])


def _mean_misses(judged: Sequence[Row], analysis: Analysis) -> Iterator[Miss]:
    key = MeanSpeedupMiss.key

    def same_mean(row: Row) -> tuple[str, float, object]:
        benchmark = row.case.benchmark_number, row.case.benchmark, row.case.expect.get("over")
        return row.label, float(row.case.expect[key]), benchmark

    averaged = (row for row in judged if key in row.case.expect)
    for (label, floor, _), rows in grouped(averaged, same_mean).items():
        speedups = [_speedup(analysis.case_of(row), row) for row in rows]
        estimates = [speedup.estimate for speedup in speedups if speedup.estimate]
        unranked = next((speedup.unranked for speedup in speedups if speedup.unranked), None)
        mean = Speedup(geometric_mean_of(estimates) if estimates else None, unranked)
        if mean.falls_short_of(floor):
            yield MeanSpeedupMiss(analysis.cases_of(rows), label, floor, mean)


@cached_on_analysis
def misses_of(analysis: Analysis) -> list[Miss]:
    cases = [case for case in analysis.cases if case.record.expect.keys() - {"over"}]
    judged = [row for case in cases for row in _judged_rows(case) if row.impl.status == "ok"]
    misses = [miss for row in judged for miss in _row_misses(analysis.case_of(row), row)]
    misses += (
        OnlyPeers([case]) for case in cases if not any(row.is_under_test for row in case.rows)
    )
    if analysis.results.shard:  # it holds a part of each benchmark, so the rest waits for the merge
        return misses
    return [*misses, *_skipped_benchmarks(cases), *_mean_misses(judged, analysis)]

"""Unmet expectations in words."""

from collections.abc import Sequence
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.analyse.expectations import (
    AllSkipped,
    ErrorMiss,
    MeanSpeedupMiss,
    MemoryMiss,
    Miss,
    OnlyPeers,
    RowMiss,
    Speedup,
    SpeedupMiss,
    misses_of,
)
from qrun.runner.analyse.rows import Row
from qrun.runner.core.units import counted, format_bytes, format_ratio
from qrun.runner.report.caveats import cores_text, error_text, overflow_text

NOT_MEASURED = "it was not measured"


def _benchmark(cases: Sequence[MeasuredCase]) -> str:
    first = cases[0].record
    return f"{first.benchmark or first.id} ({counted(len(cases), 'case')})"


def _speedup(speedup: Speedup, floor: float) -> str:
    if row := speedup.unranked:
        return f"there is no speedup, as {row.label} {cores_text([row])}"
    if speedup.estimate is None:
        return "no speedup was measured"
    looks_equal = format_ratio(speedup.estimate.value) == format_ratio(floor)
    return format_ratio(speedup.estimate.value, 5 if looks_equal else 3)


def _row_misses(miss: SpeedupMiss | ErrorMiss | MemoryMiss, limit: str, found: str) -> str:
    return f"{miss.row.case.id}: {miss.row.label} misses {miss.key} {limit}: {found}"


class WordedMiss(NamedTuple):
    facts: Miss

    @property
    def text(self) -> str:
        match miss := self.facts:
            case SpeedupMiss():
                return _row_misses(miss, f"{miss.limit:g}x", _speedup(miss.speedup, miss.limit))
            case ErrorMiss(row=row):
                found = overflow_text(row) or error_text([row], digits=3) or NOT_MEASURED
                return _row_misses(miss, f"{miss.limit:.3g}", found)
            case MemoryMiss(row=row):
                peak = row.impl.peak_memory_bytes
                found = NOT_MEASURED if peak is None else format_bytes(peak)
                return _row_misses(miss, format_bytes(miss.limit), found)
            case MeanSpeedupMiss():
                return (
                    f"{_benchmark(miss.cases)}: {miss.label} misses {miss.key} {miss.limit:g}x: "
                    f"{_speedup(miss.speedup, miss.limit)}"
                )
            case OnlyPeers():
                return (
                    f"{miss.cases[0].record.id}: the case misses its expectations: it has neither "
                    "numba nor a function of yours"
                )
            case AllSkipped():
                row = miss.first_skipped
                return (
                    f"{_benchmark(miss.cases)}: {row.label} misses its expectations: "
                    f"every case was skipped: {row.impl.reason}"
                )

    @property
    def cases(self) -> Sequence[MeasuredCase]:
        return self.facts.cases

    @property
    def key(self) -> str:
        return self.facts.key

    @property
    def row(self) -> Row | None:
        """The row that missed, if the miss is a single row's."""
        return self.facts.row if isinstance(self.facts, RowMiss) else None

    @property
    def label(self) -> str:
        """The implementation that missed, if there was one to judge."""
        if isinstance(self.facts, MeanSpeedupMiss):
            return self.facts.label
        return self.row.label if self.row else ""


def worded_misses(analysis: Analysis) -> list[WordedMiss]:
    return list(map(WordedMiss, misses_of(analysis)))

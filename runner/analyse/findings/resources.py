"""What an implementation spends besides the time of its calls: compiling, and memory."""

from collections.abc import Iterator
from dataclasses import dataclass

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped
from qrun.runner.analyse.findings import Finding, rule
from qrun.runner.suite.functions import NUMBA


@dataclass(frozen=True)
class CompilePayback(Finding):
    label: str
    baseline: str
    compile_s: float
    calls: int  # after which the time saved over the baseline equals that
    elements: int


@dataclass(frozen=True)
class NeedlessAllocation(Finding):
    label: str
    most_bytes: int


@rule
def compile_payback(analysis: Analysis) -> Iterator[Finding]:
    """For each op's fastest compiled function of the user's, at the largest size."""
    paying = (row for row in analysis.timed_rows if row.payback_calls and row.label != NUMBA)
    for rows in grouped(paying, lambda row: row.keys.op).values():
        row = max(rows, key=lambda row: (row.elements, row.speedup))
        assert row.impl.compile_s and row.payback_calls
        yield CompilePayback(
            row.label,
            row.case.baseline,
            row.impl.compile_s,
            row.payback_calls,
            row.elements,
            cases=[analysis.case_of(row)],
            weight=0.5,
        )


def _runs_without_allocating(case: MeasuredCase) -> bool:
    return any(
        row.impl.peak_memory_bytes is not None and not row.allocates for row in case.timed.values()
    )


@rule
def needless_allocation(analysis: Analysis) -> Iterator[Finding]:
    """Where code under test allocates, and another implementation shows that it need not."""
    allocating = (
        row
        for case in filter(_runs_without_allocating, analysis.timed)
        for row in case.timed.values()
        if row.allocates and row.is_under_test and row.label != case.record.baseline
    )
    for label, rows in grouped(allocating, lambda row: row.label).items():
        most_bytes = max(row.impl.peak_memory_bytes or 0 for row in rows)
        yield NeedlessAllocation(label, most_bytes, cases=analysis.cases_of(rows), weight=0.3)

"""Wrong and failed results and unmet expectations, which come before all else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.expectations import Miss, misses_of
from qrun.runner.analyse.findings import Finding, rule
from qrun.runner.analyse.rows import Row

MOST_FAILURES = 4  # that get a finding each


@dataclass(frozen=True)
class FailedRows(Finding):
    """One implementation has the same failing status in these rows, perhaps for several reasons."""

    is_fault = True
    rows: Sequence[Row]


@dataclass(frozen=True)
class FurtherFailures(Finding):
    is_fault = True
    rows: Sequence[Row]


@dataclass(frozen=True)
class UnmetExpectations(Finding):
    is_fault = True
    misses: Sequence[Miss]


@rule
def failures(analysis: Analysis) -> Iterator[Finding]:
    """Those of the code under test come before those of peers."""
    failed = (row for row in analysis.failed_rows if not row.impl.compared_with)
    by_kind = grouped(
        failed, lambda row: (analysis.case_of(row).users_op, row.label, row.impl.status)
    )
    groups = sorted(by_kind.values(), key=lambda rows: not rows[0].is_under_test)
    for rank, rows in enumerate(groups[:MOST_FAILURES]):
        yield FailedRows(rows, cases=analysis.cases_of(rows), weight=MOST_FAILURES - rank)
    if rest := [row for rows in groups[MOST_FAILURES:] for row in rows]:
        yield FurtherFailures(rest, cases=analysis.cases_of(rest), weight=0)


@rule
def unmet_expectations(analysis: Analysis) -> Iterator[Finding]:
    if misses := misses_of(analysis):
        cases = list(dict.fromkeys(case for miss in misses for case in miss.cases))
        yield UnmetExpectations(misses, cases=cases, weight=0)

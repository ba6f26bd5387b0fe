"""Where tuning can gain little, where it has the most room, and what is too fast to be true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped
from qrun.runner.analyse.bounds import AT_LIMIT, OVERHEAD, Bound
from qrun.runner.analyse.findings import Finding, rule
from qrun.runner.core.statistics import Estimate

FAR_FROM_LIMIT = 2  # the factor by which a row must fall short of its limit to be worth naming
OUTRUN = 0.9  # a row whose speedup over a rival is below this is not at the limit
SKIPPED_WORK_WEIGHT = 20  # it bears on what all the other findings mean


@dataclass(frozen=True)
class AboveLimit(Finding):
    """These rows are faster than the machine could do the work that is counted."""

    labels: Sequence[str]  # one for each row
    exceeded: Sequence[Bound]  # likewise
    skips_work: bool  # if not, the limit was probably measured too low


@dataclass(frozen=True)
class AtLimit(Finding):
    label: str
    bounds: Sequence[Bound]  # one for each case
    share: float  # their median
    spread: float  # the median of the times' spreads


@dataclass(frozen=True)
class FurthestFromLimit(Finding):
    label: str
    bound: Bound
    room: Estimate  # the speedup that would reach the limit


class BoundRow(NamedTuple):
    case: MeasuredCase
    label: str
    bound: Bound
    time: Estimate

    @property
    def room(self) -> Estimate:
        return Estimate(1 / self.bound.share, self.time.spread)

    @property
    def is_outrun(self) -> bool:
        """A faster rival shows that the true limit is higher than the one that was measured."""
        lead = self.case.lead_of(self.label)
        return lead is not None and lead.speedup.value < OUTRUN


def _fastest_under_test(analysis: Analysis) -> Iterator[BoundRow]:
    """Each case's fastest row under test, if bandwidth or arithmetic is what bounds it."""
    for case in analysis.timed:
        under_test = [row for row in case.timed.values() if row.is_under_test]
        row = min(under_test, key=lambda row: row.time or (), default=None)
        if row and row.time and row.bound and row.bound.name != OVERHEAD:
            yield BoundRow(case, row.label, row.bound, row.time)


@rule
def above_the_limit(analysis: Analysis) -> Iterator[Finding]:
    too_fast = (row for row in analysis.timed_rows if row.exceeded_limit)
    for skips_work, rows in grouped(too_fast, lambda row: row.skips_work).items():
        yield AboveLimit(
            [row.label for row in rows],
            [row.exceeded_limit for row in rows if row.exceeded_limit],
            skips_work,
            cases=list(dict.fromkeys(analysis.cases_of(rows))),
            weight=SKIPPED_WORK_WEIGHT if skips_work else 2,
        )


@rule
def at_the_limit(analysis: Analysis) -> Iterator[Finding]:
    reaching = (
        row
        for row in _fastest_under_test(analysis)
        if row.bound.share >= AT_LIMIT and not row.is_outrun
    )
    for label, rows in grouped(reaching, lambda row: row.label).items():
        yield AtLimit(
            label,
            [row.bound for row in rows],
            median(row.bound.share for row in rows),
            median(row.time.spread for row in rows),
            cases=[row.case for row in rows],
            weight=1 + 2 * len(rows) / len(analysis.timed),
        )


@rule
def furthest_from_the_limit(analysis: Analysis) -> Iterator[Finding]:
    """Among the cases whose arithmetic is counted, since for the rest the limit is not known."""
    rows = [
        row
        for row in _fastest_under_test(analysis)
        if (work := row.case.record.work) and work.flops and not row.case.has_contended_threads
    ]
    if len(rows) > 1:
        row = max(rows, key=lambda row: row.room.low)
        if row.room.low > FAR_FROM_LIMIT:
            yield FurthestFromLimit(row.label, row.bound, row.room, cases=[row.case], weight=1.2)

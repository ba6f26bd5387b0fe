"""Where the user's code has the most room, and what is too fast to be true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.bounds import OVERHEAD, Bound
from qrun.runner.analyse.findings import Finding, rule
from qrun.runner.analyse.noise import is_firm, is_steady
from qrun.runner.core.statistics import Estimate

FAR_FROM_LIMIT = 2  # the factor by which a row must fall short of its limit to be worth naming
SKIPPED_WORK_WEIGHT = 20  # it bears on what all the other findings mean


@dataclass(frozen=True)
class AboveLimit(Finding):
    """This implementation is faster than the machine could do the work that is counted."""

    label: str
    exceeded: Sequence[Bound]  # one for each case
    skips_work: bool  # if not, the limit was probably measured too low


@dataclass(frozen=True)
class FurthestFromLimit(Finding):
    label: str
    bound: Bound
    room: Estimate  # the speedup that would reach the limit


@rule
def above_the_limit(analysis: Analysis) -> Iterator[Finding]:
    too_fast = (row for row in analysis.timed_rows if row.exceeded_limit)
    groups = grouped(too_fast, lambda r: (r.label, r.skips_work, analysis.case_of(r).users_op))
    for (label, skips_work, _), rows in groups.items():
        yield AboveLimit(
            label,
            [row.exceeded_limit for row in rows if row.exceeded_limit],
            skips_work,
            cases=analysis.cases_of(rows),
            weight=SKIPPED_WORK_WEIGHT if skips_work else 2,
        )


@rule
def furthest_from_the_limit(analysis: Analysis) -> Iterator[Finding]:
    """Of the user's fastest row in each case whose arithmetic is counted."""
    found = []
    for case in analysis.timed:
        users = [row for row in case.timed.values() if row.is_editable]
        row = min(users, key=lambda row: row.time or (), default=None)
        if not (row and row.time and row.bound and case.record.work and case.record.work.flops):
            continue
        room = Estimate(1 / row.bound.share, row.time.spread)
        is_far = row.bound.name != OVERHEAD and room.low > FAR_FROM_LIMIT
        if is_far and is_firm(room) and is_steady(row, analysis):
            found.append(FurthestFromLimit(row.label, row.bound, room, cases=[case], weight=0.4))
    if found:
        yield max(found, key=lambda finding: finding.room.low)

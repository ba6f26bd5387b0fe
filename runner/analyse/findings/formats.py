"""What keeps formats from being compared."""

from collections.abc import Iterator
from dataclasses import dataclass

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings import Finding, rule
from qrun.runner.analyse.schemes import studies_of

# Both limit the choice that the suite asked for, which matters more than any ratio.
CHOICE_WEIGHT, OVERFLOW_WEIGHT = 30, 40


@dataclass(frozen=True)
class Overflow(Finding):
    """The values of these cases are too large for their formats."""


@dataclass(frozen=True)
class NothingToChooseFrom(Finding):
    """These cases have `choose`, but no format's accuracy was measured."""


@rule
def overflowing_formats(analysis: Analysis) -> Iterator[Finding]:
    if cases := [case for case in analysis.cases if case.rows[0].overflow]:
        yield Overflow(cases=cases, weight=OVERFLOW_WEIGHT)


@rule
def nothing_to_choose_from(analysis: Analysis) -> Iterator[Finding]:
    """The planner refuses `choose` for ops that take no format. For the others, a run must tell."""
    asking = [case for case in analysis.cases if case.record.choose]
    if asking and not any(study.constraints for study in studies_of(analysis)):
        yield NothingToChooseFrom(cases=asking, weight=CHOICE_WEIGHT)

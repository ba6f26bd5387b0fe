"""Why a user's function is slow, where the evidence shows a cause that a faster rival lacks."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qrun.runner.analyse.analysis import (
    Analysis,
    MeasuredCase,
    alike_but_for,
    cached_on_analysis,
    grouped,
)
from qrun.runner.analyse.findings import Finding, Slower, rule, weight_of
from qrun.runner.analyse.noise import firm_lead, is_steady
from qrun.runner.analyse.rows import Row
from qrun.runner.analyse.suspects import (
    NOTABLE,
    SUSPECTS,
    Algorithm,
    Cause,
    CompiledLoop,
    FasterGrowth,
    evidence_of,
    faster_growth,
)
from qrun.runner.core.statistics import Estimate
from qrun.runner.suite.sweep_keys import LAYOUT_KEYS

CAUSE_WEIGHT = 6.0  # puts a finding that has a cause before those that only compare cases


@dataclass(frozen=True)
class SlowFunction(Finding):
    cause: Cause
    rows: Sequence[Row]
    rival: str  # empty if none is clearly faster, and the cost shows in the evidence itself
    slowdowns: Sequence[Estimate]  # against the rival, in each row

    @property
    def topic(self) -> Hashable:
        return Slower(self.rows[0].label)


class Explanation(NamedTuple):
    row: Row
    cause: Cause
    rival: str
    slowdown: Estimate | None


@cached_on_analysis
def _other_settings(analysis: Analysis) -> dict[MeasuredCase, list[MeasuredCase]]:
    """For each case, those that differ from it in parameters and layout alone, and itself."""
    keys = [
        key
        for key in analysis.varied_keys
        if key in LAYOUT_KEYS or key not in (*analysis.cases[0].record.keys, "machine")
    ]
    return {case: group for group in alike_but_for(keys, analysis.timed) for case in group}


def _is_fast_with_other_settings(row: Row, rival: Row | None, analysis: Analysis) -> bool:
    """Then the settings are at fault, and not its code."""
    for case in _other_settings(analysis)[analysis.case_of(row)]:
        other = case.timed.get(row.label)
        if not other or other.speedup_over(row).low < NOTABLE:
            continue
        if rival is None:  # a parameter may just ask for less work
            here, there = evidence_of(row).compiled, evidence_of(other).compiled
            if here and there and NOTABLE * there.instructions >= here.instructions:
                return True
        elif (its := case.timed.get(rival.label)) and its.speedup_over(other).value < NOTABLE:
            return True
    return False


@cached_on_analysis
def _smaller_cases(analysis: Analysis) -> dict[MeasuredCase, list[MeasuredCase]]:
    """For each case, those that differ from it in size alone, from the next smaller down."""
    return {case: s[:index][::-1] for s in analysis.size_series for index, case in enumerate(s)}


def _cause(row: Row, rival: Row | None, analysis: Analysis) -> Cause | None:
    cause = next(filter(None, (suspect(row, rival) for suspect in SUSPECTS)), None)
    if rival and not isinstance(cause, Algorithm):
        smaller = _smaller_cases(analysis).get(analysis.case_of(row), [])
        cause = faster_growth(row, rival, smaller, analysis) or cause
    is_setting = isinstance(cause, CompiledLoop) and _is_fast_with_other_settings(
        row, rival, analysis
    )
    return None if is_setting else cause


def _explanations(row: Row, analysis: Analysis) -> Iterator[Explanation]:
    """Against each clearly faster rival, and on its own."""
    leads: dict[Row | None, Estimate | None] = {None: None}
    for rival in analysis.case_of(row).timed.values():
        lead = firm_lead(rival, row, analysis) if rival is not row else None
        if lead and lead.low >= NOTABLE and not (rival.skips_work or rival.has_lower_precision):
            leads[rival] = lead
    for other, lead in leads.items():
        if cause := _cause(row, other, analysis):
            yield Explanation(row, cause, other.label if other else "", lead)


def _finding(alike: Sequence[Explanation], analysis: Analysis) -> SlowFunction:
    rows = [each.row for each in alike]
    slowdowns = [each.slowdown for each in alike if each.slowdown]
    weight = CAUSE_WEIGHT + (weight_of(rows[0], slowdowns) if slowdowns else 0)
    cause, rival = alike[0].cause, alike[0].rival
    smaller = [cause.smaller] if isinstance(cause, FasterGrowth) else []
    return SlowFunction(
        cause,
        rows,
        rival,
        slowdowns,
        cases=analysis.cases_of(rows),
        compared_with=smaller,
        weight=weight,
    )


@rule
def slow_functions(analysis: Analysis) -> Iterator[Finding]:
    """One finding for each function: the cause and the rival that say the most."""
    explanations = (
        explanation
        for case in analysis.timed
        for row in case.timed.values()
        if row.impl.evidence and row.is_editable and is_steady(row, analysis)
        for explanation in _explanations(row, analysis)
    )
    for of_one in grouped(explanations, lambda each: (each.row.keys.op, each.row.label)).values():
        groups = grouped(of_one, lambda each: (each.cause, each.rival)).values()
        # Tuning may close the gap at a small size, but a worse algorithm falls behind again.
        found = (_finding(alike, analysis) for alike in groups)
        yield max(found, key=lambda each: (isinstance(each.cause, Algorithm), each.weight))

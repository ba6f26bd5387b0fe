"""Slowdowns that are confined to one combination of values, or to one size."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped, varying_keys
from qrun.runner.analyse.findings import Finding, Slower, rule, weight_of
from qrun.runner.analyse.findings.costs import COSTED_KEYS
from qrun.runner.analyse.noise import firm_lead, is_firm, is_steady, swing_of
from qrun.runner.core.statistics import Estimate

SLOW = 1.5  # the least factor that counts as a slowdown
NEAR_SIZES = 4  # the sizes on either side of a slow one must be within this factor of each other
COMBINED_KEYS = (*COSTED_KEYS, "data")

type Combination = tuple[tuple[str, str], ...]  # keys, each with its value


class Slowdown(NamedTuple):
    factor: Estimate
    beside: Sequence[MeasuredCase]  # the cases that it is slow beside


type Slowdowns = dict[MeasuredCase, Slowdown]


@dataclass(frozen=True)
class SlowCombination(Finding):
    label: str
    combination: Combination
    factors: Sequence[Estimate]  # over its usual time, one for each case

    @property
    def topic(self) -> Hashable:
        return Slower(self.label)


@dataclass(frozen=True)
class SlowSizes(Finding):
    label: str
    factors: Sequence[Estimate]  # over its time per element at the sizes on either side

    @property
    def topic(self) -> Hashable:
        return Slower(self.label)


def _factors(slow: Slowdowns) -> list[Estimate]:
    return [slowdown.factor for slowdown in slow.values()]


def _beside(slow: Slowdowns) -> list[MeasuredCase]:
    return [case for slowdown in slow.values() for case in slowdown.beside]


def _weight(label: str, slow: Slowdowns) -> float:
    return weight_of(next(iter(slow)).timed[label], _factors(slow))


def _outliers(cases: Sequence[MeasuredCase], label: str, analysis: Analysis) -> Slowdowns:
    """The cases that are slow beside the median one, if they are slow beside all the rest too."""
    by_time = sorted(cases, key=lambda case: case.timed[label].time or ())
    middle = by_time[(len(by_time) - 1) // 2].timed[label]
    factors = {case: middle.speedup_over(case.timed[label]) for case in cases}
    slow = {case: factor for case, factor in factors.items() if factor.low > SLOW}
    worst_of_rest = max(factor.value for case, factor in factors.items() if case not in slow)
    for case, factor in slow.items():
        if factor.value <= SLOW * worst_of_rest or not firm_lead(
            middle, case.timed[label], analysis
        ):
            return {}
    rest = [case for case in cases if case not in slow]
    return {case: Slowdown(factor, rest) for case, factor in slow.items()}


def _culprit(cases: Sequence[MeasuredCase], slow: Slowdowns) -> Combination:
    """Two values that together pick out just the slow cases, if no single value does."""

    def picks_them(combination: Combination) -> bool:
        return slow.keys() == {
            case for case in cases if all(case.values[key] == value for key, value in combination)
        }

    first = next(iter(slow))
    singles = [(key, first.values[key]) for key in varying_keys(cases)]
    if any(picks_them((single,)) for single in singles):
        return ()
    return next(filter(picks_them, combinations(singles, 2)), ())


@rule
def slow_combinations(analysis: Analysis) -> Iterator[Finding]:
    if len(set(COMBINED_KEYS) & set(analysis.varied_keys)) < 2:
        return
    found: dict[tuple[str, str, Combination], Slowdowns] = {}
    groups = grouped(
        analysis.timed, lambda case: (case.identity_without(*COMBINED_KEYS), case.elements)
    )
    for alike in groups.values():
        for label in dict.fromkeys(label for case in alike for label in case.timed):
            cases = [case for case in alike if label in case.timed]
            slow = _outliers(cases, label, analysis) if len(cases) > 2 else {}
            if slow and (culprit := _culprit(cases, slow)):
                found.setdefault((cases[0].users_op, label, culprit), {}).update(slow)
    for (_, label, culprit), slow in found.items():
        yield SlowCombination(
            label,
            culprit,
            _factors(slow),
            cases=list(slow),
            compared_with=_beside(slow),
            weight=_weight(label, slow),
        )


def _slowdown_per_element(case: MeasuredCase, neighbour: MeasuredCase, label: str) -> Estimate:
    slowdown = neighbour.timed[label].speedup_over(case.timed[label])
    return Estimate(slowdown.value * neighbour.elements / case.elements, slowdown.spread)


@rule
def slow_sizes(analysis: Analysis) -> Iterator[Finding]:
    """Such as the power of two in a sweep from 1020 to 1028, where rows share cache sets."""
    found: dict[tuple[str, str], Slowdowns] = {}
    least = max(SLOW, swing_of(analysis))
    for series in analysis.size_series:
        for smaller, case, larger in zip(series, series[1:], series[2:], strict=False):
            if not 0 < larger.elements < NEAR_SIZES * smaller.elements:
                continue
            neighbours = smaller, larger
            for label in case.timed:
                rows = [each.timed.get(label) for each in (case, *neighbours)]
                if all(row and is_steady(row, analysis) for row in rows):
                    factors = [_slowdown_per_element(case, each, label) for each in neighbours]
                    if all(factor.low > least and is_firm(factor) for factor in factors):
                        slow = found.setdefault((case.users_op, label), {})
                        slow[case] = Slowdown(min(factors), neighbours)
    for (_, label), slow in found.items():
        yield SlowSizes(
            label,
            _factors(slow),
            cases=list(slow),
            compared_with=_beside(slow),
            weight=_weight(label, slow),
        )

"""Slowdowns that are confined to one combination of values, or to one size."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from qrun.runner.analyse.advice.costs import LAYOUT_KEYS, PEERS_WEIGHT
from qrun.runner.analyse.advice.phrases import importance, labelled, listing, ratios, scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, Entry, grouped, varying_keys
from qrun.runner.core.statistics import Estimate

SLOW = 1.5
KEYS = (*LAYOUT_KEYS, "data")
Condition = tuple[tuple[str, str], ...]


def _slowdowns(group: Sequence[Entry], label: str) -> dict[Entry, Estimate]:
    """Against the middle one of the group, if they stand clear of all the rest."""
    ordered = sorted(group, key=lambda entry: entry.timed[label].time or ())
    middle = ordered[(len(ordered) - 1) // 2].timed[label]
    factors = {entry: middle.apart_over(entry.timed[label]) for entry in group}
    slow = {entry: factor for entry, factor in factors.items() if factor.low > SLOW}
    rest = max(factor.value for entry, factor in factors.items() if entry not in slow)
    return slow if all(factor.value > SLOW * rest for factor in slow.values()) else {}


def _culprit(group: Sequence[Entry], slow: dict[Entry, Estimate]) -> Condition:
    """Two values that together pick out just the slow cases, as neither does alone."""

    def picks_them(condition: Condition) -> bool:
        return {
            e for e in group if all(e.values[key] == value for key, value in condition)
        } == slow.keys()

    first = next(iter(slow))
    singles = [(key, first.values[key]) for key in varying_keys(group)]
    if any(picks_them((single,)) for single in singles):
        return ()
    return next(filter(picks_them, combinations(singles, 2)), ())


def _advice(where: str, text: str, label: str, factors: dict[Entry, Estimate]) -> Advice:
    is_ours = next(iter(factors)).timed[label].impl.ours
    weight = (0.5 + importance(list(factors.values()))) * (1 if is_ours else PEERS_WEIGHT)
    return Advice(where, text, weight, list(factors), loser=label, topic=(True, label))


@rule
def slow_combinations(analysis: Analysis) -> Iterator[Advice]:
    found: dict[tuple[str, Condition], dict[Entry, Estimate]] = {}
    if len(set(KEYS) & set(analysis.varied)) < 2:
        return
    for alike in grouped(analysis.timed, lambda e: (e.apart_from(*KEYS), e.elements)).values():
        for label in dict.fromkeys(label for entry in alike for label in entry.timed):
            group = [entry for entry in alike if label in entry.timed]
            if (
                len(group) > 2
                and (slow := _slowdowns(group, label))
                and (culprit := _culprit(group, slow))
            ):
                found.setdefault((label, culprit), {}).update(slow)
    for (label, culprit), slow in found.items():
        values = " with ".join(labelled(*pair) for pair in culprit)
        text = f"only {values} slows {label}, to {ratios(list(slow.values()))} its usual time"
        yield _advice(scope(list(slow), analysis, KEYS), f"{text}.", label, slow)


@rule
def slow_sizes(analysis: Analysis) -> Iterator[Advice]:
    """Such as the power of two in a sweep from 1020 to 1028, where rows share cache sets."""
    found: dict[str, dict[Entry, Estimate]] = {}
    for series in analysis.size_series:
        for before, entry, after in zip(series, series[1:], series[2:], strict=False):
            if not 0 < after.elements < 4 * before.elements:
                continue
            for label in (own for own in entry.timed if own in before.timed and own in after.timed):
                factor = min(_per_element(other, entry, label) for other in (before, after))
                if factor.low > SLOW:
                    found.setdefault(label, {})[entry] = factor
    for label, slow in found.items():
        shapes = listing(entry.values["shapes"] for entry in slow)
        text = (
            f"at {shapes}, {label} takes {ratios(list(slow.values()))} as long per element as at "
            "the sizes on either side"
        )
        yield _advice(scope(list(slow), analysis, ["shapes"]), f"{text}.", label, slow)


def _per_element(other: Entry, entry: Entry, label: str) -> Estimate:
    gain = other.timed[label].apart_over(entry.timed[label])
    return Estimate(gain.value * other.elements / entry.elements, gain.spread)

"""From what size threads pay."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from qrun.runner.analyse.advice.costs import PEERS_WEIGHT, Change, changes, sentences
from qrun.runner.analyse.advice.phrases import importance, listing, ratios, scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.core.units import format_count


class Threshold(NamedTuple):
    """One implementation over one series of sizes, each list from the largest size down."""

    paying: list[Change]
    below: list[Change]

    @property
    def first_gain(self) -> Change:
        return self.paying[-1]

    @property
    def place(self) -> tuple[object, ...]:
        gain, smaller = self.first_gain, self.below[0]
        return gain.entry.case.threads, gain.usual, gain.entry.elements, smaller.entry.elements


def _pays(change: Change) -> bool:
    return change.is_clear and not change.is_slower


def _threshold(series: Sequence[Change]) -> Threshold | None:
    paying = list(takewhile(_pays, series))
    below = list(series[len(paying) :])
    if not (paying and below) or any(map(_pays, below)):
        return None
    return Threshold(paying, below) if below[0].entry.elements < paying[-1].entry.elements else None


def _advice(thresholds: Sequence[Threshold], analysis: Analysis) -> Advice:
    """For implementations that have the same threshold in the same cases."""
    first = thresholds[0].first_gain
    entries = list(dict.fromkeys(c.entry for own in thresholds for c in own.paying + own.below))
    paying = grouped((c for own in thresholds for c in own.paying), lambda c: c.label)
    gains = {label: [change.factor for change in own] for label, own in paying.items()}
    below = [change for own in thresholds for change in own.below]
    who = listing(f"{label} {ratios(factors)}" for label, factors in gains.items())
    small = "show no clear gain"
    if worst := max((c for c in below if c.is_clear), key=lambda c: c.factor, default=None):
        small = f"make {worst.label} up to {ratios([worst.factor])} slower"
    text = (
        f"{first.entry.case.threads} threads pay from {format_count(first.entry.elements)} "
        f"elements up, where they make {who} faster than {first.usual}; "
        f"up to {format_count(below[0].entry.elements)} they {small}."
    )
    is_ours = any(first.entry.timed[label].impl.ours for label in gains)
    return Advice(
        scope(entries, analysis, ["shapes", "threads"]),
        text,
        (1 + max(map(importance, gains.values()))) * (1 if is_ours else PEERS_WEIGHT),
        entries,
        winner=f"threads={first.value}",
        loser=f"threads={first.usual}",
    )


@rule
def thread_gains(analysis: Analysis) -> Iterator[Advice]:
    """Where no threshold shows, the sizes that gain or lose are named one by one."""
    by_series = grouped(
        (c for c in changes(analysis, "threads") if not (c.is_slower and c.entry.is_crowded)),
        lambda c: (c.label, c.entry.apart_from("shapes"), c.entry.form),
    )
    thresholds, untold = [], []
    for series in by_series.values():
        series.sort(key=lambda change: -change.entry.elements)
        if threshold := _threshold(series):
            thresholds.append(threshold)
        else:
            untold += series
    for alike in grouped(thresholds, lambda own: own.place).values():
        by_impl = grouped(alike, lambda own: own.first_gain.label).values()
        by_cases = grouped(by_impl, lambda owns: tuple(own.first_gain.entry for own in owns))
        for together in by_cases.values():
            yield _advice([own for of_impl in together for own in of_impl], analysis)
    yield from sentences(analysis, "threads", untold)

"""From what size threads pay."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.findings import PEERS_WEIGHT, Finding, importance, rule
from qrun.runner.analyse.findings.costs import Effect, effects_of, key_costs
from qrun.runner.core.statistics import Estimate


@dataclass(frozen=True)
class ThreadsPay(Finding):
    threads: int
    usual_threads: str  # the value of the key that they are compared with
    from_elements: int  # the smallest size at which they pay
    gains: Mapping[str, Sequence[Estimate]]  # by label, from that size up
    up_to_elements: int  # the largest size at which they do not pay
    worst_loss: Effect | None  # up to that size, if any loss is clear


class Threshold(NamedTuple):
    """The effects of threads on one implementation, split at the size from which they pay."""

    paying: list[Effect]  # from the largest size down
    below: list[Effect]  # likewise

    @property
    def first_gain(self) -> Effect:
        return self.paying[-1]

    @property
    def position(self) -> Hashable:
        """Equal for thresholds of the same thread counts between the same two sizes."""
        gain, smaller = self.first_gain, self.below[0]
        return gain.case.record.threads, gain.usual_value, gain.case.elements, smaller.case.elements


def _pays(effect: Effect) -> bool:
    return effect.is_clear and not effect.is_slower


def _threshold(largest_first: Sequence[Effect]) -> Threshold | None:
    """If threads pay at all of the larger sizes and at none of the smaller."""
    paying = list(takewhile(_pays, largest_first))
    below = list(largest_first[len(paying) :])
    if not (paying and below) or any(map(_pays, below)):
        return None
    return Threshold(paying, below) if below[0].case.elements < paying[-1].case.elements else None


def _threads_pay(thresholds: Sequence[Threshold]) -> ThreadsPay:
    """For implementations that have the same threshold in the same cases."""
    first = thresholds[0].first_gain
    paying = grouped((effect for t in thresholds for effect in t.paying), lambda e: e.label)
    gains = {label: [effect.factor for effect in effects] for label, effects in paying.items()}
    below = [effect for t in thresholds for effect in t.below]
    losses = (effect for effect in below if effect.is_clear)
    is_under_test = any(first.case.timed[label].is_under_test for label in gains)
    return ThreadsPay(
        threads=first.case.record.threads,
        usual_threads=first.usual_value,
        from_elements=first.case.elements,
        gains=gains,
        up_to_elements=below[0].case.elements,
        worst_loss=max(losses, key=lambda effect: effect.factor, default=None),
        cases=list(dict.fromkeys(effect.case for t in thresholds for effect in t.paying + t.below)),
        weight=(1 + max(map(importance, gains.values()))) * (1 if is_under_test else PEERS_WEIGHT),
        winner=("threads", first.value),
        loser=("threads", first.usual_value),
    )


@rule
def thread_gains(analysis: Analysis) -> Iterator[Finding]:
    """Where no threshold shows, threads are treated as any other key that costs or gains."""
    effects = (
        effect
        for effect in effects_of(analysis, "threads")
        if not (effect.is_slower and effect.case.has_contended_threads)
    )
    by_series = grouped(
        effects,
        lambda e: (e.label, e.case.identity_without("shapes"), e.case.keys.broadcast_pattern),
    )
    thresholds, without_threshold = [], []
    for series in by_series.values():
        series.sort(key=lambda effect: -effect.case.elements)
        if threshold := _threshold(series):
            thresholds.append(threshold)
        else:
            without_threshold += series
    for alike in grouped(thresholds, lambda threshold: threshold.position).values():
        by_impl = grouped(alike, lambda threshold: threshold.first_gain.label).values()
        by_cases = grouped(by_impl, lambda of_impl: tuple(t.first_gain.case for t in of_impl))
        for together in by_cases.values():
            yield _threads_pay([threshold for of_impl in together for threshold in of_impl])
    yield from key_costs("threads", without_threshold)

"""What changing one sweep key costs or gains, with all else the same."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped
from qrun.runner.analyse.findings import PEERS_WEIGHT, Finding, importance, rule
from qrun.runner.core.statistics import UNPAIRED_MARGIN, Estimate
from qrun.runner.suite.sweep_keys import DEFAULT_VALUES

# Every other sweep key is treated as a matter of layout, so that a new key gets findings too.
UNCOSTED_KEYS = ("ops", "shapes", "dtypes", "data", "threads", "cache", "calls")
COSTED_KEYS = tuple(key for key in DEFAULT_VALUES if key not in UNCOSTED_KEYS)
# The values that the other values of a key are compared with.
USUAL_VALUES = {key: [value] for key, value in DEFAULT_VALUES.items()} | {
    "axes": ["0", "1"],
    "data": ["default", "normal"],
}
COST_WEIGHT = 0.6  # what a key costs matters less than which implementation wins


class Effect(NamedTuple):
    """How one implementation's time changes when a key has another value than the usual one."""

    case: MeasuredCase  # the one with the other value
    label: str
    value: str
    usual_value: str
    factor: Estimate  # at least 1
    is_slower: bool

    @property
    def is_clear(self) -> bool:
        return self.factor.low > UNPAIRED_MARGIN


class TimeChange(NamedTuple):
    """The topic of findings that say that these implementations get slower, or faster."""

    is_slower: bool
    labels: tuple[str, ...]


@dataclass(frozen=True)
class KeyCost(Finding):
    """Each of these values of a key makes each of these implementations slower, or each faster."""

    key: str
    values: Sequence[str]
    usual_value: str
    is_slower: bool
    factors: Mapping[str, Sequence[Estimate]]  # by label, one for each case

    @property
    def topic(self) -> Hashable:
        return TimeChange(self.is_slower, tuple(self.factors))


def _wider_dtype(case: MeasuredCase, sweep: Sequence[MeasuredCase]) -> MeasuredCase:
    """The float32 case if that is wider than this one, or else the widest."""

    def width(other: MeasuredCase) -> int:
        return other.rows[0].bytes_moved

    wider = [other for other in sweep if width(other) > width(case)]
    return max(
        wider, key=lambda other: (other.keys.dtypes == ("float32",), width(other)), default=case
    )


def effects_of(
    analysis: Analysis,
    key: str,
    compared_with: Callable[[MeasuredCase, Sequence[MeasuredCase]], MeasuredCase] | None = None,
) -> Iterator[Effect]:
    """Each case against the one of its sweep that has the usual value, or that is picked for it."""
    for sweep in analysis.sweeps_of(key):
        default = next((case for case in sweep if case.values[key] in USUAL_VALUES[key]), sweep[0])
        for case in sweep:
            usual = compared_with(case, sweep) if compared_with else default
            if case is usual or case.elements != usual.elements:
                continue
            for label, row in case.timed.items():
                if label in usual.timed:
                    speedup = row.unpaired_speedup_over(usual.timed[label])
                    factor, is_slower = max(speedup, speedup.inverse), speedup.value < 1
                    yield Effect(
                        case, label, case.values[key], usual.values[key], factor, is_slower
                    )


def _key_cost(key: str, by_impl: Sequence[Sequence[Effect]]) -> KeyCost:
    """From the effects on each of several implementations, which are all in the same cases."""
    first = by_impl[0][0]
    factors = {effects[0].label: [effect.factor for effect in effects] for effects in by_impl}
    weight = max(
        importance(ratios) * (1 if first.case.timed[label].is_under_test else PEERS_WEIGHT)
        for label, ratios in factors.items()
    )
    changed, usual = (key, first.value), (key, first.usual_value)
    return KeyCost(
        key,
        [effect.value for effect in by_impl[0]],
        first.usual_value,
        first.is_slower,
        factors,
        cases=[effect.case for effect in by_impl[0]],
        weight=weight * COST_WEIGHT,
        winner=usual if first.is_slower else changed,
        loser=changed if first.is_slower else usual,
    )


def key_costs(key: str, effects: Iterable[Effect]) -> Iterator[KeyCost]:
    """Values and implementations share a finding only if it holds for each in all of its cases."""

    def where_it_holds(of_value: Sequence[Effect]) -> Hashable:
        cases = tuple(effect.case.identity_without(key) for effect in of_value)
        return of_value[0].usual_value, of_value[0].is_slower, cases

    clear = (effect for effect in effects if effect.is_clear)
    by_value = grouped(clear, lambda e: (e.usual_value, e.is_slower, e.label, e.value))
    for alike in grouped(by_value.values(), where_it_holds).values():
        by_label = grouped((effect for of_value in alike for effect in of_value), lambda e: e.label)
        by_cases = grouped(by_label.values(), lambda of_impl: tuple(e.case for e in of_impl))
        for by_impl in by_cases.values():
            yield _key_cost(key, by_impl)


@rule
def layout_costs(analysis: Analysis) -> Iterator[Finding]:
    for key in (*COSTED_KEYS, "cache"):
        yield from key_costs(key, effects_of(analysis, key))


@rule
def narrower_dtypes(analysis: Analysis) -> Iterator[Finding]:
    return key_costs("dtypes", effects_of(analysis, "dtypes", _wider_dtype))


@rule
def slow_data(analysis: Analysis) -> Iterator[Finding]:
    return key_costs(
        "data", (effect for effect in effects_of(analysis, "data") if effect.is_slower)
    )

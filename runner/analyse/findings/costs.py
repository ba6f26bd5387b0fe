"""Values of a sweep key that slow an implementation, with all else the same."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped
from qrun.runner.analyse.findings import Finding, Slower, rule, weight_of
from qrun.runner.analyse.noise import firm_lead
from qrun.runner.core.statistics import Estimate
from qrun.runner.suite.sweep_keys import DEFAULT_VALUES

# Every other sweep key is treated as a matter of layout, so that a new key gets findings too.
UNCOSTED_KEYS = (
    "ops",
    "shapes",
    "dtypes",
    "data",
    "threads",
    "cache",
    "calls",
    "device",
    "gradients",
)
COSTED_KEYS = tuple(key for key in DEFAULT_VALUES if key not in UNCOSTED_KEYS)
# The values that the other values of a key are compared with.
USUAL_VALUES = {key: [value] for key, value in DEFAULT_VALUES.items()} | {
    "axes": ["0", "1"],
    "data": ["default", "normal"],
}
COST_WEIGHT = 0.6  # what a key costs matters less than why a function is slow

type Pair = tuple[MeasuredCase, MeasuredCase]  # they differ in one key alone


class Slowdown(NamedTuple):
    label: str
    slow: MeasuredCase
    fast: MeasuredCase
    factor: Estimate


@dataclass(frozen=True)
class KeyCost(Finding):
    """One implementation is slower with these values of a key than with another."""

    key: str
    slowdowns: Sequence[Slowdown]

    @property
    def topic(self) -> Hashable:
        return Slower(self.slowdowns[0].label)


def with_usual(analysis: Analysis, key: str) -> Iterator[Pair]:
    """Each case with the one of its sweep that has the key's usual value, or else the first."""
    for sweep in analysis.sweeps_of(key):
        usual = next((case for case in sweep if case.values[key] in USUAL_VALUES[key]), sweep[0])
        yield from ((case, usual) for case in sweep if case is not usual)


def slowdowns_in(pairs: Iterable[Pair], analysis: Analysis) -> Iterator[Slowdown]:
    """Where the first case of a pair is the slower."""
    for slow, fast in pairs:
        if slow.elements == fast.elements:
            for label, row in slow.timed.items():
                if label in fast.timed and (factor := firm_lead(fast.timed[label], row, analysis)):
                    yield Slowdown(label, slow, fast, factor)


def key_costs(
    key: str,
    slowdowns: Iterable[Slowdown],
    kind: Callable[..., KeyCost] = KeyCost,
) -> Iterator[KeyCost]:
    def subject(slowdown: Slowdown) -> Hashable:
        return slowdown.label, slowdown.slow.users_op, slowdown.fast.values[key]

    for alike in grouped(slowdowns, subject).values():
        row = alike[0].slow.timed[alike[0].label]
        yield kind(
            key,
            alike,
            cases=[slowdown.slow for slowdown in alike],
            compared_with=[slowdown.fast for slowdown in alike],
            weight=COST_WEIGHT * weight_of(row, [slowdown.factor for slowdown in alike]),
        )


def _reduce_alike(pair: Pair) -> bool:
    """Another layout can turn one axis into another, but not into all of them."""
    one, other = (case.keys.axes for case in pair)
    return one == other or ("all" not in (one, other) and len(one) == len(other))


@rule
def layout_costs(analysis: Analysis) -> Iterator[Finding]:
    """Either value of a pair may be the one to avoid."""
    for key in COSTED_KEYS:
        pairs = list(filter(_reduce_alike, with_usual(analysis, key)))
        pairs += [(usual, case) for case, usual in pairs]
        yield from key_costs(key, slowdowns_in(pairs, analysis))


@rule
def slow_inputs(analysis: Analysis) -> Iterator[Finding]:
    for key in ("data", "cache"):
        yield from key_costs(key, slowdowns_in(with_usual(analysis, key), analysis))


def _with_wider_dtype(sweep: Sequence[MeasuredCase]) -> Iterator[Pair]:
    """Each case with the float32 one if that is wider, or else with the widest of its kind."""

    def width(case: MeasuredCase) -> int:
        return case.rows[0].bytes_moved

    def is_float(case: MeasuredCase) -> bool:
        return "float" in case.values["dtypes"]

    for case in sweep:
        alike = (other for other in sweep if is_float(other) == is_float(case))
        if wider := [other for other in alike if width(other) > width(case)]:
            yield case, max(wider, key=lambda c: (c.keys.dtypes == ("float32",), width(c)))


@rule
def slow_narrow_dtypes(analysis: Analysis) -> Iterator[Finding]:
    """That a wider dtype is slower is no news."""
    pairs = (pair for sweep in analysis.sweeps_of("dtypes") for pair in _with_wider_dtype(sweep))
    return key_costs("dtypes", slowdowns_in(pairs, analysis))

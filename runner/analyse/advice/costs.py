"""What changing one key costs or buys, with all else the same."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from qrun.runner.analyse.advice.phrases import (
    importance,
    labelled,
    labelled_values,
    listing,
    ratios,
    scope,
)
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.core.statistics import UNPAIRED_MARGIN, Estimate
from qrun.runner.suite.sweep_keys import DEFAULT_VALUES

# Any other sweep key is taken for a matter of layout, so that a new one gets advice.
OTHER_KEYS = ("ops", "shapes", "dtypes", "data", "threads", "cache", "calls")
LAYOUT_KEYS = tuple(key for key in DEFAULT_VALUES if key not in OTHER_KEYS)
USUAL_VALUES = {key: [value] for key, value in DEFAULT_VALUES.items()} | {
    "axes": ["0", "1"],
    "data": ["default", "normal"],
}
PEERS_WEIGHT = 0.5  # the reader can change their own code


class Change(NamedTuple):
    entry: Entry
    label: str
    value: str
    usual: str
    factor: Estimate  # at least 1
    is_slower: bool

    @property
    def is_clear(self) -> bool:
        return self.factor.low > UNPAIRED_MARGIN


def _usual(family: Sequence[Entry], key: str) -> Entry:
    return next((own for own in family if own.values[key] in USUAL_VALUES[key]), family[0])


def _wider(entry: Entry, family: Sequence[Entry], key: str) -> Entry:
    """float32 if that is wider, or else the widest."""
    wider = [own for own in family if own.rows[0].bytes_moved > entry.rows[0].bytes_moved]
    return max(
        wider,
        key=lambda own: (own.values[key] == "float32", own.rows[0].bytes_moved),
        default=entry,
    )


def changes(
    analysis: Analysis,
    key: str,
    usual_for: Callable[[Entry, Sequence[Entry], str], Entry] | None = None,
) -> Iterator[Change]:
    for family in analysis.families(key):
        fixed = _usual(family, key)
        for entry in family:
            usual = usual_for(entry, family, key) if usual_for else fixed
            for label, row in entry.timed.items():
                if label in usual.timed and entry is not usual and entry.elements == usual.elements:
                    gain = row.apart_over(usual.timed[label])
                    values = entry.values[key], usual.values[key]
                    yield Change(entry, label, *values, max(gain, gain.inverse), gain.value < 1)


def sentences(analysis: Analysis, key: str, found: Iterable[Change]) -> Iterator[Advice]:
    """Values and implementations share a sentence only if it holds for each in all of its cases."""
    clear = (change for change in found if change.is_clear)
    effects = grouped(clear, lambda c: (c.usual, c.is_slower, c.label, c.value)).values()

    def reach(effect: Sequence[Change]) -> tuple[object, ...]:
        return effect[0].usual, effect[0].is_slower, tuple(c.entry.apart_from(key) for c in effect)

    for alike in grouped(effects, reach).values():
        by_impl = grouped((change for effect in alike for change in effect), lambda c: c.label)
        for own in grouped(by_impl.values(), lambda cs: tuple(c.entry for c in cs)).values():
            first, entries = own[0][0], [change.entry for change in own[0]]
            factors = {cs[0].label: [change.factor for change in cs] for cs in own}
            values = labelled_values(key, (change.value for change in own[0]), "or")
            who = listing(f"{label} {ratios(estimates)}" for label, estimates in factors.items())
            how = f"{'slower' if first.is_slower else 'faster'} than {labelled(key, first.usual)}"
            weight = max(
                importance(estimates) * (1 if first.entry.timed[label].impl.ours else PEERS_WEIGHT)
                for label, estimates in factors.items()
            )
            winner, loser = (
                (first.usual, first.value) if first.is_slower else (first.value, first.usual)
            )
            yield Advice(
                scope(entries, analysis, [key]),
                f"{values} makes {who} {how}.",
                weight * 0.6,
                entries,
                winner=f"{key}={winner}",
                loser=f"{key}={loser}",
                topic=(first.is_slower, *factors),
            )


@rule
def layout_costs(analysis: Analysis) -> Iterator[Advice]:
    for key in (*LAYOUT_KEYS, "cache"):
        yield from sentences(analysis, key, changes(analysis, key))


@rule
def narrower_dtypes(analysis: Analysis) -> Iterator[Advice]:
    return sentences(analysis, "dtypes", changes(analysis, "dtypes", _wider))


@rule
def slow_data(analysis: Analysis) -> Iterator[Advice]:
    return sentences(analysis, "data", (c for c in changes(analysis, "data") if c.is_slower))

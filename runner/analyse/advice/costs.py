"""What changing one key costs or buys, with all else the same."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qrun.runner.analyse.advice.phrases import importance, labelled, listing, ratios, scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.statistics import Estimate

# Two cases are not timed in pairs, so the machine's drift between them needs a wider margin.
UNPAIRED_MARGIN = 1.15
LAYOUT_KEYS = ("orders", "strides", "offsets", "inplace", "cache")
USUAL_VALUES = ("C", "1", "0", "false", "warm", "default", "float32")


class Change(NamedTuple):
    entry: Entry
    label: str
    value: str
    usual: str
    factor: Estimate  # at least 1
    is_slower: bool


def changes(analysis: Analysis, key: str) -> Iterator[Change]:
    for family in analysis.families(key):
        usual = next((entry for entry in family if entry.values[key] in USUAL_VALUES), family[0])
        for entry in family:
            for label, row in entry.timed.items():
                before = usual.timed[label].time if label in usual.timed else None
                if before and row.time and entry is not usual and entry.elements == usual.elements:
                    ratio = row.time.value / before.value
                    factor = Estimate(
                        max(ratio, 1 / ratio), math.hypot(row.time.spread, before.spread)
                    )
                    if factor.low > UNPAIRED_MARGIN:
                        yield Change(
                            entry, label, entry.values[key], usual.values[key], factor, ratio > 1
                        )


def _sentences(analysis: Analysis, key: str, found: Sequence[Change]) -> Iterator[Advice]:
    """Values and implementations share a sentence only if it holds for each in all of its cases."""
    effects = grouped(found, lambda c: (c.usual, c.is_slower, c.label, c.value)).values()

    def reach(effect: Sequence[Change]) -> tuple[object, ...]:
        return effect[0].usual, effect[0].is_slower, tuple(c.entry.apart_from(key) for c in effect)

    for alike in grouped(effects, reach).values():
        by_impl = grouped((change for effect in alike for change in effect), lambda c: c.label)
        for own in grouped(by_impl.values(), lambda cs: tuple(c.entry for c in cs)).values():
            first, entries = own[0][0], [change.entry for change in own[0]]
            factors = {cs[0].label: [change.factor for change in cs] for cs in own}
            values = labelled(key, " or ".join(dict.fromkeys(c.value for c in own[0])))
            who = listing(f"{label} {ratios(estimates)}" for label, estimates in factors.items())
            how = f"{'slower' if first.is_slower else 'faster'} than {labelled(key, first.usual)}"
            text = f"{scope(entries, analysis, [key])}: {values} makes {who} {how}."
            yield Advice(text, max(map(importance, factors.values())) / 2, entries)


@rule
def layout_costs(analysis: Analysis) -> Iterator[Advice]:
    for key in LAYOUT_KEYS:
        yield from _sentences(analysis, key, list(changes(analysis, key)))


@rule
def thread_gains(analysis: Analysis) -> Iterator[Advice]:
    return _sentences(analysis, "threads", list(changes(analysis, "threads")))


@rule
def slow_data(analysis: Analysis) -> Iterator[Advice]:
    return _sentences(
        analysis, "data", [change for change in changes(analysis, "data") if change.is_slower]
    )

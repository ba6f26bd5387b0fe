"""From what size threads pay."""

from collections.abc import Iterator
from itertools import takewhile

from qrun.runner.analyse.advice.costs import PEERS_WEIGHT, Change, changes, sentences
from qrun.runner.analyse.advice.phrases import importance, listing, ratios, scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.units import format_count


@rule
def thread_gains(analysis: Analysis) -> Iterator[Advice]:
    """Where no threshold shows, the sizes that gain or lose are named one by one."""
    by_series = grouped(
        changes(analysis, "threads"),
        lambda c: (c.label, c.entry.apart_from("shapes"), c.entry.form),
    )
    thresholds: list[tuple[list[Change], list[Change]]] = []
    untold: list[Change] = []
    for series in by_series.values():
        series.sort(key=lambda change: -change.entry.elements)
        paying = list(takewhile(lambda change: change.is_clear and not change.is_slower, series))
        below = series[len(paying) :]
        if (
            paying
            and below
            and below[0].entry.elements < paying[-1].entry.elements
            and not any(change.is_clear and not change.is_slower for change in below)
        ):
            thresholds.append((paying, below))
        else:
            untold += series

    def threshold(pair: tuple[list[Change], list[Change]]) -> tuple[object, ...]:
        first = pair[0][-1]
        return (
            first.entry.case.threads,
            first.usual,
            first.entry.elements,
            pair[1][0].entry.elements,
        )

    def cases(pairs: list[tuple[list[Change], list[Change]]]) -> tuple[object, ...]:
        return tuple(paying[0].entry for paying, _ in pairs)

    for alike in grouped(thresholds, threshold).values():
        for by_impl in grouped(
            grouped(alike, lambda pair: pair[0][0].label).values(), cases
        ).values():
            gains = {
                own[0][0][0].label: [c.factor for paying, _ in own for c in paying]
                for own in by_impl
            }
            below = [change for own in by_impl for _, smaller in own for change in smaller]
            first, entries = (
                by_impl[0][0][0][-1],
                [c.entry for pair in by_impl[0] for c in (*pair[0], *pair[1])],
            )
            who = listing(f"{label} {ratios(factors)}" for label, factors in gains.items())
            worst = max((c for c in below if c.is_clear), key=lambda c: c.factor, default=None)
            small = (
                f"make {worst.label} up to {ratios([worst.factor])} slower"
                if worst
                else "show no clear gain"
            )
            text = (
                f"{first.entry.case.threads} threads pay from "
                f"{format_count(first.entry.elements)} elements up, "
                f"where they make {who} faster than {first.usual}; "
                f"up to {format_count(below[0].entry.elements)} they {small}"
            )
            is_ours = any(first.entry.timed[label].impl.ours for label in gains)
            weight = (1 + max(map(importance, gains.values()))) * (1 if is_ours else PEERS_WEIGHT)
            where = scope(entries, analysis, ["shapes", "threads"])
            yield Advice(
                where,
                f"{text}.",
                weight,
                entries,
                winner=f"threads={first.value}",
                loser=f"threads={first.usual}",
            )
    yield from sentences(analysis, "threads", untold)

"""Where tuning can gain little, where it has the most room, and what is too fast to be true."""

from collections.abc import Iterable, Iterator
from statistics import median

from qrun.runner.analyse.advice.phrases import listing, plural, ratios, scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.analyse.bounds import AT_LIMIT, OVERHEAD, Bound
from qrun.runner.analyse.caveats import limit_name
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import Estimate
from qrun.runner.core.units import format_ratio, plus_minus

FAR_FROM_LIMIT, OUTRUN = 0.5, 0.9
ABOVE_LIMIT_WEIGHT = 20  # it bears on what the other sentences mean


def _best_of_ours(analysis: Analysis) -> Iterator[tuple[Entry, Row, Bound, Estimate]]:
    for entry in analysis.timed:
        ours = [row for row in entry.timed.values() if row.impl.ours]
        row = min(ours, key=lambda row: row.time or (), default=None)
        if row and row.time and row.bound and row.bound.name != OVERHEAD:
            yield entry, row, row.bound, row.time


def _is_outrun(entry: Entry, row: Row) -> bool:
    """A faster rival shows that the limit is not where it was measured."""
    lead = entry.lead_of(row.impl.label)
    return bool(lead and lead[0].value < OUTRUN)


def _limits(bounds: Iterable[Bound]) -> str:
    return listing(sorted({limit_name(bound) for bound in bounds}), conjunction="or")


@rule
def above_the_limit(analysis: Analysis) -> Iterator[Advice]:
    found = [
        (entry, row, row.exceeded_limit)
        for entry in analysis.timed
        for row in entry.timed.values()
        if row.exceeded_limit
    ]
    for skips_work, group in grouped(found, lambda own: own[1].skips_work).items():
        entries, rows, bounds = zip(*group, strict=True)
        who = plural([row.impl.label for row in rows], "is", "are")
        most = format_ratio(max(bound.share for bound in bounds), 2)
        text = (
            f"{who} above this machine's limit: the work that qrun counts would take "
            f"{'up to ' * (len(bounds) > 1)}{most} the measured {_limits(bounds)}. "
        )
        if skips_work:
            text += (
                "Code that exits early or returns a view does less than that work, so no "
                "throughput is shown. Check that the data is typical of yours."
            )
        else:
            text += "The limit may be too low: run qrun machine --refresh on a quiet machine."
        weight = ABOVE_LIMIT_WEIGHT if skips_work else 2
        yield Advice(scope(entries, analysis), text, weight, list(dict.fromkeys(entries)))


@rule
def at_the_limit(analysis: Analysis) -> Iterator[Advice]:
    reaching = (
        found
        for found in _best_of_ours(analysis)
        if found[2].share >= AT_LIMIT and not _is_outrun(*found[:2])
    )
    for label, group in grouped(reaching, lambda found: found[1].impl.label).items():
        entries, _, bounds, times = zip(*group, strict=True)
        share, spread = (
            median(bound.share for bound in bounds),
            median(time.spread for time in times),
        )
        reached = f"{share:.0%} ({plus_minus(spread)}) of {_limits(bounds)}"
        text = f"{label} is at this machine's limit, {reached}, so tuning can gain little"
        yield Advice(
            scope(entries, analysis),
            f"{text}.",
            1 + 2 * len(entries) / len(analysis.timed),
            entries,
        )


@rule
def furthest_from_the_limit(analysis: Analysis) -> Iterator[Advice]:
    """Among those whose arithmetic is counted, since for the rest the limit is not known."""
    counted = [
        found
        for found in _best_of_ours(analysis)
        if found[0].case.work and found[0].case.work.flops and not found[0].is_crowded
    ]
    if len(counted) > 1:
        rooms = [Estimate(1 / bound.share, time.spread) for _, _, bound, time in counted]
        most, (entry, row, bound, _) = max(
            zip(rooms, counted, strict=True), key=lambda pair: pair[0].low
        )
        if most.low > 1 / FAR_FROM_LIMIT:
            room = ratios([most])
            text = (
                f"{row.impl.label} is furthest from its limit here, {room} short of "
                f"{limit_name(bound)}"
            )
            yield Advice(scope([entry], analysis), f"{text}.", 1.2, [entry])

"""One implementation against the fastest of the others, over two swept keys."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from qrun.runner.analyse.advice.phrases import listing
from qrun.runner.analyse.analysis import Entry, grouped, varying_keys
from qrun.runner.core.statistics import Estimate, geometric_mean_of, verdict_of
from qrun.runner.core.units import counted, format_ratio, plus_minus
from qrun.runner.report.charts.geometry import (
    BOTTOM,
    LETTER_WIDTH,
    TOP,
    Chart,
    Colours,
    Series,
    Tick,
    Tile,
    shortened,
)
from qrun.runner.report.columns import KEY_COLUMNS
from qrun.runner.report.tables import Table, shown_value

FEWEST_TILES, MOST_ROWS, MOST_COLUMNS = 6, 32, 32
LONGEST_TICK = 24
DEEPEST_RATIO, LIGHTEST, DEEPEST = 8, 0.1, 0.7  # text stays legible on the deepest
TIE_COLOUR = "#8C8C8C"


def _values(entry: Entry) -> dict[str, str]:
    return {key: shown_value(key, value) for key, value in entry.values.items()} | {
        name: str(length) for name, length in entry.case.dims.items()
    }


def _two_keys(entries: Sequence[Entry]) -> tuple[str, str] | None:
    """The pair that tells the most cases apart with the fewest gaps; the longer runs down."""
    values = [_values(entry) for entry in entries]
    counts = {
        key: len({own.get(key, "") for own in values})
        for key in (*varying_keys(entries), *entries[0].case.dims)
    }

    def merit(pair: tuple[str, str]) -> float:
        filled = len({(own.get(pair[0]), own.get(pair[1])) for own in values})
        share = filled / (counts[pair[0]] * counts[pair[1]])
        return filled * share if share > 0.5 else 0

    pairs = combinations(
        sorted((key for key in counts if counts[key] > 1), key=lambda key: -counts[key]), 2
    )
    best = max(pairs, key=merit, default=None)
    return best if best and merit(best) >= FEWEST_TILES else None


def _thinned(values: Sequence[str], most: int) -> list[str]:
    distinct = list(dict.fromkeys(values))
    distinct = sorted(distinct, key=int) if all(map(str.isdecimal, distinct)) else distinct
    return distinct[:: math.ceil(len(distinct) / most)]


def _shade(lead: Estimate, margin: float, own: str, rivals: str) -> tuple[str, float]:
    colour = {"faster": own, "slower": rivals}.get(verdict_of(lead, margin), TIE_COLOUR)
    depth = min(abs(math.log(lead.value)) / math.log(DEEPEST_RATIO), colour != TIE_COLOUR)
    return colour, round(LIGHTEST + (DEEPEST - LIGHTEST) * depth**0.8, 2)


def heat_map(table: Table, colours: Colours) -> Chart | None:
    rows = [row for line in table.lines for row in line.entry.timed.values()]
    label = (
        min(rows, key=lambda row: (not row.impl.ours, row.verdict == "baseline")).impl.label
        if rows
        else ""
    )
    leads = {line.entry: own for line in table.lines if (own := line.entry.lead_of(label))}
    if not (keys := _two_keys(list(leads)) if leads else None):
        return None
    cells = grouped(
        leads, lambda entry: tuple(map(_values(entry).get, keys, ("", ""), strict=True))
    )
    down, across = (
        _thinned([cell[side] for cell in cells], most)
        for side, most in enumerate((MOST_ROWS, MOST_COLUMNS))
    )
    rivals = list(dict.fromkeys(rival for _, rival in leads.values()))
    opponent = rivals[0] if len(rivals) == 1 else f"the faster of {listing(rivals)}"
    is_pooled = len(cells) < len(leads)
    is_thinned = any(cell[0] not in down or cell[1] not in across for cell in cells)
    notes = [
        table.description,
        *["geometric means"] * is_pooled,
        *["some values left out"] * is_thinned,
    ]
    y_label, x_label = (KEY_COLUMNS.get(key, key) for key in keys)
    down_ticks, across_ticks = (
        [shortened(value, LONGEST_TICK) for value in side] for side in (down, across)
    )
    chart = Chart(f"Speedup of {label} over {opponent}", "; ".join(notes), x_label, y_label)
    chart.left = 40 + LETTER_WIDTH * max(map(len, down_ticks))
    width, height = (chart.right - chart.left) / len(across), max(15, min(34, 214 // len(down)))
    longest = LETTER_WIDTH * max(map(len, across_ticks))
    chart.slants_ticks = longest > width - 4
    chart.below = BOTTOM + chart.slants_ticks * round(0.6 * longest)
    chart.height = TOP + height * len(down) + chart.below
    chart.x_ticks = [
        Tick(round(chart.left + width * (n + 0.5), 1), text) for n, text in enumerate(across_ticks)
    ]
    chart.y_ticks = [Tick(TOP + height * (n + 0.5), text) for n, text in enumerate(down_ticks)]
    for (row, column), entries in cells.items():
        if row in down and column in across:
            lead = geometric_mean_of([leads[entry][0] for entry in entries])
            ((rival, _),) = Counter(leads[entry][1] for entry in entries).most_common(1)
            text = format_ratio(lead.value, 2)
            pooled = f", {counted(len(entries), 'case')}" * (len(entries) > 1)
            hover = (
                f"{row}, {column}: {format_ratio(lead.value)} {plus_minus(lead.spread)} over "
                f"{rival}{pooled}"
            )
            place = (
                round(chart.left + width * across.index(column), 1),
                TOP + height * down.index(row),
            )
            shade = _shade(lead, entries[0].case.margin, colours[label], colours[rival])
            fits = width > LETTER_WIDTH * len(text)
            chart.tiles.append(
                Tile(*place, round(width - 1, 1), height - 1, *shade, text * fits, hover)
            )
    chart.series = [Series(f"{name} faster", colours[name]) for name in (label, *rivals)]
    chart.series.append(Series("tie or unclear", TIE_COLOUR))
    shown = (row for entry in leads for row in entry.timed.values())
    chart.note_precisions(row for row in shown if row.impl.label in (label, *rivals))
    return chart

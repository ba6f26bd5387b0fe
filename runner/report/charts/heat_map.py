"""One implementation against the fastest of the others, over two swept keys."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from qrun.runner.analyse.analysis import MeasuredCase, grouped, varying_keys
from qrun.runner.analyse.keys import short_value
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
from qrun.runner.report.phrases import listing
from qrun.runner.report.tables import TimingTable

FEWEST_TILES, MOST_ROWS, MOST_COLUMNS = 6, 32, 32
LONGEST_TICK = 24
DEEPEST_RATIO, LIGHTEST, DEEPEST = 8, 0.1, 0.7  # text stays legible on the deepest
TIE_COLOUR = "#8C8C8C"


def _values(case: MeasuredCase) -> dict[str, str]:
    return {key: short_value(key, value) for key, value in case.values.items()} | {
        name: str(length) for name, length in case.record.dims.items()
    }


def _two_keys(cases: Sequence[MeasuredCase]) -> tuple[str, str] | None:
    """The pair of keys that fills the most tiles with the fewest gaps.

    The one with more values comes first, and runs down the map.
    """
    values = [_values(case) for case in cases]
    counts = {
        key: len({of_case.get(key, "") for of_case in values})
        for key in (*varying_keys(cases), *cases[0].record.dims)
    }

    def merit(pair: tuple[str, str]) -> float:
        down, across = pair
        filled = len({(of_case.get(down), of_case.get(across)) for of_case in values})
        share = filled / (counts[down] * counts[across])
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


def _shade(lead: Estimate, margin: float, if_faster: str, if_slower: str) -> tuple[str, float]:
    """A tile's colour and opacity."""
    colour = {"faster": if_faster, "slower": if_slower}.get(verdict_of(lead, margin), TIE_COLOUR)
    if colour == TIE_COLOUR:
        return TIE_COLOUR, LIGHTEST
    depth = min(abs(math.log(lead.value)) / math.log(DEEPEST_RATIO), 1)
    return colour, round(LIGHTEST + (DEEPEST - LIGHTEST) * depth**0.8, 2)


def heat_map(table: TimingTable, colours: Colours) -> Chart | None:
    rows = [row for line in table.lines for row in line.case.timed.values()]
    if not rows:
        return None
    label = min(rows, key=lambda row: (not row.is_under_test, row.verdict == "baseline")).label
    leads = {line.case: found for line in table.lines if (found := line.case.lead_of(label))}
    if not (keys := _two_keys(list(leads)) if leads else None):
        return None
    cells = grouped(leads, lambda case: tuple(map(_values(case).get, keys, ("", ""), strict=True)))
    down = _thinned([row for row, _ in cells], MOST_ROWS)
    across = _thinned([column for _, column in cells], MOST_COLUMNS)
    rivals = list(dict.fromkeys(rival for _, rival in leads.values()))
    opponent = rivals[0] if len(rivals) == 1 else f"the faster of {listing(rivals)}"
    notes = [table.description]
    if len(cells) < len(leads):
        notes.append("geometric means")
    if any(row not in down or column not in across for row, column in cells):
        notes.append("some values left out")
    y_label, x_label = (KEY_COLUMNS.get(key, key) for key in keys)
    down_ticks, across_ticks = (
        [shortened(value, LONGEST_TICK) for value in side] for side in (down, across)
    )
    chart = Chart(f"Speedup of {label} over {opponent}", "; ".join(notes), x_label, y_label)
    chart.left = 40 + LETTER_WIDTH * max(map(len, down_ticks))
    width, height = (chart.right - chart.left) / len(across), max(15, min(34, 214 // len(down)))
    longest = LETTER_WIDTH * max(map(len, across_ticks))
    chart.slants_ticks = longest > width - 4
    chart.below = BOTTOM + round(0.6 * longest) if chart.slants_ticks else BOTTOM
    chart.height = TOP + height * len(down) + chart.below
    chart.x_ticks = [
        Tick(round(chart.left + width * (n + 0.5), 1), text) for n, text in enumerate(across_ticks)
    ]
    chart.y_ticks = [Tick(TOP + height * (n + 0.5), text) for n, text in enumerate(down_ticks)]
    for (row, column), cases in cells.items():
        if row in down and column in across:
            lead = geometric_mean_of([leads[case].speedup for case in cases])
            ((rival, _),) = Counter(leads[case].rival for case in cases).most_common(1)
            text = format_ratio(lead.value, 2)
            pooled = f", {counted(len(cases), 'case')}" if len(cases) > 1 else ""
            hover = (
                f"{row}, {column}: {format_ratio(lead.value)} {plus_minus(lead.spread)} over "
                f"{rival}{pooled}"
            )
            corner = (
                round(chart.left + width * across.index(column), 1),
                TOP + height * down.index(row),
            )
            shade = _shade(lead, cases[0].record.margin, colours[label], colours[rival])
            fits = width > LETTER_WIDTH * len(text)
            chart.tiles.append(
                Tile(*corner, round(width - 1, 1), height - 1, *shade, text if fits else "", hover)
            )
    chart.series = [Series(f"{name} faster", colours[name]) for name in (label, *rivals)]
    chart.series.append(Series("tie or unclear", TIE_COLOUR))
    shown = (row for case in leads for row in case.timed.values())
    chart.note_precisions(row for row in shown if row.label in (label, *rivals))
    return chart

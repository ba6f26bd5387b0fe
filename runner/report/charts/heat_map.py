"""One implementation against the fastest of the others, over two swept keys."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from qrun.runner.analyse.analysis import MeasuredCase, grouped, varying_keys
from qrun.runner.analyse.keys import short_value
from qrun.runner.core.statistics import Estimate, geometric_mean_of, verdict_of
from qrun.runner.core.units import counted, format_ratio, plus_minus
from qrun.runner.report.charts.colours import Colours
from qrun.runner.report.charts.geometry import (
    GAP,
    PADDING,
    WIDEST_ROW_NAME,
    Chart,
    Label,
    Series,
    Tile,
)
from qrun.runner.report.charts.text import LINE_HEIGHT, widest_piece, width_of, wrapped
from qrun.runner.report.columns import KEY_COLUMNS
from qrun.runner.report.phrases import listing
from qrun.runner.report.tables import TimingTable

FEWEST_TILES, MOST_ROWS, MOST_COLUMNS = 6, 32, 32
DEEPEST_RATIO, LIGHTEST, DEEPEST = 8, 0.14, 0.6  # text stays legible on the deepest
LOWEST_ROW, MOST_NAME_LINES = 24, 4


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
    """A tile's colour and opacity. Without a winner, it has no colour."""
    colour = {"faster": if_faster, "slower": if_slower}.get(verdict_of(lead, margin), "")
    depth = min(abs(math.log(lead.value)) / math.log(DEEPEST_RATIO), 1)
    return colour, round(LIGHTEST + (DEEPEST - LIGHTEST) * depth**0.8, 2)


def _figure(lead: Estimate) -> str:
    """Near 1 it has a third digit, so that no win reads 1.0x."""
    return format_ratio(lead.value, 3 if 1 <= lead.value < 1.1 else 2)


def _lay_out(
    chart: Chart, down: Sequence[str], across: Sequence[str], widest_figure: float
) -> tuple[float, float]:
    """Names the rows and columns, and returns the size of a tile.

    Every tile has room for its figure, so a map of many columns is wider than other pictures.
    """
    row_names = [wrapped(value, WIDEST_ROW_NAME) for value in down]
    height = max(LOWEST_ROW, LINE_HEIGHT * max(map(len, row_names)) + 4)
    chart.top = chart.y_title.y + LINE_HEIGHT * (len(chart.y_title.lines) - 1) + GAP
    chart.bottom = chart.top + height * len(down)
    chart.name_rows([(chart.top + height * (n + 0.5), name) for n, name in enumerate(row_names)])
    width = max((chart.width - PADDING - chart.left) // len(across), math.ceil(widest_figure) + 4)
    names = [wrapped(value, width - 2) for value in across]
    is_upright = (
        max(map(widest_piece, across)) > width - 2 or max(map(len, names)) > MOST_NAME_LINES
    )
    if is_upright:
        names = [wrapped(value, WIDEST_ROW_NAME) for value in across]
        width = max(width, LINE_HEIGHT * max(map(len, names)) + 4)
        chart.below += max(width_of(line) for name in names for line in name) - LINE_HEIGHT + GAP
    else:
        chart.below += LINE_HEIGHT * (max(map(len, names)) - 1)
    for column, name in enumerate(names):
        x = chart.left + width * (column + 0.5)
        if is_upright:
            x += 4 - LINE_HEIGHT * (len(name) - 1) / 2
            chart.labels.append(Label(x, chart.bottom + GAP, name, "end", is_upright=True))
        else:
            chart.labels.append(Label(x, chart.bottom + LINE_HEIGHT, name, "middle"))
    chart.right = chart.left + width * len(across)
    chart.width = max(chart.width, chart.right + PADDING)
    return width, height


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
    chart = Chart(f"Speedup of {label} over {opponent}", "; ".join(notes), x_label, y_label)
    means = {
        (row, column): geometric_mean_of([leads[case].speedup for case in cases])
        for (row, column), cases in cells.items()
        if row in down and column in across
    }
    figures = {cell: _figure(lead) for cell, lead in means.items()}
    width, height = _lay_out(chart, down, across, max(map(width_of, figures.values()), default=0))
    for (row, column), lead in means.items():
        cases = cells[row, column]
        ((rival, _),) = Counter(leads[case].rival for case in cases).most_common(1)
        pooled = f", {counted(len(cases), 'case')}" if len(cases) > 1 else ""
        hover = (
            f"{row}, {column}: {format_ratio(lead.value)} {plus_minus(lead.spread)} over "
            f"{rival}{pooled}"
        )
        corner = chart.left + width * across.index(column), chart.top + height * down.index(row)
        shade = _shade(lead, cases[0].record.margin, colours[label], colours[rival])
        chart.tiles.append(
            Tile(*corner, width - 2, height - 2, *shade, figures[row, column], hover)
        )
    chart.series = [Series(f"{name} faster", colours[name]) for name in (label, *rivals)]
    chart.series.append(Series("tie or unclear", ""))
    shown = (row for case in leads for row in case.timed.values())
    chart.note_precisions(row for row in shown if row.label in (label, *rivals))
    return chart

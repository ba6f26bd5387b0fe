"""Each case's speedups over the baseline, with their intervals."""

from qrun.runner.analyse.analysis import grouped
from qrun.runner.analyse.rows import Row
from qrun.runner.core.units import format_ratio, plus_minus
from qrun.runner.report.charts.colours import Colours
from qrun.runner.report.charts.geometry import (
    GAP,
    PADDING,
    WIDEST_ROW_NAME,
    Chart,
    Dot,
    Series,
    centred_on,
)
from qrun.runner.report.charts.scales import LogScale, Tick
from qrun.runner.report.charts.text import LINE_HEIGHT, width_of, wrapped
from qrun.runner.report.phrases import joined
from qrun.runner.report.tables import TimingTable

MOST_LINES = 40


def speedup_chart(table: TimingTable, colours: Colours) -> Chart | None:
    """Each dot has a lane to itself, with its value at the end."""
    lines = [line for line in table.lines if any(cell.speedup for cell in line.cells)]
    if not 0 < len(lines) <= MOST_LINES:
        return None
    title, keys = f"Speedup over {table.baseline}", ", ".join(table.headings)
    chart = Chart(title, table.description, "times as fast", keys)
    chart.top = chart.bottom = LINE_HEIGHT * (len(chart.y_title.lines) + 1) + GAP
    lanes: dict[Row, tuple[float, str]] = {}  # each row's height, and its case's name
    names = []
    for line in lines:
        name = joined(" ", *line.keys)
        rows = [row for row in line.case.rows if row.speedup and row.verdict != "baseline"]
        text = wrapped(name, WIDEST_ROW_NAME)
        height = LINE_HEIGHT * max(len(rows), len(text)) + GAP
        middle = chart.bottom + height / 2
        names.append((middle, text))
        for lane, row in enumerate(rows):
            lanes[row] = middle + LINE_HEIGHT * (lane - (len(rows) - 1) / 2), name
        chart.level_rules.append(chart.bottom)
        chart.bottom += height
    chart.name_rows(names)
    speedups = {row: row.speedup for row in lanes if row.speedup}
    figures = {row: format_ratio(speedup.value) for row, speedup in speedups.items()}
    edge = chart.width - PADDING
    chart.right = round(edge - max(map(width_of, figures.values())) - GAP)
    chart.labels += (
        centred_on(edge, lanes[row][0], [text], "end") for row, text in figures.items()
    )
    x = chart.x_axis(LogScale, [1, *(s.value for s in speedups.values())], "{:g}x".format)
    chart.guides = [Tick(x(1), "baseline")]

    def dot(row: Row) -> Dot:
        (y, name), speedup = lanes[row], speedups[row]
        hover = f"{row.label}, {name}: {figures[row]} {plus_minus(speedup.spread)}, {row.verdict}"
        return Dot(x(speedup.value), y, hover, [(x(speedup.low), y), (x(speedup.high), y)])

    for label, group in grouped(speedups, lambda row: row.label).items():
        chart.series.append(Series(label, colours[label], list(map(dot, group))))
    chart.note_precisions(row for line in lines for row in line.case.rows if row.speedup)
    return chart

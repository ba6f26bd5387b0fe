"""Each case's speedups over the baseline, with their intervals."""

from qrun.runner.analyse.analysis import grouped
from qrun.runner.core.units import format_ratio, plus_minus
from qrun.runner.report.charts.geometry import (
    BOTTOM,
    LETTER_WIDTH,
    LINE_HEIGHT,
    TOP,
    Chart,
    Colours,
    Dot,
    LogScale,
    Series,
    Tick,
    shortened,
)
from qrun.runner.report.tables import TimingTable

MOST_LINES = 40


def speedup_chart(table: TimingTable, colours: Colours) -> Chart | None:
    lines = [line for line in table.lines if any(cell.speedup for cell in line.cells)]
    if not 0 < len(lines) <= MOST_LINES:
        return None
    names = [shortened(" ".join(line.keys)) for line in lines]
    left, height = 20 + LETTER_WIDTH * max(map(len, names)), TOP + BOTTOM + LINE_HEIGHT * len(lines)
    chart = Chart(
        f"Speedup over {table.baseline}", table.description, "times as fast", "", left, height
    )
    line_of = {
        row: number
        for number, line in enumerate(lines)
        for row in line.case.rows
        if row.speedup and row.verdict != "baseline"
    }
    speedups = {row: row.speedup for row in line_of if row.speedup}
    x = LogScale([1, *(speedup.value for speedup in speedups.values())], chart.left, chart.right)
    chart.x_ticks, chart.guides = x.ticks("{:g}x".format), [Tick(x(1), shortened(table.baseline))]
    chart.y_ticks = [Tick(TOP + LINE_HEIGHT * (n + 0.5), name) for n, name in enumerate(names)]
    for label, rows in grouped(speedups, lambda row: row.label).items():
        dots = []
        for row in rows:
            number, speedup = line_of[row], speedups[row]
            y = chart.y_ticks[number].at
            hover = (
                f"{label}, {names[number]}: {format_ratio(speedup.value)} "
                f"{plus_minus(speedup.spread)}, {row.verdict}"
            )
            dots.append(
                Dot(x(speedup.value), y, hover, [(x(speedup.low), y), (x(speedup.high), y)])
            )
        chart.series.append(Series(label, colours[label], dots))
    chart.note_precisions(row for line in lines for row in line.case.rows if row.speedup)
    return chart

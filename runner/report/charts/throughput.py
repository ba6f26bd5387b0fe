"""Throughput against size, with the cache boundaries and the limit."""

from collections.abc import Sequence

from qrun.runner.analyse.advice.phrases import scope
from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.analyse.bounds import floors_of, has_known_limit
from qrun.runner.analyse.rows import Row
from qrun.runner.core.units import format_count, format_rate
from qrun.runner.report.charts.geometry import Chart, Colours, Dot, LogScale, Scale, Series, Tick
from qrun.runner.report.tables import cell_of

FEWEST_SIZES, MOST_SIZES = 3, 120
MOST_OF_AN_OP = 4
MOSTLY_ARITHMETIC = 8  # FLOP per byte


def _limit(entry: Entry, in_flops: bool) -> float:
    """The lower of bandwidth and arithmetic, in the chart's unit."""
    case, row = entry.case, entry.rows[0]
    assert case.work is not None
    nanoseconds = max(floors_of(case, case.work, row.machine).values())
    return 1e9 * ((case.work.flops or 0) if in_flops else row.bytes_moved) / nanoseconds


def _chart(series: Sequence[Entry], analysis: Analysis, colours: Colours) -> Chart:
    series = series[:: -(-len(series) // MOST_SIZES)]
    first, last = (entry.case.work for entry in (series[0], series[-1]))
    assert first is not None and last is not None
    in_flops = (last.flops or 0) > MOSTLY_ARITHMETIC * last.working_set
    unit = "FLOP" if in_flops else "B"
    where, shapes = scope(series, analysis, ["shapes"]), series[0].values["shapes"]
    chart = Chart(
        "Throughput against size",
        f"{where}, from {shapes} up" if "/" in shapes else where,  # who broadcasts, and how
        "elements",
        f"G{unit}/s",
    )

    def rate(row: Row) -> float:
        return (row.flops_per_s if in_flops else row.bytes_per_s) or 1

    rows = [row for entry in series for row in entry.timed.values() if row.bytes_per_s]
    limited = [entry for entry in series if has_known_limit(entry.case, entry.rows[0].machine)]
    limits = [_limit(entry, in_flops) for entry in limited]
    is_narrow = last.elements < 2 * first.elements
    x = (Scale if is_narrow else LogScale)((e.elements for e in series), chart.left, chart.right)
    y = LogScale([*limits, *map(rate, rows)], chart.bottom, chart.top)
    chart.x_ticks, chart.y_ticks = (
        x.ticks("{:,.0f}".format if is_narrow else format_count),
        y.ticks(lambda value: f"{value / 1e9:g}"),
    )
    if limited:
        line = [(x(e.elements), y(limit)) for e, limit in zip(limited, limits, strict=True)]
        chart.dashed, chart.dashed_label = [line], "limit"
    edges = {
        level: size * last.elements / last.working_set
        for level, size in rows[0].machine.caches.items()
    }
    chart.guides = [Tick(x(edge), level) for level, edge in edges.items() if x.holds(edge)]

    def dot(row: Row) -> Dot:
        assert row.time is not None
        at, cell = x(row.elements), cell_of(row)
        hover = (
            f"{row.impl.label}, {row.case.keys['shapes']}: {cell.time} {cell.spread}, "
            f"{format_rate(rate(row), unit)}"
        )
        interval = [
            (at, y(rate(row) * end / row.time.value)) for end in (row.time.low, row.time.high)
        ]
        return Dot(at, y(rate(row)), hover, interval)

    by_label = grouped(rows, lambda row: row.impl.label)
    chart.series = [
        Series(label, colours[label], list(map(dot, own)), True) for label, own in by_label.items()
    ]
    chart.note_precisions(rows)
    return chart


def size_charts(analysis: Analysis, colours: Colours, most: int) -> tuple[list[Chart], set[Entry]]:
    """And the cases that they show. Where there are too many, each op comes before any repeats."""
    with_rates = (
        [entry for entry in series if any(row.bytes_per_s for row in entry.timed.values())]
        for series in analysis.size_series
    )
    sweeps = [series for series in with_rates if len(series) >= FEWEST_SIZES and series[0].elements]
    by_op = grouped(sweeps, lambda series: (series[0].case.benchmark, series[0].values["ops"]))
    turns = sorted(
        (
            (turn, series)
            for own in by_op.values()
            for turn, series in enumerate(own[:MOST_OF_AN_OP])
        ),
        key=lambda pair: pair[0],
    )
    chosen = sorted((series for _, series in turns[:most]), key=lambda series: series[0].number)
    return [_chart(series, analysis, colours) for series in chosen], {
        entry for series in chosen for entry in series
    }

"""Throughput against size, with the cache boundaries and the limit."""

import math
from collections.abc import Sequence
from itertools import zip_longest

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped
from qrun.runner.analyse.bounds import has_known_limit
from qrun.runner.analyse.rows import Row
from qrun.runner.core.units import format_count, format_rate
from qrun.runner.report.charts.geometry import Chart, Colours, Dot, LogScale, Scale, Series, Tick
from qrun.runner.report.scope import scope
from qrun.runner.report.tables import cell_of

FEWEST_SIZES, MOST_SIZES = 3, 120
MOST_OF_AN_OP = 4
MOSTLY_ARITHMETIC = 8  # FLOP per byte


def _limit(case: MeasuredCase, in_flops: bool) -> float:
    """The lower of bandwidth and arithmetic, in the chart's unit."""
    row = next(iter(case.timed.values()))
    workload = row.workload
    assert workload is not None
    amount = (workload.work.flops or 0) if in_flops else row.bytes_moved
    return 1e9 * amount / max(workload.least_times.values())


def _chart(series: Sequence[MeasuredCase], analysis: Analysis, colours: Colours) -> Chart:
    series = series[:: math.ceil(len(series) / MOST_SIZES)]
    first, last = (case.record.work for case in (series[0], series[-1]))
    assert first is not None and last is not None
    in_flops = (last.flops or 0) > MOSTLY_ARITHMETIC * last.working_set
    unit = "FLOP" if in_flops else "B"
    subtitle = scope(series, analysis, ["shapes"])
    if len(series[0].keys.shapes) > 1:  # to show which input is broadcast, and how
        subtitle += f", from {series[0].values['shapes']} up"
    chart = Chart("Throughput against size", subtitle, "elements", f"G{unit}/s")

    def rate(row: Row) -> float:
        return (row.flops_per_s if in_flops else row.bytes_per_s) or 1

    rows = [row for case in series for row in case.timed.values() if row.bytes_per_s]
    limited = [case for case in series if has_known_limit(case.keys, case.rows[0].machine)]
    limits = [_limit(case, in_flops) for case in limited]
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
            f"{row.label}, {row.case.keys['shapes']}: {cell.time} {cell.spread}, "
            f"{format_rate(rate(row), unit)}"
        )
        interval = [
            (at, y(rate(row) * end / row.time.value)) for end in (row.time.low, row.time.high)
        ]
        return Dot(at, y(rate(row)), hover, interval)

    by_label = grouped(rows, lambda row: row.label)
    chart.series = [
        Series(label, colours[label], list(map(dot, group)), True)
        for label, group in by_label.items()
    ]
    chart.note_precisions(rows)
    return chart


def size_charts(
    analysis: Analysis, colours: Colours, most: int
) -> tuple[list[Chart], set[MeasuredCase]]:
    """The charts, and the cases that they show. Every op gets one before any gets a second."""
    with_rates = (
        [case for case in series if any(row.bytes_per_s for row in case.timed.values())]
        for series in analysis.size_series
    )
    sweeps = [series for series in with_rates if len(series) >= FEWEST_SIZES and series[0].elements]
    by_op = grouped(sweeps, lambda series: (series[0].record.benchmark, series[0].keys.op))
    turns = zip_longest(*(of_op[:MOST_OF_AN_OP] for of_op in by_op.values()))
    chosen = [series for turn in turns for series in turn if series][:most]
    chosen.sort(key=lambda series: series[0].number)
    charts = [_chart(series, analysis, colours) for series in chosen]
    return charts, {case for series in chosen for case in series}

"""Time against size, and throughput against size with the cache boundaries and the limit."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped
from qrun.runner.analyse.gpu_bounds import GPU_L2
from qrun.runner.analyse.rows import Row
from qrun.runner.core.units import format_count, format_rate, format_time
from qrun.runner.report.charts.colours import Colours
from qrun.runner.report.charts.crowding import separate_dots
from qrun.runner.report.charts.geometry import Chart, Dot, Series
from qrun.runner.report.charts.scales import LogScale, Scale, Tick
from qrun.runner.report.scope import scope
from qrun.runner.report.tables import cell_of

FEWEST_FOR_THROUGHPUT, MOST_SIZES = 3, 120
MOST_OF_AN_OP = 4
MOSTLY_ARITHMETIC = 8  # FLOP per byte

type Sweep = Sequence[MeasuredCase]  # cases that differ in size alone, from the smallest up


def _chosen(sweeps: Iterable[Sweep], most: int) -> list[Sweep]:
    """Every op gets one before any gets a second."""
    by_op = grouped(
        (sweep for sweep in sweeps if sweep[0].elements),
        lambda sweep: (sweep[0].record.benchmark, sweep[0].keys.op),
    )
    turns = zip_longest(*(of_op[:MOST_OF_AN_OP] for of_op in by_op.values()))
    chosen = [sweep for turn in turns for sweep in turn if sweep][:most]
    return sorted(chosen, key=lambda sweep: sweep[0].number)


def time_sweeps(analysis: Analysis, most: int) -> list[Sweep]:
    return _chosen(analysis.size_series, most)


def throughput_sweeps(analysis: Analysis, most: int) -> list[Sweep]:
    with_rates = (
        [case for case in sweep if any(row.bytes_per_s for row in case.timed.values())]
        for sweep in analysis.size_series
    )
    return _chosen((sweep for sweep in with_rates if len(sweep) >= FEWEST_FOR_THROUGHPUT), most)


def _thinned(sweep: Sweep) -> Sweep:
    return sweep[:: math.ceil(len(sweep) / MOST_SIZES)]


def _subtitle(sweep: Sweep, analysis: Analysis) -> str:
    subtitle = scope(sweep, analysis, ["shapes"])
    if len(sweep[0].keys.shapes) > 1:  # to show which input is broadcast, and how
        subtitle += f", from {sweep[0].values['shapes']} up"
    return subtitle


def _size_axis(chart: Chart, sweep: Sweep) -> Scale:
    sizes = [case.elements for case in sweep]
    if sizes[-1] < 2 * sizes[0]:
        return chart.x_axis(Scale, sizes, "{:,.0f}".format)
    return chart.x_axis(LogScale, sizes, format_count)


def _time(row: Row) -> float:
    assert row.time is not None
    return row.time.value


def _draw_lines(
    chart: Chart,
    rows: Sequence[Row],
    x: Scale,
    height_of: Callable[[Row, float], float],
    suffix_of: Callable[[Row], str],
    colours: Colours,
) -> None:
    """`height_of` gives where a row would be if it took this time."""

    def dot(row: Row) -> Dot:
        assert row.time is not None
        at, cell = x(row.elements), cell_of(row)
        hover = f"{row.label}, {row.case.keys['shapes']}: {cell.time} {cell.spread}{suffix_of(row)}"
        interval = [(at, height_of(row, end)) for end in (row.time.low, row.time.high)]
        return Dot(at, height_of(row, row.time.value), hover, interval)

    for label, group in grouped(rows, lambda row: row.label).items():
        dots = list(map(dot, group))
        chart.series.append(Series(label, colours[label], dots, [(d.x, d.y) for d in dots]))
    separate_dots(chart, may_merge=True)
    chart.note_precisions(rows)


def _round_time(nanoseconds: float) -> str:
    return format_time(nanoseconds, 2).replace(".0 ", " ")


def time_chart(sweep: Sweep, analysis: Analysis, colours: Colours) -> Chart:
    sweep = _thinned(sweep)
    subtitle = _subtitle(sweep, analysis)
    chart = Chart("Time against size", subtitle, "elements", "time of a call; lower is faster")
    rows = [row for case in sweep for row in case.timed.values()]
    y = chart.y_axis(LogScale, map(_time, rows), _round_time)
    x = _size_axis(chart, sweep)
    _draw_lines(chart, rows, x, lambda _, time: y(time), lambda _: "", colours)
    return chart


def _limit(case: MeasuredCase, in_flops: bool) -> float:
    """The lower of bandwidth and arithmetic, in the chart's unit."""
    row = next(iter(case.timed.values()))
    workload = row.workload
    assert workload is not None
    amount = (workload.work.flops or 0) if in_flops else row.bytes_moved
    return 1e9 * amount / max(workload.least_times.values())


def throughput_chart(sweep: Sweep, analysis: Analysis, colours: Colours) -> Chart:
    sweep = _thinned(sweep)
    last = sweep[-1].record.work
    assert last is not None
    in_flops = (last.flops or 0) > MOSTLY_ARITHMETIC * last.working_set
    unit = "FLOP" if in_flops else "B"
    chart = Chart("Throughput against size", _subtitle(sweep, analysis), "elements", f"G{unit}/s")

    def rate(row: Row) -> float:
        return (row.flops_per_s if in_flops else row.bytes_per_s) or 1

    rows = [row for case in sweep for row in case.timed.values() if row.bytes_per_s]
    limits = {
        case.elements: _limit(case, in_flops)
        for case in sweep
        if (workload := next(iter(case.timed.values())).workload) and workload.has_known_limit
    }
    y = chart.y_axis(LogScale, [*limits.values(), *map(rate, rows)], lambda v: f"{v / 1e9:g}")
    x = _size_axis(chart, sweep)
    if limits:
        line = [(x(size), y(limit)) for size, limit in limits.items()]
        chart.dashed, chart.dashed_label = [line], "limit"
    machine, caches = rows[0].machine, rows[0].machine.caches
    if rows[0].keys.is_on_gpu:
        caches = {GPU_L2: machine.gpu.l2_bytes} if machine.gpu else {}
    edges = {level: size * last.elements / last.working_set for level, size in caches.items()}
    chart.guides = [Tick(x(edge), level) for level, edge in edges.items() if x.holds(edge)]
    _draw_lines(
        chart,
        rows,
        x,
        lambda row, time: y(rate(row) * _time(row) / max(time, 1e-9)),
        lambda row: f", {format_rate(rate(row), unit)}",
        colours,
    )
    return chart

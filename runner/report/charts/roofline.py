"""Arithmetic rate against arithmetic per byte, under the machine's roofs."""

from collections.abc import Sequence

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped
from qrun.runner.analyse.bounds import OVERHEAD, RAM, peak_flops
from qrun.runner.analyse.rows import Row
from qrun.runner.core.units import counted, format_rate
from qrun.runner.report.charts.colours import Colours
from qrun.runner.report.charts.crowding import separate_dots
from qrun.runner.report.charts.geometry import GAP, Chart, Dot, Label, Series
from qrun.runner.report.charts.scales import LogScale
from qrun.runner.report.charts.text import width_of

FEWEST_INTENSITIES, MOST_CASES = 3, 80


def _flops(row: Row) -> int:
    return row.case.work.flops or 0 if row.case.work else 0


def _intensity(row: Row) -> float:
    return _flops(row) / row.bytes_moved


def _is_drawable(case: MeasuredCase) -> bool:
    is_counted = bool(_flops(case.rows[0]) and case.rows[0].bytes_moved)
    is_bound = any(row.bound and row.bound.name != OVERHEAD for row in case.timed.values())
    has_peak = case.keys.dtypes in (("float32",), ("float64",))
    has_roofs = not (case.keys.has_cold_cache or case.keys.is_on_gpu)
    return is_counted and is_bound and has_peak and has_roofs


def _roofs(cases: Sequence[MeasuredCase]) -> dict[str, float]:
    """For each level of memory that the cases reach, the highest bandwidth that any could have."""
    roofs: dict[str, float] = {}
    for case in cases:
        if workload := next(iter(case.timed.values())).workload:
            rate = workload.bandwidth(workload.pattern)
            roofs[workload.level] = max(roofs.get(workload.level, 0), rate)
    return roofs


def roofline(analysis: Analysis, colours: Colours) -> Chart | None:
    """For the most common dtype, thread count and machine, since each has roofs of its own."""
    groups = grouped(
        filter(_is_drawable, analysis.timed),
        lambda case: (case.keys.dtypes, case.record.threads, case.machine),
    )
    cases = max(groups.values(), key=len, default=[])
    rows = [
        row
        for case in cases[:: len(cases) // MOST_CASES + 1]
        for row in case.timed.values()
        if row.flops_per_s
    ]
    if len(set(map(_intensity, rows))) < FEWEST_INTENSITIES:
        return None
    machine, first = rows[0].machine, cases[0]
    threads, (dtype,) = first.record.threads, first.keys.dtypes
    peak, roofs = peak_flops(machine, 8 if dtype == "float64" else 4, threads), _roofs(cases)
    subtitle = f"{dtype}, {counted(threads, 'thread')}"
    if first.machine:
        subtitle += f", machine {first.machine}"
    chart = Chart(
        "Roofline",
        subtitle,
        "FLOP per byte",
        "GFLOP/s",
        dashed_label="bandwidth and peak arithmetic",
    )
    rates = [1.2 * peak, *(row.flops_per_s or 1 for row in rows)]
    y = chart.y_axis(LogScale, rates, lambda rate: f"{rate / 1e9:g}")
    intensities = [*map(_intensity, rows), 2 * peak / max(roofs.values())]
    x = chart.x_axis(LogScale, intensities, "{:g}".format)
    names: list[Label] = []
    for level in (level for level in (*machine.caches, RAM) if level in roofs):
        rate = roofs[level]
        start, end = max(x.ends[0], y.ends[0] / rate), min(peak / rate, x.ends[1])
        chart.dashed.append([(x(at), y(at * rate)) for at in (start, end)])
        name = Label(x(end), y(end * rate) - 5, [level], "end")
        if names and abs(name.x - names[-1].x) < width_of(level) + GAP:  # too near for two labels
            name = name._replace(lines=[f"{names.pop().lines[0]}, {level}"])
        names.append(name)
    chart.labels += names
    chart.dashed.append([(x(peak / max(roofs.values())), y(peak)), (chart.right, y(peak))])

    def dot(row: Row) -> Dot:
        rate = row.flops_per_s or 1
        return Dot(
            x(_intensity(row)),
            y(rate),
            f"{row.label}, {row.case.id}: {format_rate(rate, 'FLOP')}",
        )

    by_label = grouped(rows, lambda row: row.label)
    chart.series = [
        Series(label, colours[label], list(map(dot, group))) for label, group in by_label.items()
    ]
    separate_dots(chart, may_merge=True)
    chart.note_precisions(rows)
    return chart

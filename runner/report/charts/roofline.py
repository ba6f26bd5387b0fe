"""Arithmetic rate against arithmetic per byte, under the machine's roofs."""

from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.analyse.bounds import OVERHEAD, RAM, bandwidth, level_of, pattern_of, peak_flops
from qrun.runner.analyse.rows import Row
from qrun.runner.core.units import counted, format_rate
from qrun.runner.report.charts.geometry import Chart, Colours, Dot, Label, LogScale, Series

FEWEST_INTENSITIES, MOST_CASES = 3, 80
NEAR = 24  # pixels, within which two roofs share a label


def _flops(row: Row) -> int:
    return row.case.work.flops or 0 if row.case.work else 0


def _intensity(row: Row) -> float:
    return _flops(row) / row.bytes_moved


def _is_drawable(entry: Entry) -> bool:
    row = entry.rows[0]
    is_bound = any(own.bound and own.bound.name != OVERHEAD for own in entry.timed.values())
    is_counted = bool(_flops(row) and row.bytes_moved and is_bound)
    return (
        is_counted
        and entry.values["dtypes"] in ("float32", "float64")
        and entry.values["cache"] == "warm"
    )


def roofline(analysis: Analysis, colours: Colours) -> Chart | None:
    """For the most common dtype, thread count and machine, since each has roofs of its own."""
    groups = grouped(
        filter(_is_drawable, analysis.timed),
        lambda e: (e.values["dtypes"], e.case.threads, e.machine),
    )
    entries = max(groups.values(), key=len, default=[])
    rows = [
        row
        for entry in entries[:: len(entries) // MOST_CASES + 1]
        for row in entry.timed.values()
        if row.flops_per_s
    ]
    if len(set(map(_intensity, rows))) < FEWEST_INTENSITIES:
        return None
    machine, first = rows[0].machine, entries[0]
    threads, dtype = first.case.threads, first.values["dtypes"]
    peak, roofs = peak_flops(machine, 8 if dtype == "float64" else 4, threads), dict[str, float]()
    for case, work in ((entry.case, entry.case.work) for entry in entries if entry.case.work):
        level = level_of(work.working_set, machine, threads)
        roofs[level] = max(
            roofs.get(level, 0),
            bandwidth(machine, work.working_set, pattern_of(case, work), threads),
        )
    subtitle = f"{dtype}, {counted(threads, 'thread')}" + f", machine {first.machine}" * bool(
        first.machine
    )
    chart = Chart(
        "Roofline",
        subtitle,
        "FLOP per byte",
        "GFLOP/s",
        dashed_label="bandwidth and peak arithmetic",
    )
    x = LogScale([*map(_intensity, rows), 2 * peak / max(roofs.values())], chart.left, chart.right)
    y = LogScale([1.2 * peak, *(row.flops_per_s or 1 for row in rows)], chart.bottom, chart.top)
    chart.x_ticks, chart.y_ticks = x.ticks(), y.ticks(lambda rate: f"{rate / 1e9:g}")
    for level in (level for level in (*machine.caches, RAM) if level in roofs):
        rate = roofs[level]
        start, end = max(x.ends[0], y.ends[0] / rate), min(peak / rate, x.ends[1])
        chart.dashed.append([(x(at), y(at * rate)) for at in (start, end)])
        label = Label(x(end), y(end * rate) - 5, level, "end")
        if chart.labels and abs(label.x - chart.labels[-1].x) < NEAR:
            label = label._replace(text=f"{chart.labels.pop().text}, {level}")
        chart.labels.append(label)
    chart.dashed.append([(x(peak / max(roofs.values())), y(peak)), (chart.right, y(peak))])

    def dot(row: Row) -> Dot:
        rate = row.flops_per_s or 1
        return Dot(
            x(_intensity(row)),
            y(rate),
            f"{row.impl.label}, {row.case.id}: {format_rate(rate, 'FLOP')}",
        )

    by_label = grouped(rows, lambda row: row.impl.label)
    chart.series = [
        Series(label, colours[label], list(map(dot, own))) for label, own in by_label.items()
    ]
    chart.note_precisions(rows)
    return chart

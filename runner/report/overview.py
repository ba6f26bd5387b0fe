"""A few lines that sum up a run, for the top of its report, an index or a README."""

from collections.abc import Sequence

from qrun.runner.analyse.analysis import grouped
from qrun.runner.report.tables import Grid, Table
from qrun.runner.statistics import geometric_mean_of
from qrun.runner.units import format_ratio


def overview_of(tables: Sequence[Table]) -> Grid:
    rows = []
    for table in tables:
        compared = (
            row
            for line in table.lines
            for row in line.entry.timed.values()
            if row.verdict != "baseline"
        )
        for label, own in grouped(compared, lambda row: row.impl.label).items():
            if speedups := [row.speedup for row in own if row.speedup]:
                verdicts = [row.verdict for row in own]
                ratios = (
                    format_ratio(pick(speedups).value) for pick in (geometric_mean_of, min, max)
                )
                counts = (
                    str(verdicts.count(kind)) for kind in ("faster", "tie", "slower", "unclear")
                )
                rows.append([table.title, label, table.baseline, *ratios, *counts])
    headings = [
        "benchmark",
        "implementation",
        "over",
        "mean speedup",
        "worst",
        "best",
        "faster",
        "tie",
        "slower",
        "unclear",
    ]
    return Grid(headings, rows)

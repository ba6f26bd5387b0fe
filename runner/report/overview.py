"""A few lines that sum up a run, for the top of its report, an index or a README."""

from collections.abc import Sequence

from qrun.runner.analyse.analysis import grouped
from qrun.runner.report.tables import Grid, Table
from qrun.runner.results.records import FAILED
from qrun.runner.statistics import geometric_mean_of
from qrun.runner.units import format_ratio


def overview_of(tables: Sequence[Table]) -> Grid:
    rows = []
    for table in tables:
        compared = (
            row
            for line in table.lines
            for row in line.entry.rows
            if row.verdict != "baseline" and not row.impl.later
        )
        for label, own in grouped(compared, lambda row: row.impl.label).items():
            speedups = [row.speedup for row in own if row.speedup]
            if (failed := sum(row.impl.status in FAILED for row in own)) or speedups:
                verdicts = [row.verdict for row in own]
                ratios = (
                    format_ratio(pick(speedups).value) if speedups else ""
                    for pick in (geometric_mean_of, min, max)
                )
                counts = (
                    str(verdicts.count(kind)) for kind in ("faster", "tie", "slower", "unclear")
                )
                rows.append(
                    [table.title, label, table.baseline, *ratios, *counts, str(failed or "")]
                )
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
        "wrong or failed",
    ]
    return Grid(headings, rows).without_empty_columns()

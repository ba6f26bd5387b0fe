"""A few lines that sum up a run, for the top of its report, an index or a README."""

from collections.abc import Sequence

from qrun.runner.analyse.analysis import grouped
from qrun.runner.analyse.rows import Row
from qrun.runner.core.records import FAILED
from qrun.runner.core.statistics import geometric_mean_of
from qrun.runner.core.units import counted, format_ratio
from qrun.runner.report.caveats import cores_text, precision_text
from qrun.runner.report.tables import TextTable, TimingTable

VERDICTS = ("faster", "tie", "slower", "unclear")
HEADINGS = (
    "benchmark",
    "implementation",
    "over",
    "mean speedup",
    "worst",
    "best",
    *VERDICTS,
    "wrong or failed",
    "skipped",
    "note",
)


def _note(impl_rows: Sequence[Row], baselines: Sequence[Row]) -> str:
    """The caveats that bear on these rows' speedups."""
    notes = []
    for rows, subject in ((impl_rows, ""), (baselines, "the baseline: ")):
        if precision := precision_text(rows):
            notes.append(subject + precision)
        if unranked := [row for row in rows if row.impl.excess_cores]:
            count = counted(len(unranked), "case")
            notes.append(f"{subject}not ranked in {count}, {cores_text(unranked)}")
    if overflowing := sum(bool(row.overflow) for row in impl_rows):
        notes.append(f"overflow in {counted(overflowing, 'case')}")
    return "; ".join(notes)


def _figures(impl_rows: Sequence[Row], baselines: Sequence[Row]) -> list[str]:
    speedups = [row.speedup for row in impl_rows if row.speedup and row.verdict != "baseline"]
    verdicts: list[str | None] = [row.verdict for row in impl_rows]
    ratios = (
        format_ratio(pick(speedups).value) if speedups else ""
        for pick in (geometric_mean_of, min, max)
    )
    counts = (str(verdicts.count(kind)) if speedups else "" for kind in VERDICTS)
    failed = sum(row.impl.status in FAILED for row in impl_rows)
    skipped = sum(row.impl.status == "skipped" for row in impl_rows)
    return [*ratios, *counts, str(failed or ""), str(skipped or ""), _note(impl_rows, baselines)]


def overview_of(tables: Sequence[TimingTable]) -> TextTable:
    """A line for each implementation that has a speedup, or a reason for having none."""
    lines = []
    for table in tables:
        rows = (row for line in table.lines for row in line.case.rows if not row.impl.compared_with)
        by_label = grouped(rows, lambda row: row.label)
        for label, impl_rows in by_label.items():
            over = "" if label == table.baseline else table.baseline
            if any(figures := _figures(impl_rows, by_label.get(over, []))):
                lines.append([table.title, label, over, *figures])
    return TextTable(HEADINGS, lines, keys=2).without_empty_columns()

"""What a reader must know before any result: the rows that were not run, or are not ranked."""

from collections.abc import Sequence

from qrun.runner.analyse.advice.phrases import listing
from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.caveats import cores_text
from qrun.runner.core.units import counted

MOST_REASONS = 3


def skip_lines(skipped: Sequence[tuple[str, str]]) -> list[str]:
    """A line for each reason, the commonest first, from each skipped row's label and reason."""
    groups = sorted(grouped(skipped, lambda pair: pair[1]).values(), key=len, reverse=True)
    return [
        f"Skipped {counted(len(group), 'row')} of {listing(label for label, _ in group)}: "
        f"{group[0][1].rstrip('.')}."
        for group in groups
    ]


def skip_notice(analysis: Analysis) -> str:
    impls = (row.impl for row in analysis.rows)
    lines = skip_lines([(impl.label, impl.reason) for impl in impls if impl.status == "skipped"])
    if rest := lines[MOST_REASONS:]:
        more = counted(len(rest), "more reason")
        lines[MOST_REASONS:] = [f"The report lists {more} under Skipped."]
    return " ".join(lines)


def thread_notice(analysis: Analysis) -> str:
    rows = [row for row in analysis.rows if row.impl.excess_cores and row.time]
    if not rows:
        return ""
    by_label = grouped(rows, lambda row: row.impl.label)
    who = listing(f"{label} {cores_text(own)}" for label, own in by_label.items())
    is_baseline = any(row.impl.label == row.case.baseline for row in rows)
    return (
        f"Not ranked, in {counted(len(rows), 'row')}: {who}. "
        + "Where that is the baseline, no row has a speedup. " * is_baseline
        + "To get a ratio, make the code keep to the case's thread count, or raise the suite's "
        "threads so that every implementation may use as many cores."
    )

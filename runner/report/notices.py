"""What a reader must know before any result: the rows that were not run, or are not ranked."""

from collections import defaultdict
from collections.abc import Sequence

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.core.units import counted
from qrun.runner.report.caveats import cores_text
from qrun.runner.report.phrases import listing

MOST_REASONS = 3


def _skip_line(labels: Sequence[str], reason: str) -> str:
    return f"Skipped {counted(len(labels), 'row')} of {listing(labels)}: {reason.rstrip('.')}."


def skip_lines(skipped: Sequence[tuple[str, str]]) -> list[str]:
    """A line for each reason, the commonest first, from each skipped row's label and reason."""
    labels_by_reason = defaultdict(list)
    for label, reason in skipped:
        labels_by_reason[reason].append(label)
    commonest_first = sorted(labels_by_reason, key=lambda reason: -len(labels_by_reason[reason]))
    return [_skip_line(labels_by_reason[reason], reason) for reason in commonest_first]


def skip_notice(analysis: Analysis) -> str:
    lines = skip_lines([(row.label, row.impl.reason) for row in analysis.skipped_rows])
    if rest := lines[MOST_REASONS:]:
        more = counted(len(rest), "more reason")
        lines[MOST_REASONS:] = [f"The report lists {more} under Skipped."]
    return " ".join(lines)


def thread_notice(analysis: Analysis) -> str:
    rows = [row for row in analysis.rows if row.impl.excess_cores and row.time]
    if not rows:
        return ""
    by_label = grouped(rows, lambda row: row.label)
    who = listing(f"{label} {cores_text(group)}" for label, group in by_label.items())
    sentences = [f"Not ranked, in {counted(len(rows), 'row')}: {who}."]
    if any(row.label == row.case.baseline for row in rows):
        sentences.append("Where that is the baseline, no row has a speedup.")
    sentences.append(
        "To get a ratio, make the code keep to the case's thread count, or raise the suite's "
        "threads so that every implementation may use as many cores."
    )
    return " ".join(sentences)

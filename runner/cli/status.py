"""Exit statuses."""

from collections.abc import Sequence

from qrun.runner.core.errors import QrunError
lazy from qrun.runner.report.render import Report

FAILED, BAD_CALL, REGRESSED, INTERRUPTED = 1, 2, 3, 130


def exit_status(reports: Sequence[Report]) -> int:
    if refusals := [report.refusal for report in reports if report.refusal]:
        raise QrunError("\n".join(refusals))
    if any(impl.ours for report in reports for _, impl in report.results.failures()):
        return FAILED
    has_regressed = any(
        report.misses or (report.changes and report.changes.comparison.regressions)
        for report in reports
    )
    return REGRESSED if has_regressed else 0

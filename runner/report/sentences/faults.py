"""Wrong and failed results, and unmet expectations."""

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.faults import FailedRows, FurtherFailures, UnmetExpectations
from qrun.runner.core.units import counted
from qrun.runner.report.misses import WordedMiss
from qrun.runner.report.phrases import listing
from qrun.runner.report.prose import Name
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Words, sentence_for

VERBS = {"wrong": "is wrong", "error": "failed", "timeout": "timed out"}


@sentence_for(FailedRows)
def failure(finding: FailedRows, analysis: Analysis) -> Words:
    first = finding.rows[0].impl
    text = f"{VERBS[first.status]} and is not ranked"
    if any(row.impl.reason != first.reason for row in finding.rows):
        text += ", for example"
    reason = first.reason.rstrip(".")
    return Words(scope(finding.cases, analysis), t"{Name(first.label)} {text}: {reason}")


@sentence_for(FurtherFailures)
def further_failures(finding: FurtherFailures, analysis: Analysis) -> Words:
    labels = (f"{row.label} in {row.keys.op_name}" for row in finding.rows)
    return Words("", f"also wrong or failed: {listing(labels)}")


@sentence_for(UnmetExpectations)
def unmet_expectations(finding: UnmetExpectations, analysis: Analysis) -> Words:
    first, *others = finding.misses
    text = f"an expectation is not met. {WordedMiss(first).text}"
    if others:
        text += f"; {counted(len(others), 'other expectation')} missed too"
    return Words("", text)

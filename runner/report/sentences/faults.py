"""Wrong and failed results, and unmet expectations."""

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.expectations import MeanSpeedupMiss, SpeedupMiss
from qrun.runner.analyse.findings.faults import FailedRows, FurtherFailures, UnmetExpectations
from qrun.runner.core.units import counted
from qrun.runner.report.misses import WordedMiss
from qrun.runner.report.phrases import (
    listed,
    listing,
)
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Sentence, sentence_for

VERBS = {"wrong": "is wrong", "error": "failed", "timeout": "timed out"}


@sentence_for(FailedRows)
def failure(finding: FailedRows, analysis: Analysis) -> Sentence:
    first = finding.rows[0].impl
    text = f"{first.label} {VERBS[first.status]} and is not ranked"
    if any(row.impl.reason != first.reason for row in finding.rows):
        text += ", for example"
    text += f": {first.reason.rstrip('.')}"
    return Sentence(scope(finding.cases, analysis), text, [first.label])


@sentence_for(FurtherFailures)
def further_failures(finding: FurtherFailures, analysis: Analysis) -> Sentence:
    labels = {f"{row.label} in {row.keys.op_name}": row.label for row in finding.rows}
    text = f"Also wrong or failed: {listing(labels)}"
    return Sentence("", text, [labels[name] for name in listed(labels)])


@sentence_for(UnmetExpectations)
def unmet_expectations(finding: UnmetExpectations, analysis: Analysis) -> Sentence:
    first, *others = finding.misses
    worded = WordedMiss(first)
    text, labels = worded.text, [worded.label]
    if isinstance(first, SpeedupMiss | MeanSpeedupMiss) and first.speedup.unranked:
        labels.append(first.speedup.unranked.label)
    if others:
        text += f"; {counted(len(others), 'other expectation')} missed too"
    return Sentence("", text, labels)

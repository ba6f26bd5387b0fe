"""From what size threads pay."""

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.threads import ThreadsPay
from qrun.runner.core.units import format_count
from qrun.runner.report.phrases import (
    listed,
    ratios,
    ratios_by_label,
)
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Sentence, sentence_for


@sentence_for(ThreadsPay)
def threads_pay(finding: ThreadsPay, analysis: Analysis) -> Sentence:
    labels, when_small = listed(finding.gains), "show no clear gain"
    if loss := finding.worst_loss:
        labels.append(loss.label)
        when_small = f"make {loss.label} up to {ratios([loss.factor])} slower"
    text = (
        f"{finding.threads} threads pay from {format_count(finding.from_elements)} elements up, "
        f"where they make {ratios_by_label(finding.gains)} faster than {finding.usual_threads}; "
        f"up to {format_count(finding.up_to_elements)} they {when_small}"
    )
    return Sentence(scope(finding.cases, analysis, ["shapes", "threads"]), text, labels)

"""What an implementation spends besides the time of its calls: compiling, and memory."""

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.resources import CompilePayback, NeedlessAllocation
from qrun.runner.core.units import counted, format_bytes, format_count, format_duration
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Sentence, sentence_for


@sentence_for(CompilePayback)
def compile_payback(finding: CompilePayback, analysis: Analysis) -> Sentence:
    text = (
        f"{finding.label} takes {format_duration(finding.compile_s)} to compile, and saves that "
        f"over {finding.baseline} after {counted(finding.calls, 'call')} of "
        f"{format_count(finding.elements)} elements"
    )
    where = scope(finding.cases, analysis, ["shapes"])
    return Sentence(where, text, [finding.label, finding.baseline])


@sentence_for(NeedlessAllocation)
def needless_allocation(finding: NeedlessAllocation, analysis: Analysis) -> Sentence:
    text = (
        f"{finding.label} allocates up to {format_bytes(finding.most_bytes)} a call, which another "
        "implementation does without"
    )
    return Sentence(scope(finding.cases, analysis), text, [finding.label])

"""Where the user's code has the most room, and what is too fast to be true."""

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.bounds import ARITHMETIC
from qrun.runner.analyse.findings.limits import AboveLimit, FurthestFromLimit
from qrun.runner.core.statistics import Estimate
from qrun.runner.report.caveats import limit_name
from qrun.runner.report.links import name_of
from qrun.runner.report.phrases import listing, times
from qrun.runner.report.prose import Name, Prose
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Words, sentence_for


@sentence_for(AboveLimit)
def above_limit(finding: AboveLimit, analysis: Analysis) -> Words:
    name = name_of(finding.cases[0].timed[finding.label])
    factor = times([Estimate(bound.share, 0) for bound in finding.exceeded]).figure
    limits = listing(sorted(set(map(limit_name, finding.exceeded))), conjunction="or")
    needs = f"the work that qrun counts would take {factor} the measured {limits}"
    where = scope(finding.cases, analysis)
    symptom = t"{name} is above this machine's limit: {needs}"
    if finding.skips_work:
        cause = "code that exits early or returns a view does less, so no throughput is shown"
        remedy: Prose = "check that the data is typical of yours"
        work = finding.cases[0].record.work
        if finding.cases[0].users_op and work and work.flops is not None:
            remedy = t"{remedy}, and that {Name('flops')} and {Name('bytes')} are right"
        return Words(where, symptom, cause, remedy)
    remedy = t"run {Name('qrun machine --refresh')} on a quiet machine"
    return Words(where, symptom, "the limit may have been measured too low", remedy)


@sentence_for(FurthestFromLimit)
def furthest_from_limit(finding: FurthestFromLimit, analysis: Analysis) -> Words:
    name, (figure, interval) = name_of(finding.cases[0].timed[finding.label]), times([finding.room])
    keys, evidence = finding.cases[0].keys, finding.cases[0].timed[finding.label].impl.evidence
    if keys.is_on_gpu and not keys.has_native_calls:
        remedy: Prose = t"time it with {Name('calls: native')}, to tell its kernels from launching"
    elif keys.is_on_gpu:
        remedy = "do its work in one kernel, with enough blocks to fill the card"
    elif not (evidence and evidence.compiled):  # its loops are a library's
        remedy = "try a compiled version that does all of its steps in one loop"
    elif finding.bound.name == ARITHMETIC:
        remedy = "make its inner loop use vector instructions, on several independent values"
    else:
        remedy = "make one pass over the data, in the order of memory"
    return Words(
        scope(finding.cases, analysis),
        symptom=t"{name} is {figure} short of {limit_name(finding.bound)}{interval}",
        remedy=remedy,
    )

"""Where tuning can gain little, where it has the most room, and what is too fast to be true."""

from collections.abc import Iterable

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.bounds import Bound
from qrun.runner.analyse.findings.limits import AboveLimit, AtLimit, FurthestFromLimit
from qrun.runner.core.units import (
    format_ratio,
    plus_minus,
)
from qrun.runner.report.caveats import limit_name
from qrun.runner.report.phrases import listed, listing, ratios, with_verb
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Sentence, sentence_for


def _limits(bounds: Iterable[Bound]) -> str:
    return listing(sorted({limit_name(bound) for bound in bounds}), conjunction="or")


@sentence_for(AboveLimit)
def above_limit(finding: AboveLimit, analysis: Analysis) -> Sentence:
    factor = format_ratio(max(bound.share for bound in finding.exceeded), 2)
    if len(finding.exceeded) > 1:
        factor = f"up to {factor}"
    text = (
        f"{with_verb(finding.labels, 'is', 'are')} above this machine's limit: the work that qrun "
        f"counts would take {factor} the measured {_limits(finding.exceeded)}. "
    )
    if finding.skips_work:
        text += (
            "Code that exits early or returns a view does less than that work, so no throughput "
            "is shown. Check that the data is typical of yours"
        )
    else:
        text += "The limit may be too low: run qrun machine --refresh on a quiet machine"
    return Sentence(scope(finding.cases, analysis), text, listed(finding.labels))


@sentence_for(AtLimit)
def at_limit(finding: AtLimit, analysis: Analysis) -> Sentence:
    reached = f"{finding.share:.0%} ({plus_minus(finding.spread)}) of {_limits(finding.bounds)}"
    text = f"{finding.label} is at this machine's limit, {reached}, so tuning can gain little"
    return Sentence(scope(finding.cases, analysis), text, [finding.label])


@sentence_for(FurthestFromLimit)
def furthest_from_limit(finding: FurthestFromLimit, analysis: Analysis) -> Sentence:
    text = (
        f"{finding.label} is furthest from its limit here, {ratios([finding.room])} short of "
        f"{limit_name(finding.bound)}"
    )
    return Sentence(scope(finding.cases, analysis), text, [finding.label])

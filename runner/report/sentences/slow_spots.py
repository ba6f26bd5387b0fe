"""Slowdowns that are confined to one combination of values, or to one size."""

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.slow_spots import COMBINED_KEYS, SlowCombination, SlowSizes
from qrun.runner.report.phrases import key_value, listing, ratios
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Sentence, sentence_for


@sentence_for(SlowCombination)
def slow_combination(finding: SlowCombination, analysis: Analysis) -> Sentence:
    values = " with ".join(key_value(key, value) for key, value in finding.combination)
    text = f"only {values} slows {finding.label}, to {ratios(finding.factors)} its usual time"
    return Sentence(scope(finding.cases, analysis, COMBINED_KEYS), text, [finding.label])


@sentence_for(SlowSizes)
def slow_sizes(finding: SlowSizes, analysis: Analysis) -> Sentence:
    shapes = listing(case.values["shapes"] for case in finding.cases)
    text = (
        f"at {shapes}, {finding.label} takes {ratios(finding.factors)} as long per element as at "
        "the sizes on either side"
    )
    return Sentence(scope(finding.cases, analysis, ["shapes"]), text, [finding.label])

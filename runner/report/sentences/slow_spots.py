"""Slowdowns that are confined to one combination of values, or to one size."""

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.slow_spots import COMBINED_KEYS, SlowCombination, SlowSizes
from qrun.runner.report.links import name_of
from qrun.runner.report.phrases import listing, settings, times
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Words, sentence_for

CACHE_SET_LENGTH = 256  # rows whose length is a multiple of this fall in few of a cache's sets


@sentence_for(SlowCombination)
def slow_combination(finding: SlowCombination, analysis: Analysis) -> Words:
    name = name_of(row := finding.cases[0].timed[finding.label])
    values = " and ".join(settings(key, [value]) for key, value in finding.combination)
    figure, interval = times(finding.factors)
    return Words(
        scope(finding.cases, analysis, COMBINED_KEYS),
        symptom=t"with both {values}, {name} is {figure} slower than usual{interval}",
        cause="neither slows it as much alone",
        remedy="change one of the two"
        + (", or give that combination a loop of its own" if row.is_editable else ""),
    )


@sentence_for(SlowSizes)
def slow_sizes(finding: SlowSizes, analysis: Analysis) -> Words:
    name = name_of(finding.cases[0].timed[finding.label])
    shapes = listing(case.values["shapes"] for case in finding.cases)
    figure, interval = times(finding.factors)
    cause = ""
    if all(case.elements % CACHE_SET_LENGTH == 0 for case in finding.cases):
        cause = "most likely its rows or arrays then compete for the same cache sets"
    return Words(
        scope(finding.cases, analysis, ["shapes"]),
        t"at {shapes}, {name} is {figure} slower per value than at the sizes nearby{interval}",
        cause,
        remedy="pad the arrays to a slightly larger size",
    )

"""Values of a sweep key that slow an implementation."""

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.costs import USUAL_VALUES, KeyCost
from qrun.runner.report.links import name_of
from qrun.runner.report.phrases import settings, times
from qrun.runner.report.prose import Prose
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Words, sentence_for


def slowdown_words(finding: KeyCost) -> Prose:
    key, first = finding.key, finding.slowdowns[0]
    slow = settings(key, dict.fromkeys(each.slow.values[key] for each in finding.slowdowns))
    fast, name = settings(key, [first.fast.values[key]]), name_of(first.slow.timed[first.label])
    figure, interval = times([each.factor for each in finding.slowdowns])
    return t"{name} is {figure} slower with {slow} than with {fast}{interval}"


def _cause_and_remedy(finding: KeyCost) -> tuple[str, str]:
    """The two cases differ in this key alone, so the key itself is the evidence."""
    key = finding.key
    slow = {each.slow.values[key] for each in finding.slowdowns}
    fast_value = finding.slowdowns[0].fast.values[key]
    fast = settings(key, [fast_value])
    match key:
        case "orders" if all(len(set(orders.split("/"))) > 1 for orders in slow):
            return (
                "when orders are mixed, some operand is walked across its layout in memory",
                "give all of its operands the same order",
            )
        case "orders" | "axes":
            first = finding.slowdowns[0]
            is_editable = first.slow.timed[first.label].is_editable
            return (
                "most likely it walks these arrays across their layout in memory",
                f"lay the data out so that you can use {fast}"
                + (", or loop in the order of memory" if is_editable else ""),
            )
        case "strides" if fast == "strides=1":
            return (
                "elements that are not side by side waste cache lines and vector loads",
                "copy the data into a contiguous array if it is used more than once",
            )
        case "offsets" if fast == "offsets=0":
            return "vector loads then straddle cache lines", "align the arrays to 64 bytes"
        case "inplace" if fast == "inplace=true":
            return "", "write the result over the input, if that is not needed again"
        case "inplace":
            return "", "write the result to another array"
        case "cache":
            return (
                "its data must then come from RAM",
                "work in pieces that fit the cache, and finish each piece before the next",
            )
        case "dtypes":
            return (
                "most likely it converts the values one at a time",
                f"compute in {fast}, and keep the narrower dtype for storage",
            )
        case "data" if fast_value not in USUAL_VALUES["data"]:
            return "its time depends on the values", "choose it by data that is typical of yours"
        case "data":
            return (
                "most likely such values take a slower path",
                "if your data has them, clamp or replace them first",
            )
    return "", f"use {fast} where you can"


@sentence_for(KeyCost)
def key_cost(finding: KeyCost, analysis: Analysis) -> Words:
    where = scope(finding.cases, analysis, [finding.key])
    return Words(where, slowdown_words(finding), *_cause_and_remedy(finding))

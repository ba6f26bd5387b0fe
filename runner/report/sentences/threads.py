"""Threads that do not pay."""

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.threads import ThreadsDoNotPay
from qrun.runner.report.phrases import settings
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Words, sentence_for
from qrun.runner.report.sentences.costs import slowdown_words

SHORT_CALL_NS = 50_000  # a call this short can be outweighed by waking threads


@sentence_for(ThreadsDoNotPay)
def threads_do_not_pay(finding: ThreadsDoNotPay, analysis: Analysis) -> Words:
    times = (each.fast.timed[each.label].time for each in finding.slowdowns)
    is_short = all(time and time.value < SHORT_CALL_NS for time in times)
    fewer = settings("threads", [finding.slowdowns[0].fast.values["threads"]])
    return Words(
        scope(finding.cases, analysis, ["threads"]),
        symptom=slowdown_words(finding),
        cause="so short a call cannot repay waking threads and waiting for them"
        if is_short
        else "",
        remedy=f"use {fewer} for such inputs",
    )

"""Threads that do not pay."""

from collections.abc import Iterator

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings import Finding, rule
from qrun.runner.analyse.findings.costs import KeyCost, key_costs, slowdowns_in


class ThreadsDoNotPay(KeyCost):
    """One implementation is slower on more threads."""


@rule
def threads_that_do_not_pay(analysis: Analysis) -> Iterator[Finding]:
    pairs = []
    for sweep in analysis.sweeps_of("threads"):
        fewest = min(sweep, key=lambda case: case.record.threads)
        pairs += [(case, fewest) for case in sweep if case.record.threads > fewest.record.threads]
    return key_costs("threads", slowdowns_in(pairs, analysis), ThreadsDoNotPay)

"""Print how steady the decisions are between reruns, and how often `qrun compare` cries wolf.

Usage: python tests/benchmarks/steadiness.py [FIRST.json SECOND.json]...
Each pair is two runs of one suite. Without any, the elemwise suite is run twice.
"""

import sys

from qrun.runner import load, run
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.comparing import compare_runs
from qrun.runner.analyse.decisions.ops import ImplDecision, op_decisions
from qrun.runner.analyse.decisions.speed import Order


def choices(results):
    """By case id, the implementation that the decisions choose and those that would also do."""
    decisions = (each for each in op_decisions(Analysis(results)) if isinstance(each, ImplDecision))
    orders = (order for each in decisions for order in each.orders if isinstance(order, Order))
    return {
        contest.case.record.id: (order.candidate, {choice.candidate for choice in contest.choices})
        for order in orders
        for contest in order.contests
    }


def steadiness(first, second):
    one, other = choices(first), choices(second)
    decided = one.keys() & other.keys()
    same = sum(one[name][0] == other[name][0] for name in decided)
    opposed = sorted(name for name in decided if not one[name][1] & other[name][1])
    for name in opposed:
        print(f"  {name}: {one[name][0].label}, then {other[name][0].label}")
    alarms = [
        len(compare_runs(*pair, ("", ""), 0.05).regressions)
        for pair in ((first, second), (second, first))
    ]
    print(
        f"{first.name}: {len(decided)} of {len(first.cases)} cases are decided in both runs, {same} alike and {len(opposed)} with no choice in common; compare finds {alarms} regressions"
    )


if __name__ == "__main__":
    runs = [load(file) for file in sys.argv[1:]] or [
        run("elemwise", out=None, quiet=True) for _ in range(2)
    ]
    for pair in zip(runs[::2], runs[1::2], strict=True):
        steadiness(*pair)

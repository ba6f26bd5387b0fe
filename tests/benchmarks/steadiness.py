"""Print how steady the advice is between reruns, and how often `qrun compare` cries wolf.

Usage: python tests/benchmarks/steadiness.py [FIRST.json SECOND.json]...
Each pair is two runs of one suite. Without any, the elemwise suite is run twice.
"""

import sys

from qrun.runner import load, run
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.comparing import compare_runs
from qrun.runner.report.advice import advice_of


def steadiness(first, second):
    """Each recommendation that names a winner, against those of the rerun on most of its cases."""

    def ids(advice):
        return {case.record.id for case in advice.cases}

    def subject(advice):
        """What a key's value costs is said of an implementation, and may differ for another."""
        return advice.facts.topic and advice.facts.topic.labels[0]

    same, reversals, total = 0, 0, 0
    for one, other in ((first, second), (second, first)):
        rerun = advice_of(Analysis(other), most=10_000)
        for advice in (own for own in advice_of(Analysis(one)) if own.facts.winner):
            alike = [
                own for own in rerun if own.rule == advice.rule and subject(own) == subject(advice)
            ]
            agreeing = {
                name
                for own in alike
                if own.facts.winner == advice.facts.winner
                for name in ids(own)
            }
            opposed = {
                name
                for own in alike
                if (own.facts.winner, own.facts.loser) == (advice.facts.loser, advice.facts.winner)
                for name in ids(own)
            }
            holds, is_reversed = (
                2 * len(ids(advice) & own) >= len(ids(advice))
                for own in (agreeing, opposed - agreeing)
            )
            same, reversals, total = same + holds, reversals + is_reversed, total + 1
            if not holds:
                print(f"  differs: {advice.text}")
    alarms = [
        len(compare_runs(*pair, ("", ""), 0.05).regressions)
        for pair in ((first, second), (second, first))
    ]
    print(
        f"{first.name}: {same} of {total} name the same winner, {reversals} reversed; compare finds {alarms} regressions"
    )


if __name__ == "__main__":
    runs = [load(file) for file in sys.argv[1:]] or [
        run("elemwise", out=None, quiet=True) for _ in range(2)
    ]
    for pair in zip(runs[::2], runs[1::2], strict=True):
        steadiness(*pair)

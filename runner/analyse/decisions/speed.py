"""What to use where: an op's contests, gathered into as few orders as stay true of each."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from qrun.runner.analyse.decisions.contests import Candidate, Choice, Contest
from qrun.runner.analyse.decisions.costs import Cost, WorseResults, costs_of, fastest_first
from qrun.runner.analyse.regions import Region, Space
from qrun.runner.core.statistics import Estimate


class Gain(NamedTuple):
    over: Candidate
    speedups: Sequence[Estimate]  # in each contest where the lead is clear


@dataclass(frozen=True)
class Order:
    """In each of these contests, no candidate is clearly faster than this one."""

    contests: Sequence[Contest]
    region: Region
    candidate: Candidate
    is_first: bool  # whether nothing that competes was written before it
    gain: Gain | None
    costs: Sequence[Cost]
    # If the gain is over a safer alternative: that one's own gain, where it holds throughout.
    alternatives_gain: Gain | None = None
    is_usual: bool = False  # it holds wherever the decision's other orders do not

    @property
    def wins_throughout(self) -> bool:
        return self.gain is not None and len(self.gain.speedups) == len(self.contests)


@dataclass(frozen=True)
class MeasureAgain:
    """These contests are too noisy to decide."""

    contests: Sequence[Contest]
    region: Region


def _gain(choice: Choice, contests: Sequence[Contest]) -> Gain | None:
    """The first written is set against the baseline or, if it is that, against the next fastest."""
    candidate, over = choice
    if over is None:
        rivals = [name for name in fastest_first(contests) if name != candidate]
        baseline = contests[0].baseline
        over = baseline if baseline in rivals else next(iter(rivals), None)
    return _gain_over(over, candidate, contests) if over else None


def _gain_over(over: Candidate, candidate: Candidate, contests: Sequence[Contest]) -> Gain | None:
    speedups = [lead for contest in contests if (lead := contest.lead(candidate, over))]
    return Gain(over, speedups) if speedups else None


def _order(choice: Choice, contests: Sequence[Contest], region: Region) -> Order:
    gain, costs = _gain(choice, contests), costs_of(choice.candidate, contests)
    order = Order(contests, region, choice.candidate, choice.over is None, gain, costs)
    # What worse results buy is only the gain over the fastest candidate that has better ones.
    safer = {cost.alternative for cost in costs if isinstance(cost, WorseResults)}
    if not gain or len(safer) != 1 or (alternative := safer.pop()) == gain.over:
        return order
    if not (bought := _gain_over(alternative, choice.candidate, contests)):
        return order
    rest = _gain_over(gain.over, alternative, contests)
    holds = rest and len(rest.speedups) == len(contests)
    return replace(order, gain=bought, alternatives_gain=rest if holds else None)


def _commonest(contests: Sequence[Contest]) -> Choice:
    """Among choices that serve equally many contests, the one that was written first."""
    counts = Counter(choice for contest in contests for choice in contest.choices)
    most = max(counts.values())

    def position(choice: Choice) -> float:
        written = (list(c.rows).index(choice.candidate) for c in contests if choice in c.choices)
        return next(written, math.inf)

    return min((choice for choice, count in counts.items() if count == most), key=position)


def orders_for(
    contests: Sequence[Contest], ignoring: Collection[str] = ()
) -> Iterator[Order | MeasureAgain]:
    """First the choice that serves most contests, then its exceptions, then the noisy ones."""
    by_case = {contest.case: contest for contest in contests}
    space = Space(by_case, ignoring)
    left = [contest for contest in contests if contest.choices]
    if left:
        usual, exceptions = _commonest(left), []
        while unserved := [contest for contest in left if usual not in contest.choices]:
            choice = _commonest(unserved)
            needing = [contest for contest in unserved if choice in contest.choices]
            # Where either would do, the simpler description wins, unless the exception has a cost.
            costs = costs_of(choice.candidate, needing)
            is_free = all(cost.alternative != usual.candidate for cost in costs)
            region = space.region(
                [contest.case for contest in needing],
                allowed=(c.case for c in left if is_free and choice in c.choices),
            )
            exceptions.append(_order(choice, [by_case[case] for case in region.cases], region))
            taken = set(region.cases)
            left = [contest for contest in left if contest.case not in taken]
        if left:
            order = _order(usual, left, space.region([contest.case for contest in left]))
            yield replace(order, is_usual=True)
        yield from exceptions
    if noisy := [contest for contest in contests if not contest.choices]:
        yield MeasureAgain(noisy, space.region([contest.case for contest in noisy]))

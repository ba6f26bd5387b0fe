"""Which implementation is fastest, and from what size."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, Lead, MeasuredCase, grouped
from qrun.runner.analyse.findings import Finding, importance, rule
from qrun.runner.core.statistics import Estimate, verdict_of
from qrun.runner.suite.functions import NUMBA

MOST_SIZE_RANGES = 3  # if the lead changes more often than that, size does not explain it


class Outcome(NamedTuple):
    """Who won one case."""

    case: MeasuredCase
    leaders: tuple[str, ...]  # the fastest, and those that were not shown to be slower
    is_tie: bool  # true for a sole leader; false if the leaders are too noisy to tell apart
    runner_up: str = ""  # the fastest of those that are clearly slower than every leader
    lead: Estimate = Estimate(1.0, 0.0)  # of the slowest leader over the runner-up

    @property
    def kind(self) -> Hashable | None:
        """Equal for outcomes that can be told as one. None if it is too close to call."""
        if not (self.runner_up or self.is_tie):
            return None
        return self.leaders, bool(self.runner_up), self.is_tie


type Outcomes = dict[MeasuredCase, Outcome]


@dataclass(frozen=True)
class Winners(Finding):
    """The same implementations lead in each of these cases."""

    outcomes: Sequence[Outcome]


@dataclass(frozen=True)
class Crossover(Finding):
    """The lead changes with size."""

    size_ranges: Sequence[Sequence[Outcome]]  # from the smallest sizes up; one kind in each


@dataclass(frozen=True)
class KernelsTieWithPeers(Finding):
    """qrun's kernels tie with the fastest peer, which is not the same one in every case."""

    leads: Sequence[Lead]  # of the kernels, one for each case


@dataclass(frozen=True)
class KernelsLoseToPeers(Finding):
    """qrun's kernels lose to the fastest peer, which is not the same one in every case."""

    leads: Sequence[Lead]  # of the kernels, so below 1


def outcome_of(case: MeasuredCase) -> Outcome:
    def speedup(label: str, over: str) -> Estimate:
        return case.timed[label].speedup_over(case.timed[over])

    margin, first = case.record.margin, next(iter(case.timed))
    fastest, *others = sorted(case.timed, key=lambda label: -speedup(label, first).value)
    verdicts = {label: verdict_of(speedup(fastest, label), margin) for label in others}
    leaders = tuple(label for label in case.timed if verdicts.get(label) != "faster")
    is_tie = all(verdicts[label] == "tie" for label in leaders if label != fastest)
    behind = [label for label in others if label not in leaders]
    for runner_up in behind:
        lead = min(speedup(label, runner_up) for label in leaders)
        if verdict_of(lead, margin) == "faster":
            return Outcome(case, leaders, is_tie, runner_up, lead)
    return Outcome(case, leaders, is_tie and not behind)


def _cases(outcomes: Iterable[Outcome]) -> list[MeasuredCase]:
    return [outcome.case for outcome in outcomes]


def _same_contest(outcome: Outcome) -> Hashable:
    """Equal where the same implementations, on as many threads, came out alike."""
    case = outcome.case
    benchmark = case.record.benchmark if case.users_op else ""
    return outcome.kind, case.competitors, benchmark, case.values["threads"], case.machine


def _weight(outcomes: Sequence[Outcome], analysis: Analysis) -> float:
    """At least 1, since who wins is the first question even when it is close.

    It is more for a loss of qrun's kernels, for what holds in much of the suite, and for a wide
    lead.
    """
    is_loss = any(NUMBA in o.case.timed and NUMBA not in o.leaders for o in outcomes)
    weight = (2 if is_loss else 1) + 3 * len(outcomes) / len(analysis.timed)
    leads = [outcome.lead for outcome in outcomes if len(outcome.leaders) == 1]
    return weight + importance(leads) if leads else weight


def _crossovers(outcomes: Outcomes, analysis: Analysis) -> Iterator[Finding]:
    """Series of sizes in which the lead changes at the same sizes share a finding."""
    crossing = []
    for series in analysis.size_series:
        by_size = [outcomes[case] for case in series if case in outcomes]
        ranges = [list(run) for _, run in groupby(by_size, lambda outcome: outcome.kind)]
        if len(ranges) <= MOST_SIZE_RANGES and len({o.kind for o in by_size} - {None}) > 1:
            crossing.append(ranges)

    def course(ranges: Sequence[Sequence[Outcome]]) -> Hashable:
        return tuple((_same_contest(run[0]), run[0].case.elements, len(run)) for run in ranges)

    for alike in grouped(crossing, course).values():
        ranges = [[outcome for run in runs for outcome in run] for runs in zip(*alike, strict=True)]
        covered, at_largest = [outcome for run in ranges for outcome in run], ranges[-1][0]
        yield Crossover(
            ranges,
            cases=_cases(covered),
            weight=_weight(covered, analysis),
            winner=at_largest.leaders,
            loser=(at_largest.runner_up,),
        )


def _is_led_by_peers(outcome: Outcome) -> bool:
    """Whether qrun's kernels ran, and peers clearly lead, with the kernels or ahead of them."""
    rows = outcome.case.timed
    others = [rows[label] for label in outcome.leaders if label != NUMBA]
    return NUMBA in rows and outcome.is_tie and bool(others) and all(r.is_peer for r in others)


def _kernels_against_peers(outcomes: Outcomes, analysis: Analysis) -> Iterator[Finding]:
    """qrun's ties with peers make one finding whoever the peer is, and so do its losses."""
    groups = grouped(
        filter(_is_led_by_peers, outcomes.values()),
        lambda o: (NUMBA in o.leaders, o.case.values["threads"], o.case.machine),
    )
    for (is_tie, _, _), alike in groups.items():
        if len({outcome.kind for outcome in alike}) == 1:
            continue  # the peer is the same throughout, so `Winners` can name it
        cases, weight = _cases(alike), _weight(alike, analysis)
        leads = [lead for case in cases if (lead := case.lead_of(NUMBA))]
        peers = tuple(sorted({lead.rival for lead in leads}))
        if is_tie:
            yield KernelsTieWithPeers(leads, cases=cases, weight=weight, winner=(NUMBA, *peers))
        else:
            yield KernelsLoseToPeers(
                leads, cases=cases, weight=weight, winner=peers, loser=(NUMBA,)
            )


def _plain_winners(outcomes: Outcomes, analysis: Analysis) -> Iterator[Finding]:
    for alike in grouped(outcomes.values(), _same_contest).values():
        first = alike[0]
        # Leaders too close to call are news only if they leave code under test behind.
        if first.is_tie or (first.runner_up and first.case.timed[first.runner_up].is_under_test):
            yield Winners(
                alike,
                cases=_cases(alike),
                weight=_weight(alike, analysis),
                winner=first.leaders,
                loser=(first.runner_up,),
            )


@rule
def winners(analysis: Analysis) -> Iterator[Finding]:
    """Each case goes into the first of three kinds of finding that fits it."""
    outcomes = {case: outcome_of(case) for case in analysis.timed if len(case.timed) > 1}
    for find in (_crossovers, _kernels_against_peers, _plain_winners):
        for finding in list(find(outcomes, analysis)):
            yield finding
            for case in finding.cases:
                del outcomes[case]

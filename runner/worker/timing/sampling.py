"""Warm-up, batch sizes, and the paired rounds of one replicate."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from time import perf_counter
from typing import NamedTuple, Protocol

from qrun.runner.core.records import Replicate
from qrun.runner.suite.settings import Settings

PLANNED_REPLICATES = 12
MOST_REPLICATES = 48  # a longer budget goes into longer replicates, not more
# A slice is short enough for both of a pair to meet the same neighbours, and for most to miss them.
SLICE_S, THREADED_SLICE_S = 200e-6, 1e-3
ROUNDS, MOST_ROUNDS = 7, 1000
LEAD_IN_UP_TO_S = 5e-3  # a longer call does not notice what ran before it
MOST_SLICES_TO_SETTLE = 5
SETTLE_S = 1e-3  # by then the thread pools of a worker have stopped spinning
STEADY = 0.05
WARM_UP_SHARE = 0.03  # of the budget, in each process


class Subject(Protocol):
    def run(self, calls: int) -> float:
        """The seconds that so many calls take, without whatever must happen between them."""


class Pace(NamedTuple):
    slices: Sequence[int]  # the calls in each round
    lead_in: int  # untimed calls before each slice, which bring back its caches and threads


def would_warm_up(call_s: float, settings: Settings) -> bool:
    """A call that takes much of the budget gets no warm-up."""
    return call_s <= settings.time / 4


@dataclass
class Sampler:
    settings: Settings
    is_threaded: bool
    rng: random.Random
    clock: Callable[[], float] = perf_counter
    # The fewest calls in a slice, if they fit in a few usual ones. Half as many lead in.
    settling_calls: int = 1

    @property
    def slice_s(self) -> float:
        usual = THREADED_SLICE_S if self.is_threaded else SLICE_S
        return min(usual, self.settings.time / PLANNED_REPLICATES / 4)

    def warm_up(self, subject: Subject, first_call_s: float) -> float:
        """The cost of a call, once a batch as long as a slice has stopped getting faster."""
        allowance = WARM_UP_SHARE * self.settings.time
        if not would_warm_up(first_call_s, self.settings):
            return first_call_s
        calls, previous, begun = 1, math.inf, self.clock()
        while True:
            start = self.clock()
            subject.run(calls)
            cost = (self.clock() - start) / calls
            if cost * calls >= self.slice_s / 2:
                if cost > previous * (1 - STEADY) or self.clock() - begun > allowance:
                    return min(cost, previous)
                previous = cost
            calls = max(1, min(8 * calls, round(self.slice_s / cost)))

    def pace(self, call_s: float, is_late: bool) -> Pace:
        """`is_late` is for replicates after the planned ones, which may be longer."""
        affordable = int(MOST_SLICES_TO_SETTLE * self.slice_s / call_s)
        fewest = max(1, min(self.settling_calls, affordable))
        calls = max(fewest, round(self.slice_s / call_s))
        wants_lead_in = call_s < LEAD_IN_UP_TO_S and self.settings.warmup is None
        usual_lead_in = calls // (3 if self.is_threaded else 8)
        lead_in = max(1, fewest // 2, usual_lead_in) if wants_lead_in else 0
        round_s, budget = (calls + lead_in) * call_s, self.settings.time
        replicate_s = max(ROUNDS * round_s, budget / MOST_REPLICATES if is_late else 0)
        rounds = int(min(replicate_s, budget / PLANNED_REPLICATES * 0.8) / round_s + 1e-6)
        return Pace([calls] * min(max(rounds, 1), MOST_ROUNDS), lead_in)

    def fixed_pace(self, calls: int) -> Pace:
        rounds = min(calls, ROUNDS)
        return Pace(
            [(calls + i) // rounds for i in range(rounds)], int(self.settings.warmup is None)
        )

    def replicate(
        self, subjects: Sequence[Subject], paces: Sequence[Pace], worker: int
    ) -> list[tuple[Replicate, float]]:
        """Each subject's summary, and the seconds that it used.

        The first subject is the anchor: in each round, the others' times are divided by its time.
        """
        times: list[list[float]] = [[] for _ in subjects]
        spent = [0.0] * len(subjects)
        order = list(range(len(subjects)))
        for turn in range(max(len(pace.slices) for pace in paces)):
            self.rng.shuffle(order)
            for index in order:
                slices, lead_in = paces[index]
                if turn < len(slices):
                    self._let_pools_sleep(len(subjects))
                    start = self.clock()
                    if untimed := lead_in or (turn == 0 and self.settings.warmup):
                        subjects[index].run(untimed)
                    times[index].append(subjects[index].run(slices[turn]) / slices[turn] * 1e9)
                    spent[index] += self.clock() - start
        summaries = [
            _summary(slice_times, pace, times[0], worker)
            for slice_times, pace in zip(times, paces, strict=True)
        ]
        return list(zip(summaries, spent, strict=True))

    def _let_pools_sleep(self, subjects: int) -> None:
        if self.is_threaded and subjects > 1:
            until = self.clock() + SETTLE_S
            while self.clock() < until:
                pass


def _summary(times: Sequence[float], pace: Pace, anchor: Sequence[float], worker: int) -> Replicate:
    mean = sum(times) / len(times)
    stdev = math.sqrt(sum((time - mean) ** 2 for time in times) / len(times))
    # The median of logarithms, so that two rounds give the same ratio whichever is the anchor.
    relative = math.exp(
        median(
            math.log(time / anchor_time) for time, anchor_time in zip(times, anchor, strict=False)
        )
    )
    figures = (
        float(f"{figure:.6g}")
        for figure in (median(times), mean, min(times), max(times), stdev, relative)
    )
    return Replicate(worker, len(times), sum(pace.slices), *figures)

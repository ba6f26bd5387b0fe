"""Sampling, stopping and verdicts, on a fake clock."""

import math
import random

import pytest
from scipy import stats

from qrun.runner.core.statistics import (
    Estimate,
    estimate,
    speedup_of,
    t_quantile,
    time_of,
    verdict_of,
)
from qrun.runner.execute.stopping import Progress, next_visit
from qrun.runner.suite.settings import Settings
from qrun.runner.worker.timing.sampling import Sampler


class FakeMachine:
    """Its speed wanders, and now and then a neighbour takes the core."""

    def __init__(self, seed, wander=0.0, bursts=0.0):
        self.rng, self.now, self.wander, self.bursts = random.Random(seed), 0.0, wander, bursts

    def clock(self):
        return self.now

    def spend(self, seconds):
        seconds *= (1 + self.wander * math.sin(self.now * 200)) * self.rng.gauss(1, 0.003)
        seconds += 2e-3 * (self.rng.random() < self.bursts)
        self.now += seconds
        return seconds


class FakeSubject:
    def __init__(self, machine, call_s):
        self.machine, self.call_s, self.bias, self.calls = machine, call_s, 1.0, 0

    def run(self, calls):
        self.calls += calls
        return self.machine.spend(calls * self.call_s * self.bias)


def trial(machine, costs, settings=None, per_buffer=0.0, per_process=0.0):
    settings, rng = settings or Settings(), machine.rng
    sampler = Sampler(settings, False, rng, machine.clock)
    subjects = [FakeSubject(machine, cost) for cost in costs]
    biases = [[rng.gauss(1, per_process) for _ in costs] for _ in range(4)]
    progress = {index: Progress([], 0.0) for index in range(len(costs))}
    visits = 0
    while visit := next_visit(progress, settings):
        active = [subjects[index] for index in visit.impl_indices]
        paces = [sampler.pace(subject.call_s, visits >= 4) for subject in active]
        for _ in range(visit.replicates):
            for subject, bias in zip(subjects, biases[visits % 4], strict=True):
                subject.bias = bias * rng.gauss(1, per_buffer)
            for index, (replicate, spent) in zip(
                visit.impl_indices, sampler.replicate(active, paces, visits % 4), strict=True
            ):
                progress[index] = Progress(
                    [*progress[index].replicates, replicate], progress[index].spent + spent
                )
        visits += 1
    return list(progress.values())


def speedups(ratio, count=200, settings=None, **noise):
    machines = (FakeMachine(seed, wander=0.3, bursts=0.05) for seed in range(count))
    trials = (trial(machine, [2e-5 * ratio, 2e-5], settings, **noise) for machine in machines)
    return [speedup_of(other.replicates, baseline.replicates) for baseline, other in trials]


def test_t_quantiles_match_scipy():
    for freedom in [*range(1, 40), 95]:
        assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), abs=0.002)


@pytest.mark.parametrize(
    ("value", "spread", "verdict"),
    [
        (1.03, 0.02, "faster"),
        (0.97, 0.02, "slower"),
        (1.015, 0.001, "tie"),
        (1.0, 0.035, "tie"),
        (1.03, 0.04, "unclear"),
        (1.0, 0.05, "unclear"),
        (9.0, math.inf, "unclear"),
    ],
)
def test_verdicts(value, spread, verdict):
    assert verdict_of(Estimate(value, spread), 0.02) == verdict


def test_equal_code_ties_on_a_wandering_bursty_machine():
    verdicts = [verdict_of(speedup, 0.02) for speedup in speedups(1.0, per_buffer=0.01)]
    assert verdicts.count("tie") >= 195
    assert not {"faster", "slower"} & set(verdicts)


def test_five_percent_is_found():
    found = speedups(1.05, per_buffer=0.01)
    assert [verdict_of(speedup, 0.02) for speedup in found].count("faster") >= 195
    assert sorted(speedup.value for speedup in found)[100] == pytest.approx(1.05, abs=0.002)


def test_a_tighter_margin_and_precision_find_one_percent():
    settings = Settings(margin=0.005, precision=0.002)
    assert all(
        verdict_of(s, 0.005) == "faster" for s in speedups(1.01, 20, settings, per_buffer=0.002)
    )


@pytest.mark.parametrize("noise", [{}, {"per_buffer": 0.03}, {"per_process": 0.03}])
def test_intervals_cover_the_truth(noise):
    assert sum(speedup.low <= 1.5 <= speedup.high for speedup in speedups(1.5, **noise)) >= 180


def test_one_disturbed_replicate_moves_neither_the_estimate_nor_the_interval_much():
    result = estimate(
        [100, 101, 99, 100.5, 99.5, 100, 101, 99, 100.5, 99.5, 100, 900], [0, 1, 2, 3] * 3
    )
    assert 98 < result.low < 100 < result.high < 102


def test_time_goes_only_where_the_answer_is_undecided_and_stays_in_budget():
    def spent(settings, **noise):
        return trial(FakeMachine(0), [1e-5, 1e-5], settings, **noise)[0].spent

    assert spent(Settings()) < 0.03 < spent(Settings(), per_buffer=0.1) <= 0.2
    assert spent(Settings(precision=0.002), per_buffer=0.008) > spent(
        Settings(precision=0.05), per_buffer=0.008
    )
    assert spent(Settings(time=0.01), per_buffer=0.1) <= 0.01


def test_a_slow_implementation_does_not_starve_the_fast_ones():
    slow, fast, faster = trial(FakeMachine(0), [1.0, 2e-6, 1e-6])
    assert [len(each.replicates) for each in (slow, fast, faster)] == [3, 12, 12]
    assert time_of(slow.replicates).value == pytest.approx(1e9, rel=0.01)
    assert speedup_of(faster.replicates, slow.replicates).value == pytest.approx(1e6, rel=0.01)
    assert speedup_of(faster.replicates, fast.replicates).value == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(
    ("call_s", "calls", "lead_in"), [(1e-6, 200, 25), (70e-6, 12, 6), (3e-4, 3, 1), (2e-3, 1, 1)]
)
def test_a_slice_has_calls_to_settle_in_where_they_are_short(call_s, calls, lead_in):
    pace = Sampler(Settings(), False, FakeMachine(0).rng, settling_calls=12).pace(call_s, False)
    assert (pace.slices[0], pace.lead_in) == (calls, lead_in)


def test_warming_up_goes_on_while_the_calls_get_faster():
    class Warming(FakeSubject):
        def run(self, calls):
            self.bias = max(1.0, self.bias * 0.7)
            return super().run(calls)

    machine = FakeMachine(0)
    subject = Warming(machine, 1e-6)
    subject.bias = 30
    assert Sampler(Settings(), False, machine.rng, machine.clock).warm_up(
        subject, 0
    ) == pytest.approx(1e-6, rel=0.02)

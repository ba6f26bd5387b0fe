"""Estimates and verdicts from replicates. docs/method.md gives the reasons."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import NormalDist, median
from typing import Literal, NamedTuple

from qrun.runner.core.records import Replicate

Verdict = Literal["baseline", "faster", "slower", "tie", "unclear"]
# Student's t at 97.5%, from 1 degree of freedom. Importing SciPy for it would slow every run.
T_QUANTILES = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)
TRIMMED_SHARE = 0.2  # of the replicates, left out at each end
# A machine's clock and caches drift over minutes, which a few seconds of sampling cannot show. So
# this much is added to the spread of every time.
DRIFT = 0.025
# Implementations of about the same speed drift together, so drift cancels out of their ratio. The
# further a ratio is from 1, the more of DRIFT it gets, and from this ratio on it gets all of it.
FULL_DRIFT_RATIO = 1.4
# Two cases are not timed in pairs, so the machine's drift between them needs a wider margin.
UNPAIRED_MARGIN = 1.15


class Estimate(NamedTuple):
    value: float
    spread: float  # the half-width of the 95% interval, in natural logarithms

    @property
    def low(self) -> float:
        return self.value * math.exp(-self.spread)

    @property
    def high(self) -> float:
        return self.value * math.exp(min(self.spread, 700)) if self.spread < math.inf else math.inf

    @property
    def inverse(self) -> Estimate:
        return Estimate(1 / self.value, self.spread)

    def divided_by(self, other: Estimate) -> Estimate:
        """For two estimates that were measured separately, so that their errors are independent."""
        return Estimate(self.value / other.value, math.hypot(self.spread, other.spread))


def t_quantile(freedom: int) -> float:
    if freedom <= len(T_QUANTILES):
        return T_QUANTILES[freedom - 1]
    return 1.96 + 2.372 / freedom + 3.1 / freedom**2


def _standard_error(values: Sequence[float]) -> float:
    count = len(values)
    return math.dist(values, [sum(values) / count] * count) / math.sqrt(count * (count - 1))


def estimate(values: Sequence[float], workers: Sequence[int]) -> Estimate:
    """The trimmed geometric mean, with the wider of two intervals.

    One takes the replicates as independent; the other allows that each process has its own bias.
    """
    logs = list(map(math.log, values))
    ordered, cut = sorted(logs), int(TRIMMED_SHARE * len(logs))
    kept = ordered[cut : len(logs) - cut]
    centre = math.exp(sum(kept) / len(kept))
    if len(logs) < 2:
        return Estimate(centre, math.inf)
    low, high = kept[0], kept[-1]
    winsorized = [low if log < low else high if log > high else log for log in logs]
    spread = t_quantile(len(kept) - 1) * _standard_error(winsorized)
    by_worker = defaultdict(list)
    for worker, log in zip(workers, winsorized, strict=False):
        by_worker[worker].append(log)
    if len(by_worker) > 2:
        means = [sum(of_worker) / len(of_worker) for of_worker in by_worker.values()]
        spread = max(spread, t_quantile(len(means) - 1) * _standard_error(means))
    return Estimate(centre, spread * len(logs) / len(kept))


def sampled_time(replicates: Sequence[Replicate]) -> Estimate:
    return estimate([r.median for r in replicates], [r.worker for r in replicates])


def sampled_speedup(replicates: Sequence[Replicate], baseline: Sequence[Replicate]) -> Estimate:
    """From the replicates that the two ran together, which are the first ones of each."""
    pairs = zip(replicates, baseline, strict=False)
    ratios = [base.relative / replicate.relative for replicate, base in pairs]
    return estimate(ratios, [r.worker for r in replicates])


def time_of(replicates: Sequence[Replicate]) -> Estimate:
    value, spread = sampled_time(replicates)
    return Estimate(value, math.hypot(spread, DRIFT))


def speedup_of(replicates: Sequence[Replicate], baseline: Sequence[Replicate]) -> Estimate:
    value, spread = sampled_speedup(replicates, baseline)
    share_of_drift = min(1.0, abs(math.log(value)) / math.log(FULL_DRIFT_RATIO))
    return Estimate(value, math.hypot(spread, DRIFT * share_of_drift))


def geometric_mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Its spread is the median of theirs, and no less, since they may all have drifted together."""
    logs = [math.log(each.value) for each in estimates]
    return Estimate(math.exp(sum(logs) / len(logs)), median(each.spread for each in estimates))


def widening_for(comparisons: int) -> float:
    """The factor that widens so many 95% intervals until all hold at once 95% of the time.

    This is the Bonferroni correction.
    """
    quantile = NormalDist().inv_cdf
    return quantile(0.025 / max(comparisons, 1)) / quantile(0.025)


def verdict_of(speedup: Estimate, margin: float) -> Verdict:
    size = abs(math.log(speedup.value))
    if size > speedup.spread and size > math.log1p(margin):
        return "faster" if speedup.value > 1 else "slower"
    return "tie" if size + speedup.spread <= math.log1p(2 * margin) else "unclear"

"""What goes by the values' ranks: the percentile observer, and the removal of outliers."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, INT64, Array
from qrun.kernels.quant.affine.extremes import as_values, extremes
from qrun.kernels.quant.affine.kernel.tails import copy_beyond
from qrun.kernels.quant.affine.observer import Observer, checked_number
from qrun.kernels.quant.affine.targets import Target
from qrun.kernels.runtime.standalone import parts_for

HELD = 100_000
TAIL = HELD // 4  # past `HELD` values, so many are held from each end, and the rest is a sample
LONGEST_RUN = 2**21
PICOSECONDS_PER_VALUE = 60
NARROWEST_QUARTILES = 1e-6


def percentile_ranks(count: int, p: float) -> tuple[int, int]:
    """From p as it is written: in floats, 10,000 (100 - 99.9) / 100 falls short of 10."""
    share = Fraction(repr(p)) / 100
    return math.floor(count * (1 - share)), min(math.floor(count * share), count - 1)


def _at_ranks(values: Array, low: int, high: int) -> tuple[Array, Array]:
    return np.partition(values, low)[[low]], np.partition(values, high)[[high]]


class PercentileObserver(Observer):
    """The range from percentile 100 - p to p, which is exact while 25,000 or fewer lie beyond."""

    def __init__(self, p: float = 99.99) -> None:
        self.p = checked_number("p", p, 50, 100)
        super().__init__()

    def reset(self) -> None:
        super().reset()
        self._count = 0
        self._sample, self._tails = np.empty(HELD, FLOAT32), np.empty(0, FLOAT32)
        self._rng = np.random.default_rng(0)

    def statistics(self) -> dict[str, Any]:
        return super().statistics() | {"p": self.p, "held": min(self._count, HELD)}

    def _take(self, x: Array, low: Array, high: Array) -> None:
        x = x.ravel("K")
        kept, x = np.split(x, [max(0, HELD - self._count)])
        if kept.size:
            self._sample[self._count : self._count + kept.size] = kept
            self._count += kept.size
        if not x.size:
            return
        if not self._tails.size:
            self._keep_tails(self._sample.copy())
            self._sample = self._rng.permutation(self._sample)[: HELD - 2 * TAIL].copy()
        replaced = self._rng.binomial(self._sample.size, x.size / (self._count + x.size))
        slots = self._rng.choice(self._sample.size, replaced, replace=False, shuffle=False)
        self._sample[slots] = x[self._rng.integers(x.size, size=replaced)]
        while x.size:  # the tails' bounds tighten between runs
            run, x = np.split(x, [min(2 * self._count, LONGEST_RUN)])
            self._take_tails(run)
            self._count += run.size

    def _take_tails(self, x: Array) -> None:
        parts = parts_for(x.size * PICOSECONDS_PER_VALUE)
        found, spans = np.empty(x.size, FLOAT32), np.empty((parts, 2), INT64)
        copy_beyond(x.dtype)(parts, (x, x.size, *self._bounds, found, spans))
        if beyond := [found[start:stop] for start, stop in spans.tolist() if stop > start]:
            self._keep_tails(np.concatenate([self._tails, *beyond]))

    def _keep_tails(self, values: Array) -> None:
        values.partition(TAIL - 1)
        values[TAIL:].partition(-TAIL)
        self._tails = np.concatenate([values[:TAIL], values[-TAIL:]])
        self._bounds = values[TAIL - 1].item(), values[-TAIL].item()

    def _range(self, target: Target, symmetric: bool) -> tuple[Array, Array]:
        low, high = percentile_ranks(self._count, self.p)
        if self._count <= HELD:
            return _at_ranks(self._sample[: self._count], low, high)
        if low < TAIL:
            return _at_ranks(self._tails, low, 2 * TAIL - (self._count - high))
        return _at_ranks(self._sample, *percentile_ranks(self._sample.size, self.p))


def remove_outliers(x: Any, factor: float = 1.5) -> tuple[Array, int]:
    """The values within `factor` interquartile ranges of the quartiles, and how many were not."""
    if not 0 <= factor < math.inf:
        raise ValueError(f"factor must be finite and not negative, not {factor}")
    values = as_values(x).ravel()
    extremes(values)  # refuses NaN and infinity
    if values.size:
        ranks = values.size // 4, 3 * values.size // 4
        first, third = (np.float64(end[0]) for end in _at_ranks(values, *ranks))
        if third - first >= NARROWEST_QUARTILES:
            reach = factor * (third - first)
            kept = values[(values >= first - reach) & (values <= third + reach)]
            return kept, values.size - kept.size
    return values.copy(), 0

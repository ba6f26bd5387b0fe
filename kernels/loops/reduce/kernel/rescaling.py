"""Sums whose terms or subtotals leave the range of their type, although the result need not.

A call first runs a `Watched` fold, which is nearly as quick as the plain one. If that doubts any
result, the call is done again with a `Rescaled` one.
"""

import math
from dataclasses import replace

import numpy as np

from qrun.kernels.core.dtypes import FLOAT64, DType
from qrun.kernels.loops.reduce.kernel.folds import Fold, Largest, Sum
from qrun.kernels.loops.reduce.kernel.lines import Lines, State
from qrun.kernels.vector.control import Variables, unlikely, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.values import Vector, at_least, clamp, constant, where


def _tiny(dtype: DType) -> float:
    return float(np.finfo(dtype).tiny)


def least_safe_squares(dtype: DType) -> float:
    """From here up, a sum of squares has lost nothing that matters to underflow."""
    return float(_tiny(dtype) ** (2 / 3))


def sizes(line: Lines) -> Lines:
    return replace(line, read=lambda chunk: abs(line.read(chunk)))


def scaled(line: Lines, factor: Vector) -> Lines:
    return replace(line, read=lambda chunk: line.read(chunk) * chunk.share_of(factor))


def unit_for(size: Vector) -> Vector:
    """A power of two near `size`. It and its inverse are normal, so scaling rounds nothing."""
    exponent_bits = constant(math.inf, size.dtype).bits()
    power = (size.bits() & exponent_bits).view(size.dtype)
    return clamp(power, _tiny(size.dtype), 1 / _tiny(size.dtype))


class _Wrapper(Fold):
    def __init__(self, inner: Fold) -> None:
        self.inner, self.working, self.fields = inner, inner.working, inner.fields
        self.terms_per_lane, self.rows_per_run = inner.terms_per_lane, inner.rows_per_run


class Watched(_Wrapper):
    """The same totals, and whether they can be trusted."""

    def __init__(self, inner: Fold) -> None:
        super().__init__(inner)
        self.is_float_sum = inner.is_float_sum

    def absorb(self, totals: State, run: Lines) -> State:
        """Squares that all underflowed become NaN, so that true zeros need not be doubted."""
        totals = self.inner.absorb(totals, run)
        if 2 not in self.inner.degrees:
            return totals
        result, at = Variables(totals), self.inner.degrees.index(2)
        with when(unlikely(run.reaches_zero(totals[at]))):
            plain = Sum(self.working)
            size = convert(plain.subtotal(sizes(run)), FLOAT64)
            vanished = (totals[at] == 0) & (size > 0) & (size < _tiny(self.working) ** (1 / 4))
            result.set([*totals[:at], where(vanished, math.nan, totals[at]), *totals[at + 1 :]])
        return result.get()

    def merge(self, first: State, second: State) -> State:
        return self.inner.merge(first, second)

    def outcome(self, totals: State) -> Vector:
        return self.inner.outcome(totals)

    def is_doubtful(self, outcome: Vector) -> Vector:
        is_beyond = ~(abs(outcome) < math.inf)
        if 2 not in self.inner.degrees:
            return is_beyond
        return is_beyond | (outcome > 0) & (outcome < least_safe_squares(self.working))


class Rescaled(_Wrapper):
    """Divides the terms by a power of two near the largest. That unit is its last total."""

    def __init__(self, inner: Fold, result_degree: int) -> None:
        super().__init__(inner)
        self.fields = [*inner.fields, (FLOAT64, _tiny(FLOAT64))]
        self.result_degree = result_degree

    def _in_units_of(self, unit: Vector, totals: State) -> State:
        *inner_totals, old_unit = totals
        ratio = old_unit / unit
        pairs = zip(inner_totals, self.inner.degrees, strict=True)
        return [math.prod([ratio] * degree, start=total) for total, degree in pairs]

    def absorb(self, totals: State, run: Lines) -> State:
        largest = Largest(FLOAT64)
        (top,) = largest.absorb([totals[-1]], sizes(run))
        unit = unit_for(top)
        return [*self.inner.absorb(self._in_units_of(unit, totals), scaled(run, 1 / unit)), unit]

    def merge(self, first: State, second: State) -> State:
        unit = at_least(first[-1], second[-1])
        return [*self.inner.merge(*(self._in_units_of(unit, x) for x in (first, second))), unit]

    def outcome(self, totals: State) -> Vector:
        return self.inner.outcome(totals[:-1])

    def unscaled(self, result: Vector, totals: State) -> Vector:
        return math.prod([totals[-1]] * self.result_degree, start=result)

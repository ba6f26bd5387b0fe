"""The ways to boil a line down to a few numbers, from which a reduction computes its result.

Each takes a short run at a time in a narrow type, for speed, and keeps totals that lose nothing.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from operator import gt, lt

import numpy as np

from qrun.kernels.dtypes import FLOAT64, INT64, DType, arithmetic_type, is_float
from qrun.kernels.loops.lines import Line, State
from qrun.kernels.vector.control import Variables, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.floats import copysign, frexp, ldexp
from qrun.kernels.vector.values import Vector, at_least, clamp, constant, where

BEYOND_ANY_EXPONENT = 1100


def real_type(dtype: DType) -> DType:
    return dtype if is_float(dtype) else FLOAT64


def total_type(dtype: DType) -> DType:
    return FLOAT64 if is_float(dtype) else np.dtype(f"{dtype.kind}8")


def _add(first: State, second: State) -> State:
    return [x + y for x, y in zip(first, second, strict=True)]


class Fold(ABC):
    working: DType  # what the values are read as
    fields: Sequence[tuple[DType, float]]  # each total's type, and its value before any term
    needs_values = False
    uses_indices = False

    @abstractmethod
    def __init__(self, source: DType) -> None: ...

    @abstractmethod
    def absorb(self, totals: State, run: Line) -> State: ...

    @abstractmethod
    def merge(self, first: State, second: State) -> State:
        """The totals of two sets of terms, which may come in either order."""

    def outcome(self, totals: State) -> Vector:
        return totals[0]

    def moved(self, totals: State, distance: Vector) -> State:
        """As if the terms' indices had been this much larger."""
        return totals

    def start(self, lanes: int) -> State:
        return [constant(value, dtype, lanes) for dtype, value in self.fields]

    def over(self, line: Line, start: State | None = None) -> State:
        totals = Variables(start or self.start(line.results))
        with line.runs() as run:
            totals.set(self.absorb(totals.get(), run))
        return totals.get()


class Sum(Fold):
    def __init__(self, source: DType) -> None:
        # Twice an integer's width holds 256 terms.
        doubled = f"{source.kind}{min(2 * source.itemsize, 8)}"
        self.working = arithmetic_type(source) if is_float(source) else np.dtype(doubled)
        self.fields = [(total_type(source), 0)]

    def term(self, x: Vector) -> Vector:
        return x

    def absorb(self, totals: State, run: Line) -> State:
        wider = np.dtype(f"{self.working.kind}{max(self.working.itemsize, 4)}")
        (subtotal,) = run.fold(lambda x: [self.term(x)], _add, [0], wider)
        return [totals[0] + convert(subtotal, totals[0].dtype)]

    def merge(self, first: State, second: State) -> State:
        return _add(first, second)


class UnwrappedSum(Sum):
    def __init__(self, source: DType) -> None:
        super().__init__(FLOAT64 if source.itemsize == 8 else source)


class SumOfSizes(Sum):
    def __init__(self, source: DType) -> None:
        super().__init__(real_type(source))

    def term(self, x: Vector) -> Vector:
        return abs(x)


class SumOfSquares(SumOfSizes):
    def term(self, x: Vector) -> Vector:
        return x * x


class Largest(Fold):
    """NaN beats every number."""

    needs_values = True
    beats: Callable[[Vector, Vector], Vector] = staticmethod(gt)

    def __init__(self, source: DType) -> None:
        self.working = arithmetic_type(source)
        limits = None if is_float(source) else np.iinfo(source)
        low, high = (limits.min, limits.max) if limits else (-math.inf, math.inf)
        self.fields = [(self.working, low if self.beats is gt else high)]

    def merge(self, first: State, second: State) -> State:
        (x,), (y,) = first, second
        return [where(y.is_nan(), y, where(self.beats(y, x), y, x))]

    def absorb(self, totals: State, run: Line) -> State:
        return self.merge(totals, run.fold(lambda x: [x], self.merge, [self.fields[0][1]]))


class Smallest(Largest):
    beats = staticmethod(lt)


class PlaceOfLargest(Fold):
    """Its totals are the value and its index. Of equal values, the lowest index wins."""

    needs_values = uses_indices = True
    of = Largest

    def __init__(self, source: DType) -> None:
        self.extreme = self.of(source)
        self.working = self.extreme.working
        self.fields = [*self.extreme.fields, (INT64, np.iinfo(INT64).max)]

    def _wins(self, challenger: State, holder: State) -> Vector:
        (x, i), (y, j) = challenger, holder
        is_tied = x.equals(y) | (x.is_nan() & y.is_nan())
        return self.extreme.beats(x, y) | (x.is_nan() & ~y.is_nan()) | (is_tied & (i < j))

    def merge(self, first: State, second: State) -> State:
        wins = self._wins(second, first)
        return [where(wins, y, x) for x, y in zip(first, second, strict=True)]

    def absorb(self, totals: State, run: Line) -> State:
        (best,) = self.extreme.absorb(self.extreme.start(run.results), run)
        result = Variables(totals)
        # Few runs of a long line hold a new best, so few are searched.
        with when(self._wins([best, run.origin], totals).any()):
            index = run.find(lambda x: x.equals(best) | x.is_nan())
            result.set(self.merge(totals, [best, index]))
        return result.get()

    def outcome(self, totals: State) -> Vector:
        return totals[1]

    def moved(self, totals: State, distance: Vector) -> State:
        return [totals[0], totals[1] + distance]


class PlaceOfSmallest(PlaceOfLargest):
    of = Smallest


def _scaled(x: Vector) -> State:
    mantissa, exponent = frexp(x)
    return [copysign(mantissa, x), exponent]


class Product(Fold):
    """For floats the exponent is a total of its own, so the order of the terms cannot overflow."""

    def __init__(self, source: DType) -> None:
        self.is_real = is_float(source)
        self.working = arithmetic_type(source) if self.is_real else total_type(source)
        self.fields = [(total_type(source), 1), *[(FLOAT64, 0)] * self.is_real]

    def merge(self, first: State, second: State) -> State:
        if not self.is_real:
            return [first[0] * second[0]]
        mantissa, carry = _scaled(first[0] * second[0])
        return [mantissa, first[1] + second[1] + carry]

    def absorb(self, totals: State, run: Line) -> State:
        (plain,) = run.fold(lambda x: [x], lambda x, y: [x[0] * y[0]], [1])
        if not self.is_real:
            return self.merge(totals, [plain])
        limits = np.finfo(self.working)
        is_in_range = (abs(plain) >= float(limits.tiny)) & (abs(plain) <= float(limits.max) / 2)
        part = Variables([plain, constant(0, self.working, plain.lanes)])
        with when(~is_in_range.all()):
            part.set(run.fold(_scaled, self.merge, [1, 0]))
        return self.merge(totals, [convert(x, FLOAT64) for x in part.get()])

    def outcome(self, totals: State) -> Vector:
        if not self.is_real:
            return totals[0]
        exponent = clamp(totals[1], -BEYOND_ANY_EXPONENT, BEYOND_ANY_EXPONENT)
        return where(exponent.is_nan(), exponent, ldexp(totals[0], exponent))


class Moments(Fold):
    """The count, the mean as a pivot and a small offset, and the squared distances from the mean.

    Each run is measured from its own mean, so a large mean cancels nothing.
    """

    def __init__(self, source: DType) -> None:
        self.working = arithmetic_type(real_type(source))
        self.fields = [(FLOAT64, 0)] * 4

    def of_run(self, run: Line) -> State:
        share = 1 / convert(run.length, self.working)
        pivot = run.fold(lambda x: [x], _add, [0])[0] * share
        sums = run.fold(lambda x: [x - pivot, (x - pivot) * (x - pivot)], _add, [0, 0])
        drift, squares = (convert(x, FLOAT64) for x in sums)
        count = convert(run.length, FLOAT64).spread(drift.lanes)
        offset = drift / count
        # Where the squares overflowed, the correction may have too.
        corrected = where(squares < math.inf, at_least(squares - drift * offset, 0), squares)
        return [count, convert(pivot, FLOAT64), offset, where(count > 0, corrected, math.nan)]

    def absorb(self, totals: State, run: Line) -> State:
        part = Variables(self.of_run(run))
        with when((totals[0] > 0).any()):
            part.set(self.merge(totals, part.get()))
        return part.get()

    def merge(self, first: State, second: State) -> State:
        count, pivot, offset, squares = first
        gap = (second[1] - pivot) + (second[2] - offset)
        shift = gap * (second[0] / (count + second[0]))
        return [count + second[0], pivot, offset + shift, squares + second[3] + gap * shift * count]

    def outcome(self, totals: State) -> Vector:
        return totals[3]

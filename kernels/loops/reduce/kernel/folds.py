"""Folds: the ways to combine a line's terms into a few totals, from which a result follows.

For speed, a fold combines a short run of terms in a narrow type. For accuracy, it then adds that
subtotal to totals of a wider one.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from operator import gt, lt

import numpy as np

from qrun.kernels.core.dtypes import (
    BOOL,
    FLOAT64,
    INT64,
    DType,
    arithmetic_type,
    is_float,
    real_type,
    total_type,
)
from qrun.kernels.loops.reduce.kernel.chunks import Chunk
from qrun.kernels.loops.reduce.kernel.first_best import FirstBest
from qrun.kernels.loops.reduce.kernel.lines import NOWHERE, Lines, RowGroup, SingleRow, State
from qrun.kernels.vector.control import Variable, Variables, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.floats import exact_sum
from qrun.kernels.vector.values import Vector, anywhere, at_least, constant, where

SEARCHED_TWICE = 4  # up to so many wide chunks, a second pass is cheaper than tracking the index


def _add(first: State, second: State) -> State:
    return [x + y for x, y in zip(first, second, strict=True)]


def _add_totals(first: State, second: State) -> State:
    """float64 has no wider type, so its total has a second field for the rounding errors."""
    if len(first) == 1:
        return _add(first, second)
    total, lost = exact_sum(first[0], second[0])
    return [total, first[1] + sum(second[1:], lost)]


def _rounded_total(total: State) -> Vector:
    if len(total) == 1:
        return total[0]
    return where(abs(total[0]) < math.inf, total[0] + total[1], total[0])


def _itself(x: Vector, chunk: Chunk) -> State:
    return [x]


class Fold(ABC):
    working: DType  # what the values are read as
    fields: Sequence[tuple[DType, float]]  # each total's type, and its value before any term
    # If scaling the terms by s scales each total by s to some power, those powers.
    degrees: Sequence[int] = ()
    is_float_sum = False  # then a line of one run needs only the first total
    needs_values = False
    uses_indices = False
    terms_per_lane = 16  # in each run of `over`; so few terms lose little to rounding
    rows_per_run = 8  # down columns, where each is a stream for the prefetcher to follow

    @abstractmethod
    def __init__(self, source: DType) -> None: ...

    @abstractmethod
    def absorb(self, totals: State, run: Lines) -> State:
        """The totals with this run's terms included."""

    @abstractmethod
    def merge(self, first: State, second: State) -> State:
        """The totals of two sets of terms, which may come in either order."""

    def outcome(self, totals: State) -> Vector:
        """The one number that a reduction's last step is given."""
        return totals[0]

    def is_doubtful(self, outcome: Vector) -> Vector:
        """Whether a subtotal may have overflowed or underflowed on the way to this outcome."""
        return constant(False, BOOL, outcome.lanes)

    def unscaled(self, result: Vector, totals: State) -> Vector:
        """Undo any scaling of the terms."""
        return result

    def moved(self, totals: State, distance: Vector) -> State:
        """The totals as they would be if each term's index had been larger by `distance`."""
        return totals

    def is_settled(self, totals: State, run: Lines) -> Vector:
        """Whether this run cannot change the outcome."""
        return constant(False, BOOL)

    def start(self, lanes: int) -> State:
        return [constant(value, dtype, lanes) for dtype, value in self.fields]

    def over(self, line: Lines, start: State | None = None) -> State:
        totals = Variables(start or self.start(line.results))
        with line.runs(self.terms_per_lane) as run, when(~self.is_settled(totals.get(), run)):
            totals.set(self.absorb(totals.get(), run))
        return totals.get()


class Sum(Fold):
    degree = 1

    def __init__(self, source: DType) -> None:
        # An integer of twice the width holds the sum of 256 terms.
        doubled = f"{source.kind}{min(2 * source.itemsize, 8)}"
        self.working = arithmetic_type(source) if is_float(source) else np.dtype(doubled)
        parts = 2 if self.working == FLOAT64 else 1
        self.fields = [(total_type(source), -0.0)] * parts  # LLVM drops an addition of -0.0
        self.degrees = [self.degree] * parts
        self.is_float_sum = is_float(self.working)

    def term(self, x: Vector) -> Vector:
        return x

    def subtotal(self, run: Lines) -> Vector:
        wider = np.dtype(f"{self.working.kind}{max(self.working.itemsize, 4)}")
        return run.fold(lambda x, _: [self.term(x)], _add, [0], wider)[0]

    def absorb(self, totals: State, run: Lines) -> State:
        return _add_totals(totals, [convert(self.subtotal(run), totals[0].dtype)])

    def merge(self, first: State, second: State) -> State:
        return _add_totals(first, second)

    def outcome(self, totals: State) -> Vector:
        return _rounded_total(totals)


class UnwrappedSum(Sum):
    """Adds 8-byte integers as floats, so that their total cannot wrap around."""

    def __init__(self, source: DType) -> None:
        super().__init__(FLOAT64 if source.itemsize == 8 else source)


class SumOfSizes(Sum):
    def __init__(self, source: DType) -> None:
        super().__init__(real_type(source))

    def term(self, x: Vector) -> Vector:
        return abs(x)


class SumOfSquares(SumOfSizes):
    degree = 2

    def term(self, x: Vector) -> Vector:
        return x * x


class Largest(Fold):
    """NaN beats every number."""

    needs_values = True
    terms_per_lane = 128  # nothing is rounded, but a search counts them in a byte
    beats: Callable[[Vector, Vector], Vector] = staticmethod(gt)

    def __init__(self, source: DType) -> None:
        self.working = arithmetic_type(source)
        limits = None if is_float(source) else np.iinfo(source)
        low, high = (limits.min, limits.max) if limits else (-math.inf, math.inf)
        self.fields = [(self.working, low if self.beats is gt else high)]

    def merge(self, first: State, second: State) -> State:
        (x,), (y,) = first, second
        keeping_x, keeping_y = where(self.beats(y, x), y, x), where(self.beats(x, y), x, y)
        # The two differ only if one is NaN, whose bits then survive, or in the sign of a zero.
        return [
            (keeping_x.bits() | keeping_y.bits()).view(x.dtype) if is_float(x.dtype) else keeping_x
        ]

    def absorb(self, totals: State, run: Lines) -> State:
        return self.merge(totals, run.fold(_itself, self.merge, [self.fields[0][1]]))


class Smallest(Largest):
    beats = staticmethod(lt)


class IndexOfLargest(Fold):
    """Its totals are the value and its index. Of equal values, the lowest index wins."""

    needs_values = uses_indices = True
    rows_per_run = 16
    terms_per_lane = Largest.terms_per_lane
    of = Largest

    def __init__(self, source: DType) -> None:
        self.extreme = self.of(source)
        self.working = self.extreme.working
        self.fields = [*self.extreme.fields, (INT64, np.iinfo(INT64).max)]

    def _wins(self, challenger: State, holder: State) -> Vector:
        (x, i), (y, j) = challenger, holder
        is_tied = (x == y) | (x.is_nan() & y.is_nan())
        return self.extreme.beats(x, y) | (x.is_nan() & ~y.is_nan()) | (is_tied & (i < j))

    def merge(self, first: State, second: State) -> State:
        wins = self._wins(second, first)
        return [where(wins, y, x) for x, y in zip(first, second, strict=True)]

    def is_settled(self, totals: State, run: Lines) -> Vector:
        return (totals[0].is_nan() & (totals[1] < run.origin)).all()

    def absorb(self, totals: State, run: Lines) -> State:
        if not isinstance(run, SingleRow | RowGroup):
            return self._in_two_passes(totals, run)
        assert run.widths.wide <= NOWHERE + 1, "some lengths would suit neither way"
        result, is_short = (
            Variables(totals),
            run.length <= min(NOWHERE, SEARCHED_TWICE * run.widths.wide),
        )
        with when(is_short):
            result.set(self._in_two_passes(totals, run))
        with when(~is_short):
            found = FirstBest(run, self.extreme.beats, self.fields[0][1]).find()
            result.set(self.merge(totals, found))
        return result.get()

    def _in_two_passes(self, totals: State, run: Lines) -> State:
        (best,) = self.extreme.absorb(self.extreme.start(run.results), run)
        result = Variables(totals)
        # Few runs of a long column hold a new best, so few are searched.
        with when(self._wins([best, run.origin], totals).any()):
            index = Variable(totals[1])
            with when(anywhere(lambda x: ~x.is_nan(), best)):
                index.set(run.find(lambda x, chunk: x == chunk.share_of(best)))
            with when(anywhere(Vector.is_nan, best)):
                index.set(where(best.is_nan(), run.find(lambda x, _: x.is_nan()), index.get()))
            result.set(self.merge(totals, [best, index.get()]))
        return result.get()

    def outcome(self, totals: State) -> Vector:
        return totals[1]

    def moved(self, totals: State, distance: Vector) -> State:
        return [totals[0], totals[1] + distance]


class IndexOfSmallest(IndexOfLargest):
    of = Smallest


class Moments(Fold):
    """The count, the mean as a pivot and a small offset, and the squared distances from the mean.

    The first run is measured from its own mean and each later one from the mean so far, so a large
    mean cancels nothing.
    """

    rows_per_run = 16

    def __init__(self, source: DType) -> None:
        self.working = arithmetic_type(real_type(source))
        self.degrees = [0, 1, 1, *SumOfSquares(source).degrees]
        self.fields = [(FLOAT64, 0)] * len(self.degrees)

    def _of_run(self, run: Lines, pivot: Vector) -> State:
        count = convert(run.length, self.working)

        def distances(x: Vector, chunk: Chunk) -> State:
            distance = x - chunk.share_of(pivot)
            return [distance, distance * distance]

        drift, squares = run.fold(distances, _add, [0, 0])
        offset = drift / count
        # An infinite term gives NaN, as in NumPy, but squares that merely overflow stay infinite.
        beyond = squares + drift * 0
        corrected = where(squares < math.inf, at_least(squares - drift * offset, 0), beyond)
        found = run.length, pivot, offset, corrected
        nothing_lost = self.start(pivot.lanes)[len(found) :]
        return [*(convert(x, FLOAT64).spread(pivot.lanes) for x in found), *nothing_lost]

    def absorb(self, totals: State, run: Lines) -> State:
        has_terms = totals[0].pick([0]) > 0
        pivot = Variable(convert(totals[1] + totals[2], self.working))
        with when(~has_terms):
            pivot.set(run.fold(_itself, _add, [0])[0] * (1 / convert(run.length, self.working)))
        part = Variables(self._of_run(run, pivot.get()))
        with when(has_terms):
            part.set(self.merge(totals, part.get()))
        return part.get()

    def merge(self, first: State, second: State) -> State:
        _, pivot, offset, *squares = first
        mine, theirs = first[0].pick([0]), second[0].pick([0])  # all the lines have one count
        gap = (second[1] - pivot) + (second[2] - offset)
        shift = gap * (theirs / (mine + theirs))
        count = (mine + theirs).spread(pivot.lanes)
        offset += shift
        if self.working == FLOAT64:  # an offset that grew would be rounded at every merge
            pivot, offset = exact_sum(pivot, offset)
        added = [second[3] + gap * shift * mine, *second[4:]]
        return [count, pivot, offset, *_add_totals(squares, added)]

    def outcome(self, totals: State) -> Vector:
        return _rounded_total(totals[3:])

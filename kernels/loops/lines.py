"""A line is the terms that make one result: along a row, or down each of several columns.

Traced code may pass over a line as often as it likes. Along a row, a pass gives scalars. Down
columns it gives vectors, with a lane for each column. Arithmetic on either looks the same.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from qrun.kernels.dtypes import INT64, DType
from qrun.kernels.loops.frame import Grid
from qrun.kernels.vector.control import Variable, Variables, loop, loop_while, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import first_lanes, has_masks
from qrun.kernels.vector.shuffles import first_lane
from qrun.kernels.vector.strided import load_stepped
from qrun.kernels.vector.values import Vector, at_least, at_most, constant, register_lanes, where

State: TypeAlias = Sequence[Vector]
Combine: TypeAlias = Callable[[State, State], State]
Terms: TypeAlias = Callable[[Vector], State]
Test: TypeAlias = Callable[[Vector], Vector]
# These take a position, a number of lanes, and how many of those exist if not all do.
Read: TypeAlias = Callable[[Vector, int, Vector | None], Vector]
Visit: TypeAlias = Callable[[Vector, int, Vector | None], None]

REGISTERS = 4
TERMS_PER_LANE = 16  # in a run along a row: so few lose little to rounding, and stay in cache
ROWS_PER_RUN = 8  # down columns, where each is a stream for the prefetcher to follow
MOST_COLUMNS = 64  # their 8-byte totals must fit in registers
GATHERED_LANES = 8


@dataclass(frozen=True)
class Widths:
    """How many lanes a loop takes at a time."""

    wide: int
    single: int
    masks: bool  # whether a partial vector is as quick as a whole one

    @classmethod
    def of(cls, source: DType, working: DType, is_strided: bool, is_down: bool) -> Self:
        lanes = register_lanes(working)
        if is_strided:
            return cls(2 * min(lanes, GATHERED_LANES), min(lanes, GATHERED_LANES), False)
        wide = min(REGISTERS * lanes, MOST_COLUMNS) if is_down else REGISTERS * lanes
        return cls(wide, lanes, has_masks(source))

    def visit_wide(self, length: Vector, visit: Visit) -> None:
        with loop(0, length & -self.wide, self.wide) as position:
            visit(position, self.wide, None)

    def visit_rest(self, length: Vector, visit: Visit) -> None:
        first, lanes = length & -self.wide, self.single
        if not self.masks:
            with loop(first, length & -lanes, lanes) as position:
                visit(position, lanes, None)
            first = length & -lanes
        with loop(first, length, lanes) as position:
            visit(position, lanes, at_most(length - position, lanes))

    def visit(self, length: Vector, visit: Visit) -> None:
        self.visit_wide(length, visit)
        self.visit_rest(length, visit)


def reader(grid: Grid, source: DType, working: DType, is_strided: bool) -> Callable[..., Vector]:
    """A function of a row, a column, the lanes and their count."""
    step = None if is_strided else 1
    grid = grid.with_step(step, source)
    return lambda row, column, lanes, count: convert(
        load_stepped(grid.at(row, column), source, lanes, step, grid.step, count), working
    )


def _or_identity(state: State, identity: Sequence[float], count: Vector | None) -> State:
    if count is None:
        return state
    live = first_lanes(count, state[0].dtype, state[0].lanes)
    return [where(live, x, neutral) for x, neutral in zip(state, identity, strict=True)]


def _narrowed(state: State, combine: Combine, lanes: int) -> State:
    while state[0].lanes > lanes:
        low, high = zip(*(x.split(x.lanes // 2) for x in state), strict=True)
        state = combine(low, high)
    return state


@dataclass(frozen=True, kw_only=True)
class Line(ABC):
    read: Read
    dtype: DType
    length: Vector
    origin: Vector  # the index of the first term
    index_step: Vector  # positive

    @property
    @abstractmethod
    def results(self) -> int:
        """The lanes of what a pass gives."""

    @property
    @abstractmethod
    def run_length(self) -> int | None:
        """None if the line is sure to be one run."""

    @abstractmethod
    def fold(
        self, terms: Terms, combine: Combine, identity: Sequence[float], wider: DType | None = None
    ) -> State:
        """Combine the values' terms in any order, at most 64 before they go to a `wider` type."""

    @abstractmethod
    def find(self, test: Test) -> Vector:
        """The index of the first value that passes, as one must."""

    @abstractmethod
    def visit(self, visit: Visit) -> None:
        """Call it for each vector of the line."""

    @contextmanager
    def runs(self) -> Iterator[Self]:
        """A loop over pieces that are short enough to fold. An empty line has one."""
        if self.run_length is None:
            yield self
            return
        with loop(0, at_least(self.length, 1), self.run_length) as first:
            yield replace(
                self,
                read=lambda position, lanes, count: self.read(first + position, lanes, count),
                length=at_most(self.length - first, self.run_length),
                origin=self.origin + first * self.index_step,
            )

    def _start(self, identity: Sequence[float], lanes: int) -> Variables:
        return Variables([constant(neutral, self.dtype, lanes) for neutral in identity])


@dataclass(frozen=True, kw_only=True)
class Along(Line):
    widths: Widths
    is_short: bool  # then it fits one vector, and needs no loop

    @property
    def results(self) -> int:
        return 1

    @property
    def run_length(self) -> int | None:
        return None if self.is_short else max(self.widths.wide, 32) * TERMS_PER_LANE

    def visit(self, visit: Visit) -> None:
        if self.is_short:
            visit(constant(0), self.widths.single, self.length)
        else:
            self.widths.visit(self.length, visit)

    def fold(
        self, terms: Terms, combine: Combine, identity: Sequence[float], wider: DType | None = None
    ) -> State:
        def absorb(position: Vector, lanes: int, count: Vector | None) -> None:
            new = _or_identity(terms(self.read(position, lanes, count)), identity, count)
            held[lanes].set(new if self.is_short else combine(held[lanes].get(), new))

        wide, single = self.widths.wide, self.widths.single
        held = {lanes: self._start(identity, lanes) for lanes in (wide, single)}
        if self.is_short:
            self.visit(absorb)
        else:
            with when(self.length >= wide):
                self.widths.visit_wide(self.length, absorb)
                held[single].set(_narrowed(held[wide].get(), combine, single))
            self.widths.visit_rest(self.length, absorb)
        return _narrowed([convert(x, wider or x.dtype) for x in held[single].get()], combine, 1)

    def find(self, test: Test) -> Vector:
        position, lanes = Variable(0), self.widths.single

        def passing(width: int, is_whole: bool) -> Vector:
            count = None if is_whole else at_most(self.length - position.get(), width)
            return test(self.read(position.get(), width, count))

        for width in () if self.is_short else (self.widths.wide, lanes):
            end = Variable(self.length - width)
            with loop_while(lambda end=end: position.get() <= end.get()):  # type: ignore[misc]
                is_found = passing(width, True).any()
                with when(is_found):
                    end.set(-1)
                with when(~is_found):
                    position.add(width)
        # Lanes past the end may pass too, but they come after the one that must.
        repeated = passing(lanes, False).pick(i % lanes for i in range(max(lanes, 16)))
        found = position.get() + first_lane(repeated)
        return self.origin + found * self.index_step


@dataclass(frozen=True, kw_only=True)
class Down(Line):
    lanes: int
    count: Vector | None

    @property
    def results(self) -> int:
        return self.lanes

    @property
    def run_length(self) -> int:
        return ROWS_PER_RUN

    def visit(self, visit: Visit) -> None:
        with loop(0, self.length) as row:
            visit(row, self.lanes, self.count)

    def fold(
        self, terms: Terms, combine: Combine, identity: Sequence[float], wider: DType | None = None
    ) -> State:
        held = self._start(identity, self.lanes)
        self.visit(lambda *place: held.set(combine(held.get(), terms(self.read(*place)))))
        state = _or_identity(held.get(), identity, self.count)
        return [convert(x, wider or x.dtype) for x in state]

    def find(self, test: Test) -> Vector:
        counter = np.dtype(f"int{8 * self.dtype.itemsize}")
        found = Variable(constant(0, counter, self.lanes))
        with loop(0, self.length) as back:
            row = self.length - 1 - back
            passes = test(self.read(row, self.lanes, self.count))
            found.set(where(passes, convert(row, counter), found.get()))
        return self.origin + convert(found.get(), INT64) * self.index_step

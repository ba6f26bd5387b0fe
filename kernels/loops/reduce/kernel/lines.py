"""Passes over lines. A line is the terms that make one result: a row, or a column.

A `Lines` object stands for one row, a group of rows or a group of columns. A pass over it gives
vectors with a lane for each line, so a fold is written once for all three. Traced code may make as
many passes as it likes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Self, cast

import numpy as np

from qrun.kernels.core.dtypes import FLOAT64, INT64, DType
from qrun.kernels.loops.reduce.kernel.chunks import Chunk, Read, Widths
from qrun.kernels.vector.control import Variables, loop
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import first_lanes
from qrun.kernels.vector.shuffles import reduce_rows
from qrun.kernels.vector.values import (
    Vector,
    anywhere,
    at_least,
    at_most,
    constant,
    constants,
    register_lanes,
    where,
)

type State = Sequence[Vector]
type Combine = Callable[[State, State], State]
type Terms = Callable[[Vector, Chunk], State]
type Test = Callable[[Vector, Chunk], Vector]

SHORT_ROW_VECTORS = 32
NOWHERE = 255  # the most that every counter holds


def counter_beside(dtype: DType) -> DType:
    """A type for positions that is as wide as `dtype`.

    At 8 bytes it is float64, since few CPUs have an instruction for the least 64-bit integer.
    """
    return FLOAT64 if dtype.itemsize == 8 else np.dtype(f"uint{8 * dtype.itemsize}")


def _or_identity(state: State, identity: Sequence[float], count: Vector | None) -> State:
    if count is None:
        return state
    live = first_lanes(count, state[0].dtype, state[0].lanes)
    return [where(live, x, neutral) for x, neutral in zip(state, identity, strict=False)]


def anywhere_in_first(count: Vector | None, test: Callable[[Vector], Vector], x: Vector) -> Vector:
    """As `anywhere`, but ignoring the lanes past `count`, which may hold anything."""
    if count is None:
        return anywhere(test, x)
    return (test(x) & first_lanes(count, x.dtype, x.lanes)).any()


class _Bundle(NamedTuple):
    """A state whose lanes can be shuffled as one vector's are."""

    fields: State

    @property
    def lanes(self) -> int:
        return self.fields[0].lanes

    def split(self, lanes: int) -> list[_Bundle]:
        return list(map(_Bundle, zip(*(x.split(lanes) for x in self.fields), strict=True)))

    def pick(self, indices: Sequence[int], following: _Bundle) -> _Bundle:
        pairs = zip(self.fields, following.fields, strict=True)
        return _Bundle([x.pick(indices, y) for x, y in pairs])


def _narrowed(state: State, combine: Combine, lanes: int) -> State:
    while state[0].lanes > lanes:
        low, high = _Bundle(state).split(state[0].lanes // 2)
        state = combine(low.fields, high.fields)
    return state


def _across_lanes(states: Sequence[State], combine: Combine, wider: DType | None) -> State:
    """Lane i of the result combines all the lanes of state i."""

    def of_bundles(first: Any, second: Any) -> Any:
        return _Bundle(combine(first.fields, second.fields))

    bundles: Any = [_Bundle([convert(x, wider or x.dtype) for x in state]) for state in states]
    return cast(_Bundle, reduce_rows(bundles, of_bundles)).fields


@dataclass(frozen=True, kw_only=True)
class Lines(ABC):
    read: Read
    dtype: DType
    top: Vector
    left: Vector
    length: Vector
    origin: Vector  # the index of the first term
    index_step: Vector  # positive

    @property
    @abstractmethod
    def results(self) -> int:
        """The number of lines, and so of lanes in what a pass gives."""

    @abstractmethod
    def visit(self, visit: Callable[[Chunk], object]) -> None:
        """Call `visit` for each chunk."""

    @abstractmethod
    def fold(
        self, terms: Terms, combine: Combine, identity: Sequence[float], wider: DType | None = None
    ) -> State:
        """Combine the terms of a run, in any order, starting from `identity`.

        At most 256 terms are combined before they are converted to `wider`. A single term may have
        fewer fields than `identity`, and is always the second argument of `combine`.
        """

    def anywhere(self, test: Callable[[Vector], Vector], result: Vector) -> Vector:
        """Whether the result of a pass meets the test for any of the lines."""
        return anywhere(test, result)

    def reaches_zero(self, sizes: Vector) -> Vector:
        """Whether any line's is zero, for a result that is never negative. NaN may hide a zero."""
        return self.anywhere(lambda x: x == 0, sizes)

    def _positions(self, chunk: Chunk, dtype: DType) -> Vector:
        return constants(range(chunk.lanes), dtype) + convert(chunk.column - self.left, dtype)

    @contextmanager
    def runs(self, terms_per_lane: int) -> Iterator[Self]:
        """A loop over runs: pieces of the lines that are short enough to fold.

        An empty line has one empty run.
        """
        size = self._run_length(terms_per_lane)
        with loop(0, at_least(self.length, 1), size) as first:
            origin = self.origin + first * self.index_step
            yield replace(
                self._after(first), length=at_most(self.length - first, size), origin=origin
            )

    @abstractmethod
    def _run_length(self, terms_per_lane: int) -> int: ...

    def _after(self, first: Vector) -> Self:
        return replace(self, left=self.left + first)

    def find(self, test: Test) -> Vector:
        """The index of the first value that passes the test, in a run of at most `NOWHERE`."""
        counter = counter_beside(self.dtype)
        (found,) = replace(self, dtype=counter).fold(
            lambda x, chunk: [where(test(x, chunk), self._positions(chunk, counter), NOWHERE)],
            lambda first, second: [at_most(first[0], second[0])],
            [NOWHERE],
        )
        return self.origin + convert(found, INT64) * self.index_step

    def _start(self, identity: Sequence[float], lanes: int) -> Variables:
        return Variables([constant(neutral, self.dtype, lanes) for neutral in identity])

    def _absorb(
        self, held: Variables, chunk: Chunk, terms: Terms, combine: Combine, identity: Any
    ) -> None:
        new = _or_identity(terms(self.read(chunk), chunk), identity, chunk.count)
        held.set(combine(held.get(), new))


@dataclass(frozen=True, kw_only=True)
class RowGroup(Lines):
    """Rows that are read side by side, and share the cost of combining their lanes."""

    widths: Widths

    @property
    def results(self) -> int:
        return self.widths.rows

    def _run_length(self, terms_per_lane: int) -> int:
        return self.widths.single * terms_per_lane

    def visit(self, visit: Callable[[Chunk], object]) -> None:
        def in_each_row(position: Vector, lanes: int, count: Vector | None) -> None:
            for member in range(self.results):
                visit(Chunk(self.top + member, self.left + position, lanes, count, member))

        self.widths.visit_singly(constant(0), self.length, in_each_row)

    def fold(
        self, terms: Terms, combine: Combine, identity: Sequence[float], wider: DType | None = None
    ) -> State:
        held = [self._start(identity, self.widths.single) for _ in range(self.results)]
        self.visit(lambda at: self._absorb(held[at.member or 0], at, terms, combine, identity))
        return _across_lanes([each.get() for each in held], combine, wider)


@dataclass(frozen=True, kw_only=True)
class SingleRow(Lines):
    widths: Widths

    @property
    def results(self) -> int:
        return 1

    def _chunk(self, position: Vector, lanes: int, count: Vector | None) -> Chunk:
        return Chunk(self.top, self.left + position, lanes, count)

    def visit(self, visit: Callable[[Chunk], object]) -> None:
        self.widths.visit(self.length, lambda *piece: visit(self._chunk(*piece)))

    def _run_length(self, terms_per_lane: int) -> int:
        return self.widths.wide * terms_per_lane

    def fold(
        self, terms: Terms, combine: Combine, identity: Sequence[float], wider: DType | None = None
    ) -> State:
        def absorb(position: Vector, lanes: int, count: Vector | None) -> None:
            self._absorb(held[lanes], self._chunk(position, lanes, count), terms, combine, identity)

        wide, single = self.widths.wide, self.widths.single
        held = {lanes: self._start(identity, lanes) for lanes in (wide, single)}
        done = self.widths.visit_widely(self.length, absorb)
        held[single].set(_narrowed(held[wide].get(), combine, single))
        self.widths.visit_singly(done, self.length, absorb)
        return _across_lanes([held[single].get()], combine, wider)


@dataclass(frozen=True, kw_only=True)
class ColumnGroup(Lines):
    lanes: int
    count: Vector | None

    @property
    def results(self) -> int:
        return self.lanes

    def visit(self, visit: Callable[[Chunk], object]) -> None:
        with loop(0, self.length) as row:
            visit(Chunk(self.top + row, self.left, self.lanes, self.count))

    def _run_length(self, terms_per_lane: int) -> int:
        return terms_per_lane

    def _after(self, first: Vector) -> Self:
        return replace(self, top=self.top + first)

    def fold(
        self, terms: Terms, combine: Combine, identity: Sequence[float], wider: DType | None = None
    ) -> State:
        held = self._start(identity, self.lanes)
        self.visit(lambda chunk: held.set(combine(held.get(), terms(self.read(chunk), chunk))))
        state = _or_identity(held.get(), identity, self.count)
        return [convert(x, wider or x.dtype) for x in state]

    def anywhere(self, test: Callable[[Vector], Vector], result: Vector) -> Vector:
        return anywhere_in_first(self.count, test, result)

    def reaches_zero(self, sizes: Vector) -> Vector:
        if self.count is None:  # the least of several registers takes one comparison
            lanes = min(sizes.lanes, register_lanes(sizes.dtype))
            sizes = reduce(at_most, sizes.split(lanes))
        return super().reaches_zero(sizes)

    def _positions(self, chunk: Chunk, dtype: DType) -> Vector:
        return convert(chunk.row - self.top, dtype)


def visit_rows(
    rows: Vector,
    visit: Callable[[Lines], None],
    widths: Widths,
    grouped_vectors: int | None = SHORT_ROW_VECTORS,
    **line: Any,
) -> None:
    """Call `visit` on groups of rows, then on single rows. `line` has their common fields.

    Rows longer than `grouped_vectors` vectors are never grouped, so that a second pass over one
    still finds it in the cache.
    """
    grouped = rows & -widths.rows
    if grouped_vectors:
        grouped = where(line["length"] <= grouped_vectors * widths.single, grouped, 0)
    with loop(0, grouped, widths.rows) as top:
        visit(RowGroup(top=top, left=constant(0), widths=widths, **line))
    with loop(grouped, rows) as top:
        visit(SingleRow(top=top, left=constant(0), widths=widths, **line))

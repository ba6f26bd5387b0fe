"""The reduce loop: sums along rows or down columns, whichever the output has no stride on.

A few terms are added in a narrow type, for speed, and those subtotals in 8 bytes, for accuracy.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qrun.kernels.dtypes import FLOAT64, DType, arithmetic_type, is_float
from qrun.kernels.loops.frame import Frame, Grid
from qrun.kernels.vector.control import Variable, loop, scratch, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.values import (
    Vector,
    add_lanes,
    add_pairwise,
    at_most,
    constant,
    register_lanes,
    where,
)

REGISTERS = 4
TERMS_PER_SUBTOTAL = 16
ROWS_AT_ONCE = 8
SCALAR_COLUMNS = 3  # rows this short are not worth a sum across lanes
STRIP = 2048  # columns whose totals stay in the first-level cache


def total_type(dtype: DType) -> DType:
    return FLOAT64 if is_float(dtype) else np.dtype(f"{dtype.kind}8")


@dataclass(frozen=True)
class SumKernel:
    source: DType
    out: DType

    @property
    def subtotal(self) -> DType:
        """Twice an integer's width holds 256 terms, and no subtotal here has more."""
        if is_float(self.source):
            return arithmetic_type(self.source)
        return np.dtype(f"{self.source.kind}{min(2 * self.source.itemsize, 8)}")

    @property
    def total(self) -> DType:
        return total_type(self.source)

    def write(self, address: Vector) -> None:
        frame = Frame(address)
        contiguous = frame.inputs[0].step.equals(self.source.itemsize)
        with when(frame.out.step.equals(0)):
            self._along_rows(frame, contiguous)
        with when(~frame.out.step.equals(0)):
            self._down_columns(frame, contiguous)

    def _terms(self, address: Vector, lanes: int, count: Vector | None = None) -> Vector:
        return convert(load(address, self.source, lanes, count), self.subtotal)

    def _along_rows(self, frame: Frame, contiguous: Vector) -> None:
        x, columns = frame.inputs[0], frame.columns
        lanes = register_lanes(self.subtotal)

        def each_row(condition: Vector, add: Callable[[Vector], Vector]) -> None:
            with when(condition), loop(0, frame.rows) as row:
                store(frame.out.at(row), convert(add(x.at(row)), self.out))

        vectors = contiguous & (columns > SCALAR_COLUMNS)
        short = columns < lanes * REGISTERS
        each_row(~vectors, lambda start: self._add_strided(start, x.step, columns))
        each_row(vectors & short, lambda start: self._add_short(start, columns, lanes))
        each_row(vectors & ~short, lambda start: self._add_long(start, columns, lanes))

    def _add_short(self, start: Vector, count: Vector, lanes: int) -> Vector:
        size, tail = self.source.itemsize, count & -lanes
        subtotals = Variable(self._terms(start + tail * size, lanes, count - tail))
        with loop(0, tail, lanes) as column:
            subtotals.add(self._terms(start + column * size, lanes))
        return convert(add_lanes(subtotals.get()), self.total)

    def _add_long(self, start: Vector, count: Vector, lanes: int) -> Vector:
        size, wide = self.source.itemsize, lanes * REGISTERS
        tail, run = count & -wide, wide * TERMS_PER_SUBTOTAL
        totals = Variable(constant(0, self.total, lanes))
        with loop(0, tail, run) as first:
            subtotals = Variable(constant(0, self.subtotal, wide))
            with loop(first, at_most(first + run, tail), wide) as column:
                subtotals.add(self._terms(start + column * size, wide))
            totals.add(convert(add_pairwise(subtotals.get().split(lanes)), self.total))
        return add_lanes(totals.get()) + self._add_short(start + tail * size, count - tail, lanes)

    def _add_strided(self, start: Vector, step: Vector, count: Vector) -> Vector:
        total = Variable(constant(0, self.total))
        tail = count & -ROWS_AT_ONCE
        with loop(0, tail, ROWS_AT_ONCE) as first:
            terms = [self._terms(start + (first + i) * step, 1) for i in range(ROWS_AT_ONCE)]
            total.add(convert(add_pairwise(terms), self.total))
        with loop(tail, count) as index:
            total.add(convert(self._terms(start + index * step, 1), self.total))
        return total.get()

    def _down_columns(self, frame: Frame, contiguous: Vector) -> None:
        x, out = frame.inputs[0], frame.out
        lanes = register_lanes(self.subtotal)
        totals = scratch(STRIP * self.total.itemsize)
        # Short rows that follow one another are read several at a time, as one long row.
        adjacent = contiguous & x.row_stride.equals(frame.columns * self.source.itemsize)
        narrow = (frame.columns <= STRIP // lanes // 2) & (frame.rows >= lanes * 4 * ROWS_AT_ONCE)
        folds = where(adjacent & narrow, lanes, 1)
        with loop(0, frame.columns, STRIP) as left:
            width = at_most(frame.columns - left, STRIP)
            with loop(0, width * folds, lanes) as column:
                store(totals + column * 8, constant(0, self.total, lanes))
            strip = Grid(x.at(0, left), x.row_stride * folds, x.step)
            rows = frame.rows // folds
            tail = rows & -ROWS_AT_ONCE
            with loop(0, tail, ROWS_AT_ONCE) as top:
                self._add_rows(totals, strip, top, ROWS_AT_ONCE, width * folds, contiguous)
            with loop(tail, rows + 1) as top:
                filled = where(top < rows, folds, frame.rows - rows * folds)
                self._add_rows(totals, strip, top, 1, width * filled, contiguous)
            with loop(width, width * folds, width) as fold, loop(0, width) as column:
                self._accumulate(totals, column, load(totals + (fold + column) * 8, self.total))

            def write_out(column: Vector, lanes: int) -> None:
                total = load(totals + column * 8, self.total, lanes)
                store(out.at(0, left + column), convert(total, self.out))

            whole = Variable(0)
            with when(out.step.equals(self.out.itemsize)):
                whole.set(width & -lanes)
            with loop(0, whole.get(), lanes) as column:
                write_out(column, lanes)
            with loop(whole.get(), width) as column:
                write_out(column, 1)

    def _add_rows(
        self, totals: Vector, x: Grid, top: Vector, height: int, width: Vector, contiguous: Vector
    ) -> None:
        def add(column: Vector, lanes: int, count: Vector | None = None) -> None:
            terms = [self._terms(x.at(top + i, column), lanes, count) for i in range(height)]
            self._accumulate(totals, column, add_pairwise(terms))

        lanes = register_lanes(self.subtotal)
        tail = width & -lanes
        with when(contiguous):
            with loop(0, tail, lanes) as column:
                add(column, lanes)
            with when(tail < width):
                add(tail, lanes, width - tail)
        with when(~contiguous), loop(0, width) as column:
            add(column, 1)

    def _accumulate(self, totals: Vector, column: Vector, terms: Vector) -> None:
        address = totals + column * self.total.itemsize
        store(address, load(address, self.total, terms.lanes) + convert(terms, self.total))

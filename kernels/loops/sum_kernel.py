"""The reduce loop: sums along rows or down columns, whichever the output has no stride on.

A few terms are added in a narrow type, for speed, and those subtotals in 8 bytes, for accuracy.
"""

from dataclasses import dataclass

import numpy as np

from qrun.kernels.dtypes import FLOAT64, DType, arithmetic_type, is_float
from qrun.kernels.loops.frame import Frame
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
)

REGISTERS = 4
TERMS_PER_SUBTOTAL = 16
ROWS_AT_ONCE = 8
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
        x, columns, size = frame.inputs[0], frame.columns, self.source.itemsize
        lanes = register_lanes(self.subtotal)
        wide = lanes * REGISTERS
        with loop(0, frame.rows) as row:
            start = x.at(row)
            total = Variable(constant(0, self.total))
            with when(contiguous):
                tail = columns & -wide
                with when(tail > 0):
                    totals = Variable(constant(0, self.total, lanes))
                    with loop(0, tail, wide * TERMS_PER_SUBTOTAL) as block:
                        subtotals = Variable(constant(0, self.subtotal, wide))
                        with loop(
                            block, at_most(block + wide * TERMS_PER_SUBTOTAL, tail), wide
                        ) as column:
                            subtotals.add(self._terms(start + column * size, wide))
                        totals.add(convert(add_pairwise(subtotals.get().split(lanes)), self.total))
                    total.set(add_lanes(totals.get()))
                rest = Variable(constant(0, self.subtotal, lanes))
                with loop(tail, columns, lanes) as column:
                    rest.add(self._terms(start + column * size, lanes, columns - column))
                total.add(convert(add_lanes(rest.get()), self.total))
            with when(~contiguous):
                total.set(self._add_strided(start, x.step, columns))
            store(frame.out.at(row), convert(total.get(), self.out))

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
        with loop(0, frame.columns, STRIP) as left:
            width = at_most(frame.columns - left, STRIP)

            def add_rows(top: Vector, height: int) -> None:
                def add(column: Vector, lanes: int, count: Vector | None = None) -> None:
                    terms = [
                        self._terms(x.at(top + i, left + column), lanes, count)
                        for i in range(height)
                    ]
                    subtotal = convert(add_pairwise(terms), self.total)
                    store(
                        totals + column * 8, load(totals + column * 8, self.total, lanes) + subtotal
                    )

                with when(contiguous):
                    with loop(0, width & -lanes, lanes) as column:
                        add(column, lanes)
                    with loop(width & -lanes, width, lanes) as column:
                        add(column, lanes, width - column)
                with when(~contiguous), loop(0, width) as column:
                    add(column, 1)

            with loop(0, width, lanes) as column:
                store(totals + column * 8, constant(0, self.total, lanes))
            tail = frame.rows & -ROWS_AT_ONCE
            with loop(0, tail, ROWS_AT_ONCE) as top:
                add_rows(top, ROWS_AT_ONCE)
            with loop(tail, frame.rows) as top:
                add_rows(top, 1)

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

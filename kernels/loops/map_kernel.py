"""The map loop: rows of contiguous or repeated inputs, to rows of contiguous output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qrun.kernels.dtypes import FLOAT64, INT64, DType, OperandType, arithmetic_type
from qrun.kernels.loops.frame import Frame, Grid
from qrun.kernels.vector.control import loop, scratch, when
from qrun.kernels.vector.convert import convert, widen
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.values import Vector, register_lanes, where

# Aligning the stores costs one partial vector, which short rows do not earn back.
ALIGN_FROM_VECTORS = 16


@dataclass(frozen=True)
class MapKernel:
    formula: Callable[..., Vector]
    params: Sequence[str]
    inputs: Sequence[OperandType]
    common: DType  # what the inputs are promoted to
    result: DType
    out: DType
    registers: int  # how many to fill in each turn of the main loop

    def write(self, address: Vector) -> None:
        frame = Frame(address)
        working = arithmetic_type(self.common)
        lanes = register_lanes(working)
        wide = lanes * self.registers
        size = self.out.itemsize
        params = {name: convert(frame.param(i), working) for i, name in enumerate(self.params)}
        readers = [
            self._reader(*pair, wide) for pair in zip(self.inputs, frame.inputs, strict=False)
        ]

        with loop(0, frame.rows) as row:
            out = frame.out.at(row)
            sources = [reader(row) for reader in readers]

            def apply(column: Vector, lanes: int, count: Vector | None = None) -> None:
                values = [source(column, lanes, count) for source in sources]
                result = convert(self.formula(*values, **params), self.result)
                store(out + column * size, convert(result, self.out), count)

            to_boundary = (-out & (lanes * size - 1)) // size
            head = where(frame.columns >= ALIGN_FROM_VECTORS * lanes, to_boundary, 0)
            with when(head > 0):
                apply(head * 0, lanes, head)
            tail = frame.columns - ((frame.columns - head) & (wide - 1))
            with loop(head, tail, wide) as column:
                apply(column, wide)
            with loop(tail, frame.columns, lanes) as column:
                apply(column, lanes, frame.columns - column)

    def _promoted(self, x: Vector) -> Vector:
        return widen(convert(x, self.common))

    def _reader(
        self, kind: OperandType, grid: Grid, wide: int
    ) -> Callable[[Vector], Callable[..., Vector]]:
        """Given a row, the function that loads this input from a column on."""
        if isinstance(kind, type):
            number = self._promoted(load(grid.start, FLOAT64 if kind is float else INT64))
            return lambda row: lambda column, lanes, count: number.spread(lanes)

        def read_row(row: Vector) -> Callable[..., Vector]:
            # A repeated value is read from a buffer full of it, so one loop serves both steps.
            repeated, buffer = grid.step.equals(0), scratch(wide * kind.itemsize)
            with when(repeated):
                store(buffer, load(grid.at(row), kind).spread(wide))
            start = where(repeated, buffer, grid.at(row))
            return lambda column, lanes, count: self._promoted(
                load(start + column * grid.step, kind, lanes, count)
            )

        return read_row

"""The normalize loop: a formula folds each line as a reduction would, then rewrites it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from qrun.kernels.dtypes import FLOAT64, INT64, DType, OperandType, arithmetic_type
from qrun.kernels.loops.frame import Frame, Grid
from qrun.kernels.loops.layout import DOWN, REPEATED, STRIDED
from qrun.kernels.loops.lines import Columns, Line, visit_rows
from qrun.kernels.loops.places import ALONG_AHEAD, Place, Read, Widths, reader
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load
from qrun.kernels.vector.strided import store_stepped
from qrun.kernels.vector.values import Vector, constant


@dataclass
class Rewriter:
    """What a formula is given: the first input's line, and the means to write the output's.

    The functions that it takes are given values, and then their share of each of `results`.
    """

    line: Line
    _others: Sequence[Read]
    _write: Callable[[Place, Vector], None]
    _read_back: Read | None  # where the output can hold values on their way

    def change(self, function: Callable[..., Vector], *results: Vector) -> Line:
        """Replace the values. The line that this returns must be passed over before any other."""
        read = self.line.read

        def changed(place: Place) -> Vector:
            return function(read(place), *map(place.own, results))

        def kept(place: Place) -> Vector:
            self._write(place, value := changed(place))
            return value

        self.line = replace(self.line, read=self._read_back or changed)
        return replace(self.line, read=kept if self._read_back else changed)

    def finish(self, function: Callable[..., Vector], *results: Vector) -> None:
        """Write this function of the line's values and the other inputs' beside them."""

        def apply(place: Place) -> None:
            values = [read(place) for read in (self.line.read, *self._others)]
            self._write(place, function(*values, *map(place.own, results)))

        self.line.visit(apply)


@dataclass(frozen=True)
class NormalizeKernel:
    formula: Callable[..., None]
    params: Sequence[str]
    inputs: Sequence[OperandType]
    result: DType
    out: DType
    variant: int

    @property
    def _working(self) -> DType:
        return arithmetic_type(self.result)

    @property
    def _is_strided(self) -> bool:
        return bool(self.variant & STRIDED)

    def write(self, address: Vector) -> None:
        frame, is_down = Frame(address), bool(self.variant & DOWN)
        widths = Widths.of(self._working, self._is_strided, is_down)
        step = None if self._is_strided else 1
        out = frame.out.with_step(step, self.out)
        x, *others = (self._reader(i, frame.inputs[i]) for i in range(len(self.inputs)))
        can_keep = self.out == self._working
        read_back = reader(out, self.out, self.out, self._is_strided) if can_keep else None
        given = {name: frame.param(i) for i, name in enumerate(self.params)}

        def write(at: Place, value: Vector) -> None:
            address = out.at(at.row, at.column)
            store_stepped(address, convert(value, self.out), step, out.step, at.count)

        def rewrite(line: Line) -> None:
            self.formula(Rewriter(line, others, write, read_back), **given)

        def down(left: Vector, lanes: int, count: Vector | None) -> None:
            top, length = constant(0), frame.rows
            rewrite(Columns(top=top, left=left, length=length, lanes=lanes, count=count, **shared))

        shared: dict[str, Any] = {"read": x, "dtype": self._working}
        shared |= {"origin": constant(0), "index_step": constant(1)}
        if is_down:
            widths.visit(frame.columns, down)
        else:
            visit_rows(frame.rows, rewrite, widths, length=frame.columns, **shared)

    def _reader(self, index: int, grid: Grid) -> Read:
        kind = self.inputs[index]
        dtype = kind if not isinstance(kind, type) else FLOAT64 if kind is float else INT64
        if index and self.variant & REPEATED << (index + 1):
            return lambda place: convert(load(grid.at(place.row), dtype), self._working)
        ahead = 0 if index or self.variant & DOWN else ALONG_AHEAD
        return reader(grid, dtype, self._working, self._is_strided, ahead)

"""The normalize loop: a formula folds each line as a reduction would, then rewrites it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from qrun.kernels.dtypes import FLOAT64, INT64, DType, OperandType, arithmetic_type
from qrun.kernels.loops.frame import Frame, Grid
from qrun.kernels.loops.layout import DOWN, REPEATED, STRIDED
from qrun.kernels.loops.lines import Along, Down, Line, Read, Widths, reader
from qrun.kernels.vector.control import loop, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load
from qrun.kernels.vector.strided import store_stepped
from qrun.kernels.vector.values import Vector, constant

Write = Callable[[Vector, Vector, Vector | None], None]


@dataclass
class Rewriter:
    """What a formula is given: the first input's line, and the means to write the output's."""

    line: Line
    _others: Sequence[Read]
    _write: Write
    _read_back: Read | None  # where the output can hold values on their way

    def change(self, function: Callable[[Vector], Vector]) -> Line:
        """Replace the values. The line that this returns must be passed over before any other."""
        read = self.line.read

        def changed(position: Vector, lanes: int, count: Vector | None) -> Vector:
            return function(read(position, lanes, count))

        def kept(position: Vector, lanes: int, count: Vector | None) -> Vector:
            value = changed(position, lanes, count)
            self._write(position, value, count)
            return value

        self.line = replace(self.line, read=self._read_back or changed)
        return replace(self.line, read=kept if self._read_back else changed)

    def finish(self, function: Callable[..., Vector]) -> None:
        """Write this function of each value and the other inputs' values beside it."""

        def apply(position: Vector, lanes: int, count: Vector | None) -> None:
            values = [read(position, lanes, count) for read in (self.line.read, *self._others)]
            self._write(position, function(*values), count)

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
        widths = Widths.of(self._dtype(0), self._working, self._is_strided, is_down)
        if is_down:

            def down(column: Vector, lanes: int, count: Vector | None) -> None:
                line = partial(Down, length=frame.rows, lanes=lanes, count=count)
                self._apply(frame, line, lambda row: (row, column), may_keep=True)

            widths.visit(frame.columns, down)
            return
        fits = frame.columns <= widths.single
        for is_short in (True, False):
            with when(fits if is_short else ~fits), loop(0, frame.rows) as row:
                line = partial(Along, length=frame.columns, widths=widths, is_short=is_short)
                self._apply(frame, line, partial(lambda *place: place, row), not is_short)

    def _apply(
        self,
        frame: Frame,
        make_line: Callable[..., Line],
        place: Callable[[Vector], tuple[Vector, ...]],
        may_keep: bool,
    ) -> None:
        """`place` gives the row and column of a position in the line."""
        step = None if self._is_strided else 1
        out = frame.out.with_step(step, self.out)

        def in_line(read: Callable[..., Vector]) -> Read:
            return lambda position, lanes, count: read(*place(position), lanes, count)

        def write(position: Vector, value: Vector, count: Vector | None) -> None:
            store_stepped(out.at(*place(position)), convert(value, self.out), step, out.step, count)

        x, *others = (in_line(self._reader(i, frame.inputs[i])) for i in range(len(self.inputs)))
        line = make_line(read=x, dtype=self._working, origin=constant(0), index_step=constant(1))
        can_keep = may_keep and self.out == self._working
        read_back = in_line(reader(out, self.out, self.out, self._is_strided)) if can_keep else None
        params = {name: frame.param(i) for i, name in enumerate(self.params)}
        self.formula(Rewriter(line, others, write, read_back), **params)

    def _dtype(self, index: int) -> DType:
        kind = self.inputs[index]
        return kind if not isinstance(kind, type) else FLOAT64 if kind is float else INT64

    def _reader(self, index: int, grid: Grid) -> Callable[..., Vector]:
        dtype = self._dtype(index)
        if index and self.variant & REPEATED << (index + 1):
            return lambda row, *_: convert(load(grid.at(row), dtype), self._working)
        return reader(grid, dtype, self._working, self._is_strided)

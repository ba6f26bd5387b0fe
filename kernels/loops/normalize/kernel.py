"""The normalize loop: a formula folds each line as a reduction would, then rewrites it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from qrun.kernels.core.dtypes import FLOAT64, INT64, DType, OperandType, arithmetic_type
from qrun.kernels.loops.normalize.layout import BUFFERED_LENGTH, NormalizeVariant
from qrun.kernels.loops.reduce.kernel.chunks import (
    ALONG_AHEAD,
    MOST_ROWS,
    Chunk,
    Read,
    Widths,
    reader,
)
from qrun.kernels.loops.reduce.kernel.lines import ColumnGroup, Lines, visit_rows
from qrun.kernels.runtime.kernel.frame import Frame, StridedView
from qrun.kernels.vector.control import scratch
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.strided import store_stepped
from qrun.kernels.vector.values import Vector, constant

type Write = Callable[[Chunk, Vector], None]


class LineStore(NamedTuple):
    """Where a line's values are kept between passes."""

    write: Write
    read: Read


def _buffer(dtype: DType) -> LineStore:
    start = scratch(BUFFERED_LENGTH * dtype.itemsize)

    def address(at: Chunk) -> Vector:
        return (
            start + (at.column + (at.member or 0) * BUFFERED_LENGTH // MOST_ROWS) * dtype.itemsize
        )

    return LineStore(
        lambda at, x: store(address(at), x), lambda at: load(address(at), dtype, at.lanes)
    )


@dataclass
class Rewriter:
    """What a formula is given: the first input's line, and the means to write the output's.

    Its methods take a function and `results` of earlier passes. They call the function on each
    chunk's values, followed by the part of each result that belongs to that chunk.
    """

    line: Lines
    _others: Sequence[Read]
    _write: Write
    _store: LineStore | None

    def change(self, function: Callable[..., Vector], *results: Vector) -> Lines:
        """Replace each value by this function of it.

        The next pass must be over the lines that this returns, since that pass stores the values.
        """
        read, stored_line = self.line.read, self._store

        def changed(chunk: Chunk) -> Vector:
            return function(read(chunk), *map(chunk.share_of, results))

        def kept(chunk: Chunk) -> Vector:
            value = changed(chunk)
            if stored_line:
                stored_line.write(chunk, value)
            return value

        self.line = replace(self.line, read=stored_line.read if stored_line else changed)
        return replace(self.line, read=kept)

    def finish(self, function: Callable[..., Vector], *results: Vector) -> None:
        """Write this function of the line's values and the other inputs' beside them."""

        def apply(chunk: Chunk) -> None:
            values = [read(chunk) for read in (self.line.read, *self._others)]
            self._write(chunk, function(*values, *map(chunk.share_of, results)))

        self.line.visit(apply)


@dataclass(frozen=True)
class NormalizeKernel:
    formula: Callable[..., None]
    params: Sequence[str]
    inputs: Sequence[OperandType]
    result: DType
    out: DType
    variant: NormalizeVariant
    steps: Sequence[int | None]  # the output's, then each input's; 0 where it repeats along a row

    @property
    def _working(self) -> DType:
        return arithmetic_type(self.result)

    @property
    def _is_strided(self) -> bool:
        return NormalizeVariant.STRIDED in self.variant

    def write(self, address: Vector) -> None:
        frame, is_down = Frame(address, len(self.inputs)), NormalizeVariant.DOWN in self.variant
        widths = Widths.of(self._working, self._is_strided, is_down)
        step = None if self._is_strided else 1
        out = frame.out.with_step(step, self.out)
        x, *others = (self._reader(i, frame.inputs[i]) for i in range(len(self.inputs)))
        given = {name: frame.param(i) for i, name in enumerate(self.params)}

        def write(at: Chunk, value: Vector) -> None:
            address = out.at(at.row, at.column)
            store_stepped(address, convert(value, self.out), step, out.step, at.count)

        stored_line = None
        if NormalizeVariant.BUFFERED in self.variant:
            stored_line = _buffer(self._working)
        elif self.out == self._working:
            stored_line = LineStore(write, reader(out, self.out, self.out, self._is_strided))

        def rewrite(line: Lines) -> None:
            rewriter = Rewriter(line, others, write, stored_line)
            if (
                NormalizeVariant.BUFFERED in self.variant and self._is_strided
            ):  # gather each value only once
                gathering = rewriter.change(lambda x: x)
                gathering.visit(gathering.read)
            self.formula(rewriter, **given)

        def down(left: Vector, lanes: int, count: Vector | None) -> None:
            top, length = constant(0), frame.rows
            rewrite(
                ColumnGroup(top=top, left=left, length=length, lanes=lanes, count=count, **shared)
            )

        shared: dict[str, Any] = {"read": x, "dtype": self._working}
        shared |= {"origin": constant(0), "index_step": constant(1)}
        if is_down:
            widths.visit(frame.columns, down)
        else:
            visit_rows(frame.rows, rewrite, widths, length=frame.columns, **shared)

    def _reader(self, index: int, view: StridedView) -> Read:
        kind = self.inputs[index]
        dtype = kind if not isinstance(kind, type) else FLOAT64 if kind is float else INT64
        if self.steps[1 + index] == 0:
            return lambda chunk: convert(load(view.at(chunk.row), dtype), self._working)
        ahead = 0 if index or NormalizeVariant.DOWN in self.variant else ALONG_AHEAD
        return reader(view, dtype, self._working, self._is_strided, ahead)

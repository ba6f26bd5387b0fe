"""Copying a block of a product's input into words, in the order that a kernel reads them.

In the frame, the input's rows are its lines (rows of the left input, columns of the right) and its
columns are the depth. The buffer has room for whole vectors in both directions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import or_

from qrun.kernels.core.dtypes import UINT8, DType
from qrun.kernels.loops.gemm.kernel.products import BIAS_WORD, panel_width
from qrun.kernels.runtime.kernel.frame import Frame
from qrun.kernels.vector.control import loop, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load_up_to, store
from qrun.kernels.vector.shuffles import transpose
from qrun.kernels.vector.strided import load_apart
from qrun.kernels.vector.values import Vector, at_most, register_lanes, where


def group_of(word: DType) -> int:
    return 1 if word.kind == "f" else word.itemsize


@dataclass(frozen=True)
class Packer:
    source: DType
    word: DType
    is_right: bool
    to_panels: bool  # each with a row for each word of depth; otherwise to a row for each line

    def write(self, address: Vector) -> None:
        frame, size = Frame(address), self.source.itemsize
        x = frame.inputs[0]
        straight, crossed = (x.row_stride, x.step) if self.to_panels else (x.step, x.row_stride)
        with when(straight == size):
            self._copy(frame, None)
        with when((straight != size) & (crossed == size)):
            self._transpose(frame)
        with when((straight != size) & (crossed != size)):
            self._copy(frame, straight)

    def _load(self, address: Vector, lanes: int, count: Vector, stride: Vector | None) -> Vector:
        if stride is None:
            return load_up_to(address, self.source, lanes, count)
        return load_apart(address, self.source, lanes, stride, count)

    def _along_depth(self, frame: Frame, line: Vector, k: Vector, stride: Vector | None) -> Vector:
        group = group_of(self.word)
        lanes, first = register_lanes(self.word) * group, k * group
        values = self._load(frame.inputs[0].at(line, first), lanes, frame.columns - first, stride)
        return values.view(self.word) if group > 1 else convert(values, self.word)

    def _across_lines(self, frame: Frame, k: Vector, line: Vector, stride: Vector | None) -> Vector:
        group, lanes, x = group_of(self.word), register_lanes(self.word), frame.inputs[0]
        if group == 1:
            return convert(self._load(x.at(line, k), lanes, frame.rows - line, stride), self.word)

        def byte(i: int) -> Vector:
            count = where(k * group + i < frame.columns, frame.rows - line, 0)
            values = self._load(x.at(line, k * group + i), lanes, count, stride)
            return convert(values.view(UINT8), self.word) << 8 * i

        return reduce(or_, map(byte, range(group)))

    def _extent(self, frame: Frame) -> tuple[Vector, Vector]:
        """The buffer's rows and columns."""
        group = group_of(self.word)
        depth = (frame.columns + (group - 1)) // group
        return (depth, frame.rows) if self.to_panels else (frame.rows, depth)

    def _put(self, frame: Frame, row: Vector, column: Vector, words: Vector) -> None:
        panel, size = panel_width(self.word), self.word.itemsize
        address = frame.out.at(row) + column * size
        if self.to_panels:
            address = (
                frame.out.at(row, column >> panel.bit_length() - 1) + (column & panel - 1) * size
            )
        store(address, words ^ BIAS_WORD if self.is_right and group_of(self.word) > 1 else words)

    def _reader(self, across: bool) -> Callable[..., Vector]:
        return self._across_lines if across else self._along_depth

    def _copy(self, frame: Frame, stride: Vector | None) -> None:
        (rows, columns), read = self._extent(frame), self._reader(self.to_panels)
        with loop(0, rows) as row, loop(0, columns, register_lanes(self.word)) as column:
            self._put(frame, row, column, read(frame, row, column, stride))

    def _transpose(self, frame: Frame) -> None:
        (rows, columns), read = self._extent(frame), self._reader(not self.to_panels)
        side = register_lanes(self.word)
        with loop(0, columns, side) as column, loop(0, rows, side) as row:
            lines = [read(frame, at_most(column + i, columns - 1), row, None) for i in range(side)]
            for i, words in enumerate(transpose(lines)):
                self._put(frame, row + i, column, words)

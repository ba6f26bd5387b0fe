"""The gather loop: it copies whole rows where one index picks a row, and else single elements."""

from collections.abc import Callable

import numpy as np

from qrun.kernels.dtypes import INT64, DType
from qrun.kernels.loops.frame import Frame
from qrun.kernels.loops.layout import AXIS_LENGTH, AXIS_STRIDE, COMPLAINT
from qrun.kernels.vector.control import Variable, loop, unlikely, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load, move_bytes, prefetch, store
from qrun.kernels.vector.values import Vector, at_most, constant

BYTE, UINT64 = np.dtype("uint8"), np.dtype("uint64")
ELEMENTS_AT_ONCE = 4
ROWS_AHEAD, LINE = 8, 64
LIBRARY_COPY_BYTES = 2048


def write_gather(item_size: int, index_type: DType, address: Vector) -> None:
    """The axis must not be empty: a bad index is reported, and then taken as zero."""
    frame = Frame(address)
    out, (x, indices, _) = frame.out, frame.inputs
    length, stride, complaint = map(frame.word, (AXIS_LENGTH, AXIS_STRIDE, COMPLAINT))

    def offset_at(place: Vector) -> Vector:
        index = Variable(convert(load(place, index_type), INT64))
        with when(unlikely(index.get().view(UINT64) >= length.view(UINT64))):
            is_from_end = (index.get() < 0) & (index.get() >= -length)
            is_from_end &= constant(index_type.kind == "i", is_from_end.dtype)
            index.add(length)
            with when(~is_from_end):
                store(complaint, constant(1))
                index.set(0)
        return index.get() * stride

    are_rows = indices.step.equals(0) & x.step.equals(item_size) & out.step.equals(item_size)
    with when(are_rows):
        _copy_rows(frame, frame.columns * item_size, offset_at, index_type, stride)
    with when(~are_rows), loop(0, frame.rows) as row:

        def move(column: Vector) -> None:
            source = x.at(row, column) + offset_at(indices.at(row, column))
            store(out.at(row, column), load(source, np.dtype(f"int{8 * item_size}")))

        whole = frame.columns & -ELEMENTS_AT_ONCE
        with loop(0, whole, ELEMENTS_AT_ONCE) as first:
            for i in range(ELEMENTS_AT_ONCE):
                move(first + i)
        with loop(whole, frame.columns) as column:
            move(column)


def _copy_rows(
    frame: Frame,
    size: Vector,
    offset_at: Callable[[Vector], Vector],
    index_type: DType,
    stride: Vector,
) -> None:
    out, (x, indices, _) = frame.out, frame.inputs

    def each_row(condition: Vector, copy: Callable[[Vector, Vector, Vector], None]) -> None:
        with when(condition), loop(0, frame.rows) as row:
            copy(out.at(row), x.at(row) + offset_at(indices.at(row)), row)

    def both_ends(piece: int) -> Callable[..., None]:
        def copy(target: Vector, source: Vector, row: Vector) -> None:
            for offset in (0, size - piece):
                store(target + offset, load(source + offset, BYTE, piece))

        return copy

    def in_vectors(target: Vector, source: Vector, row: Vector) -> None:
        later = at_most(row + ROWS_AHEAD, frame.rows - 1)
        ahead = x.at(later) + convert(load(indices.at(later), index_type), INT64) * stride
        with loop(0, size - LINE, LINE) as offset:
            prefetch(ahead + offset)
            store(target + offset, load(source + offset, BYTE, LINE))
        prefetch(ahead + size - 1)
        store(target + size - LINE, load(source + size - LINE, BYTE, LINE))

    for piece in (2**power for power in range(1, LINE.bit_length() - 1)):
        each_row((size >= piece) & (size < 2 * piece), both_ends(piece))
    each_row((size >= LINE) & (size < LIBRARY_COPY_BYTES), in_vectors)
    is_other = (size < 2) | (size >= LIBRARY_COPY_BYTES)
    each_row(is_other, lambda target, source, row: move_bytes(target, source, size))

"""The gather loop: it copies whole rows where one index picks a row, and else single elements."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qrun.kernels.core.dtypes import INT64, UINT8, UINT64, DType
from qrun.kernels.loops.gather.layout import GatherJob
from qrun.kernels.runtime.kernel.copy import copy_singly
from qrun.kernels.runtime.kernel.frame import Frame
from qrun.kernels.vector.control import Variable, loop, scratch, unlikely, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import LINE, load, move_bytes, prefetch, store
from qrun.kernels.vector.trace import register_bytes
from qrun.kernels.vector.values import (
    Vector,
    across_lanes,
    at_least,
    at_most,
    constant,
    constants,
    from_lanes,
    register_lanes,
    where,
)

BATCH = 2048  # indices that are checked and turned into offsets at a time
UNSHARED_BATCH = 64  # where each row has its own indices; the next batch loads meanwhile
ELEMENTS_AT_ONCE = 4
ROWS_AHEAD = 8
PIECE = 2 * LINE  # bytes, the most that are moved at once
LIBRARY_ROW = 1024  # bytes, from which calling the C library's copy costs nothing much


@dataclass(frozen=True)
class GatherKernel:
    """The axis must not be empty: a bad index is reported, and then taken as zero."""

    item_size: int
    index_type: DType

    def write(self, address: Vector) -> None:
        frame, size = Frame(address, inputs=2), self.item_size
        (x, indices), offsets = frame.inputs, scratch(8 * BATCH)
        are_rows = indices.step == 0
        are_dense = (x.step == size) & (frame.out.step == size)
        with when(are_rows), loop(0, frame.rows, BATCH) as top:
            count = at_most(frame.rows - top, BATCH)
            self._locate(frame, offsets, indices.at(top), indices.row_stride, x.row_stride, count)
            with when(are_dense):
                self._copy_rows(frame, offsets, top, count)
            with when(~are_dense), loop(0, count) as row:
                source = replace(x, start=x.at(top) + load(offsets + 8 * row, INT64))
                target = replace(frame.out, start=frame.out.at(top + row))
                copy_singly(target, source, np.dtype(f"int{8 * size}"), constant(1), frame.columns)
        is_shared = (indices.row_stride == 0) & (frame.columns <= BATCH)
        rows = where(is_shared, frame.rows, 1)
        batch = where(rows > 1, BATCH, UNSHARED_BATCH)
        with (
            when(~are_rows),
            loop(0, frame.rows, rows) as top,
            loop(0, frame.columns, batch) as left,
        ):
            count = at_most(frame.columns - left, batch)
            self._locate(frame, offsets, indices.at(top, left), indices.step, x.step, count)
            self._copy_elements(frame, offsets, top, rows, left, count)

    def write_check(self, address: Vector) -> None:
        """The frame's axes are those of the indices alone."""
        frame, kind = Frame(address, inputs=2), self.index_type
        indices, length, wide = (
            frame.inputs[1],
            frame.job(GatherJob).length,
            4 * register_lanes(kind),
        )
        whole = where(indices.step == kind.itemsize, frame.columns & -wide, 0)
        for start, stop, lanes in ((constant(0), whole, wide), (whole, frame.columns, 1)):
            with when(start < stop):
                least, most = (Variable(constant(0, kind, lanes)) for _ in range(2))
                with loop(0, frame.rows) as row, loop(start, stop, lanes) as column:
                    index = load(indices.at(row, column), kind, lanes)
                    least.set(at_most(least.get(), index))
                    most.set(at_least(most.get(), index))
                low = convert(across_lanes(at_most, least.get()), INT64)
                high = convert(across_lanes(at_least, most.get()), UINT64)
                with when((low < -length) | (high >= length.view(UINT64))):
                    store(frame.job(GatherJob).address_of("has_bad_index"), constant(1))

    def _locate(
        self,
        frame: Frame,
        offsets: Vector,
        start: Vector,
        step: Vector,
        drift: Vector,
        count: Vector,
    ) -> None:
        """Turn indices into byte offsets in x. The i-th also moves `i * drift` on another axis."""
        job = frame.job(GatherJob)
        length, stride = job.length, job.stride

        def locate(first: Vector, lanes: int) -> None:
            index = convert(load(start + first * step, self.index_type, lanes), INT64)
            if self.index_type.kind == "i":
                index = where(index < 0, index + length, index)
            is_inside = index.view(UINT64) < length.view(UINT64)
            with when(unlikely(~is_inside.all())):
                store(job.address_of("has_bad_index"), constant(1))
            spread = constants(range(lanes), INT64) * drift if lanes > 1 else 0
            store(offsets + 8 * first, where(is_inside, index, 0) * stride + spread + first * drift)

        lanes = register_lanes(INT64)
        whole = where(step == self.index_type.itemsize, count & -lanes, 0)
        with loop(0, whole, lanes) as first:
            locate(first, lanes)
        with loop(whole, count) as first:
            locate(first, 1)

    def _copy_elements(
        self, frame: Frame, offsets: Vector, top: Vector, rows: Vector, left: Vector, count: Vector
    ) -> None:
        dtype, x, out = np.dtype(f"int{8 * self.item_size}"), frame.inputs[0], frame.out

        def element(row: Vector, column: Vector) -> Vector:
            return load(x.at(row, left) + load(offsets + 8 * column, INT64), dtype)

        whole = where(out.step == self.item_size, count & -ELEMENTS_AT_ONCE, 0)
        with loop(top, top + rows) as row:
            with loop(0, whole, ELEMENTS_AT_ONCE) as first:
                values = [element(row, first + i) for i in range(ELEMENTS_AT_ONCE)]
                store(out.at(row, left) + first * self.item_size, from_lanes(values))
            with loop(whole, count) as column:
                store(out.at(row, left + column), element(row, column))

    def _copy_rows(self, frame: Frame, offsets: Vector, top: Vector, count: Vector) -> None:
        size, x = frame.columns * self.item_size, frame.inputs[0].at(top)

        def source_of(row: Vector) -> Vector:
            return x + load(offsets + 8 * row, INT64)

        def each_row(
            condition: Vector, copy: Callable[[Vector, Vector], None], ahead: int = 0
        ) -> None:
            with when(condition), loop(0, count) as row:
                if ahead:
                    prefetch(source_of(at_most(row + ahead, count - 1)))
                copy(frame.out.at(top + row), source_of(row))

        def pieces(piece: int, *offsets: Vector | int) -> Callable[[Vector, Vector], None]:
            def copy(target: Vector, source: Vector) -> None:
                for offset in offsets:
                    store(target + offset, load(source + offset, UINT8, piece))

            return copy

        def aligning_stores(target: Vector, source: Vector) -> None:
            pieces(register_bytes(), 0)(target, source)
            with loop(-target & (register_bytes() - 1), size - PIECE, PIECE) as offset:
                pieces(PIECE, offset)(target, source)
            pieces(PIECE, size - PIECE)(target, source)

        for piece in (2**power for power in range(PIECE.bit_length())):
            each_row(size == piece, pieces(piece, 0))
            each_row((size > piece) & (size < 2 * piece), pieces(piece, 0, size - piece))
        each_row((size >= 2 * PIECE) & (size < LIBRARY_ROW), aligning_stores, ROWS_AHEAD)
        each_row(size >= LIBRARY_ROW, partial(move_bytes, size=size), ROWS_AHEAD)

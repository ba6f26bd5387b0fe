"""The copy kernel. It copies between any two layouts, to stage transposed and short rows."""

import numpy as np

from qrun.kernels.core.dtypes import DType
from qrun.kernels.runtime.kernel.frame import Frame, StridedView
from qrun.kernels.vector.control import loop, when
from qrun.kernels.vector.memory import has_masks, load, prefetch, store
from qrun.kernels.vector.shuffles import transpose
from qrun.kernels.vector.strided import GATHERED_LANES, load_stepped
from qrun.kernels.vector.values import (
    Vector,
    VectorLike,
    at_most,
    constant,
    join,
    register_lanes,
    where,
)

LARGEST_BLOCK = 16  # rows of a transposed block, each of which takes a register
SCALAR_RUN = 4
INTERLEAVED = (2, 3, 4)  # so few columns have shuffles of their own


def write_copy(item_size: int, address: Vector) -> None:
    """Blocks are transposed in registers, unless the plane is too thin to fill enough of one."""
    frame = Frame(address)
    dtype = np.dtype(f"int{8 * item_size}")
    is_backwards = frame.inputs[0].row_stride < 0
    frame.out, frame.inputs[0] = target, source = [
        StridedView(
            where(is_backwards, g.at(frame.rows - 1), g.start),
            where(is_backwards, -g.row_stride, g.row_stride),
            g.step,
        )
        for g in (frame.out, frame.inputs[0])
    ]
    side, thickness = min(register_lanes(dtype), LARGEST_BLOCK), at_most(frame.rows, frame.columns)
    transposes = (target.step == item_size) & (source.row_stride == item_size)
    interleaves = transposes & (target.row_stride == frame.columns * item_size)
    interleaves &= (frame.columns >= INTERLEAVED[0]) & (frame.columns <= INTERLEAVED[-1])
    interleaves &= frame.rows >= side
    for columns in INTERLEAVED:
        with when(interleaves & (frame.columns == columns)):
            _interleave(frame, dtype, side, columns)
    transposes &= ~interleaves & (thickness >= (side // 4 + 1 if has_masks(dtype) else side))
    with when(transposes & (thickness >= side)):
        _transpose(frame, dtype, side, is_thin=False)
    if has_masks(dtype):
        with when(transposes & (thickness < side)):
            _transpose(frame, dtype, side, is_thin=True)
    with when(~transposes & ~interleaves):
        gathers = (target.step == item_size) & (frame.columns >= GATHERED_LANES)
        with when(gathers):
            _gather(frame, dtype)
        with when(~gathers):
            copy_singly(target, source, dtype, frame.rows, frame.columns)


def _gather(frame: Frame, dtype: DType) -> None:
    """A few columns at a time, so that their cache lines are still there for the next row."""
    source, lanes = frame.inputs[0], GATHERED_LANES
    with loop(0, frame.columns, lanes) as left, loop(0, frame.rows) as row:
        column = at_most(left, frame.columns - lanes)
        line = load_stepped(source.at(row, column), dtype, lanes, None, source.step, None)
        store(frame.out.at(row, column), line)


def _interleave(frame: Frame, dtype: DType, side: int, columns: int) -> None:
    with loop(0, frame.rows, side) as top:
        row = at_most(top, frame.rows - side)
        lines = [load(frame.inputs[0].at(row, i), dtype, side) for i in range(columns)]
        low, high = join(lines[:2]), join((lines * 2)[2:4])
        order = (column * side + i for i in range(side) for column in range(columns))
        store(frame.out.at(row), low.pick(order, high))


def _transpose(frame: Frame, dtype: DType, side: int, is_thin: bool) -> None:
    """The last blocks overlap those before them, so that only a thin plane has partial ones."""
    target, source = frame.out, frame.inputs[0]
    height, width = (
        at_most(n, side) if is_thin else constant(side) for n in (frame.rows, frame.columns)
    )
    with loop(0, frame.columns, side) as left, loop(0, frame.rows, side) as top:
        row, column = at_most(top, frame.rows - height), at_most(left, frame.columns - width)
        starts = [source.at(row, column + at_most(constant(i), width - 1)) for i in range(side)]
        lines = [load(start, dtype, side, height if is_thin else None) for start in starts]
        for start in () if is_thin else starts:
            prefetch(start + side * source.step)
        for i, line in enumerate(transpose(lines)):
            with when(i < height):
                store(target.at(row + i, column), line, width if is_thin else None)


def copy_singly(
    target: StridedView, source: StridedView, dtype: DType, rows: Vector, columns: Vector
) -> None:
    narrow = columns < rows  # the longer axis goes inside
    target, source = (
        StridedView(
            g.start, where(narrow, g.step, g.row_stride), where(narrow, g.row_stride, g.step)
        )
        for g in (target, source)
    )
    rows, columns = where(narrow, columns, rows), where(narrow, rows, columns)

    def move(row: Vector, column: VectorLike) -> None:
        store(target.at(row, column), load(source.at(row, column), dtype))

    with loop(0, rows) as row:
        with loop(0, columns & -SCALAR_RUN, SCALAR_RUN) as column:
            for i in range(SCALAR_RUN):
                move(row, column + i)
        with loop(columns & -SCALAR_RUN, columns) as column:
            move(row, column)

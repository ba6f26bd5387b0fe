"""Copies between any two layouts, with which the driver makes strided operands contiguous."""

import numpy as np

from qrun.kernels.dtypes import DType
from qrun.kernels.loops.frame import Frame, Grid
from qrun.kernels.vector.control import Variable, loop, when
from qrun.kernels.vector.memory import has_masks, load, prefetch, store, store_where
from qrun.kernels.vector.values import Operand, Vector, lane_numbers, register_lanes, where

VECTOR_STEPS = (1, -1, 2, 3, 4)
LARGEST_BLOCK = 16  # rows of a transposed block, each of which takes a register
SCALAR_RUN = 4


def write_mover(item_size: int, address: Vector) -> None:
    """Vector code moves the top left corner that it can, and scalar code the rest."""
    frame = Frame(address)
    dtype = np.dtype(f"int{8 * item_size}")
    target, source = frame.out, frame.inputs[0]
    rows, columns = Variable(frame.rows), Variable(0)
    with when(target.step.equals(item_size)):
        for step in VECTOR_STEPS:
            with when(source.step.equals(step * item_size)):
                columns.set(_gather(frame, dtype, step))
        with when(
            source.row_stride.equals(item_size) & columns.get().equals(0) & ~source.step.equals(0)
        ):
            side = min(register_lanes(dtype), LARGEST_BLOCK)
            rows.set(frame.rows & -side)
            columns.set(frame.columns & -side)
            _transpose(target, source, dtype, side, rows.get(), columns.get())
    if has_masks(dtype):
        with when(target.step.equals(2 * item_size) & source.step.equals(item_size)):
            columns.set(_scatter_to_every_other(frame, dtype))
    with loop(0, 2) as edge:
        right = edge.equals(0)
        top, left = where(right, 0, rows.get()), where(right, columns.get(), 0)
        width = where(right, frame.columns - left, columns.get())
        corners = (
            Grid(grid.at(top, left), grid.row_stride, grid.step) for grid in (target, source)
        )
        _move_singly(*corners, dtype, frame.rows - top, width)


def _gather(frame: Frame, dtype: DType, step: int) -> Vector:
    lanes = register_lanes(dtype)
    # A load takes in the gap after its last element, which the end of a row may not have.
    columns = (frame.columns - int(step > 1)) & -lanes
    with loop(0, frame.rows) as row, loop(0, columns, lanes) as column:
        lowest = frame.inputs[0].at(row, column + (lanes - 1 if step < 0 else 0))
        run = load(lowest, dtype, lanes * abs(step))
        store(frame.out.at(row, column), run.pick(range(run.lanes)[::step]))
    return columns


def _scatter_to_every_other(frame: Frame, dtype: DType) -> Vector:
    lanes = register_lanes(dtype) // 2
    columns = frame.columns & -lanes
    even = (lane_numbers(dtype, 2 * lanes) & 1).equals(0)
    with loop(0, frame.rows) as row, loop(0, columns, lanes) as column:
        run = load(frame.inputs[0].at(row, column), dtype, lanes)
        store_where(frame.out.at(row, column), run.pick(i // 2 for i in range(2 * lanes)), even)
    return columns


def _transpose(
    target: Grid, source: Grid, dtype: DType, side: int, rows: Vector, columns: Vector
) -> None:
    half = side // 2
    low = [i // 2 + side * (i % 2) for i in range(side)]
    high = [i + half for i in low]
    with loop(0, columns, side) as column, loop(0, rows, side) as row:
        lines = [load(source.at(row, column + i), dtype, side) for i in range(side)]
        for i in range(side):
            prefetch(source.at(row, column + (side + i)))
        for _ in range(half.bit_length()):  # log2(side) perfect shuffles are a transposition
            lines = [
                lines[i].pick(part, lines[i + half]) for i in range(half) for part in (low, high)
            ]
        for i, line in enumerate(lines):
            store(target.at(row + i, column), line)


def _move_singly(target: Grid, source: Grid, dtype: DType, rows: Vector, columns: Vector) -> None:
    narrow = columns < rows  # the longer axis goes inside
    target, source = (
        Grid(g.start, where(narrow, g.step, g.row_stride), where(narrow, g.row_stride, g.step))
        for g in (target, source)
    )
    rows, columns = where(narrow, columns, rows), where(narrow, rows, columns)

    def move(row: Vector, column: Operand) -> None:
        store(target.at(row, column), load(source.at(row, column), dtype))

    with loop(0, rows) as row:
        with loop(0, columns & -SCALAR_RUN, SCALAR_RUN) as column:
            for i in range(SCALAR_RUN):
                move(row, column + i)
        with loop(columns & -SCALAR_RUN, columns) as column:
            move(row, column)

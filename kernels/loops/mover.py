"""Copies between any two layouts, to line up transposed operands and short rows."""

from dataclasses import replace

import numpy as np

from qrun.kernels.dtypes import DType
from qrun.kernels.loops.frame import Frame, Grid
from qrun.kernels.vector.control import loop
from qrun.kernels.vector.memory import load, prefetch, store
from qrun.kernels.vector.shuffles import transpose
from qrun.kernels.vector.values import Operand, Vector, register_lanes, where

LARGEST_BLOCK = 16  # rows of a transposed block, each of which takes a register
SCALAR_RUN = 4


def write_mover(item_size: int, address: Vector) -> None:
    """Whole blocks are transposed in registers, and the edges left over move singly."""
    frame = Frame(address)
    dtype = np.dtype(f"int{8 * item_size}")
    target, source = frame.out, frame.inputs[0]
    side = min(register_lanes(dtype), LARGEST_BLOCK)
    transposes = target.step.equals(item_size) & source.row_stride.equals(item_size)
    rows, columns = frame.rows & -side, where(transposes, frame.columns & -side, 0)
    _transpose(target, source, dtype, side, rows, columns)
    with loop(0, 2) as edge:
        right = edge.equals(0)
        top, left = where(right, 0, rows), where(right, columns, 0)
        width = where(right, frame.columns - left, columns)
        corners = [replace(grid, start=grid.at(top, left)) for grid in (target, source)]
        _move_singly(corners[0], corners[1], dtype, frame.rows - top, width)


def _transpose(
    target: Grid, source: Grid, dtype: DType, side: int, rows: Vector, columns: Vector
) -> None:
    with loop(0, columns, side) as column, loop(0, rows, side) as row:
        lines = [load(source.at(row, column + i), dtype, side) for i in range(side)]
        for i in range(side):
            prefetch(source.at(row, column + (side + i)))
        for i, line in enumerate(transpose(lines)):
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

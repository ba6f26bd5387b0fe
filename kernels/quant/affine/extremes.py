"""The least and the greatest value, overall or by channel, in one pass that also finds NaN."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, Array, DType, is_number
from qrun.kernels.loops.reduce.kernel.chunks import REGISTERS, Place, streaming_reader
from qrun.kernels.quant.affine.kernel.formulas import Grid
from qrun.kernels.quant.dense import dense, dense_in_any_order
from qrun.kernels.runtime.dispatcher import native_array
from qrun.kernels.runtime.kernel import frame
from qrun.kernels.runtime.standalone import Share, load_as, parts_for, routine
from qrun.kernels.vector.control import Variable, loop, when
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.values import (
    Vector,
    across_lanes,
    at_least,
    at_most,
    constant,
    fma,
    in_pairs,
    register_lanes,
)

PICOSECONDS_PER_VALUE = 25
AT_ONCE = 4  # rows
WIDEST_REGISTER = 16
FOLDED_WIDTH = 256  # shorter rows are read several at a time


class NotFinite(ValueError):
    def __init__(self, message: str = "the values hold NaN or infinity, as float32") -> None:
        super().__init__(message)


def as_values(given: Any) -> Array:
    x = given if type(given) is np.ndarray and given.dtype == FLOAT32 else native_array(given)
    if not is_number(x.dtype):
        raise TypeError(f"expected real numbers, not {x.dtype}")
    return x


def _strangeness(terms: Sequence[Vector]) -> Vector:
    """Zero, or NaN if a term is not finite."""
    return reduce(lambda seen, term: fma(term, 0, seen), terms[1:], terms[0] * 0)


@routine
def _row_extremes(
    dtype: DType,
    grid: Grid | None,
    /,
    share: Share,
    x: Vector,
    outer: Vector,
    channels: Vector,
    step: Vector,
    length: Vector,
    lows: Vector,
    highs: Vector,
) -> Vector:
    """Given a grid, it writes scales and zero points in place of the lows and highs."""
    lanes = register_lanes(FLOAT32)
    seen = Variable(constant(0, FLOAT32, lanes))
    rows = frame.Grid(x, step * dtype.itemsize, constant(dtype.itemsize))
    with loop(*share.of(channels)) as channel:
        low, high = (Variable(constant(end, FLOAT32, lanes)) for end in (math.inf, -math.inf))

        def take(values: Vector) -> None:
            terms = values.spread(max(values.lanes, lanes)).split(lanes)
            low.set(at_most(low.get(), in_pairs(at_most, terms)))
            high.set(at_least(high.get(), in_pairs(at_least, terms)))
            seen.add(_strangeness(terms))

        with loop(0, outer) as turn:
            row, wide = turn * channels + channel, REGISTERS * lanes
            read = streaming_reader(rows, dtype, FLOAT32, length, wide)
            with loop(0, length & -wide, wide) as column:
                take(read(Place(row, column, wide, None)))
            with when(length >= lanes), loop(length & -wide, length, lanes) as column:
                take(read(Place(row, at_most(column, length - lanes), lanes, None)))  # some twice
            with when(length < lanes), loop(0, length) as column:
                take(read(Place(row, column, 1, None)))
        least, most = across_lanes(at_most, low.get()), across_lanes(at_least, high.get())
        if grid:
            grid.write(least, most, channel, lows, highs)
        else:
            store(lows + channel * 4, least)
            store(highs + channel * 4, most)
    return seen.get().is_nan().any()


@routine
def _column_extremes(
    dtype: DType,
    /,
    share: Share,
    x: Vector,
    size: Vector,
    width: Vector,
    lows: Vector,
    highs: Vector,
) -> Vector:
    lanes = register_lanes(FLOAT32)
    seen = Variable(constant(0, FLOAT32, lanes))
    with loop(*share.of((size + width - 1) // width), AT_ONCE) as top:
        starts = [at_most((top + i) * width, size - width) for i in range(AT_ONCE)]
        with loop(0, width, lanes) as next_column:
            column = at_most(next_column, width - lanes)
            terms = [load_as(FLOAT32, x, dtype, start + column, lanes) for start in starts]
            for ends, combine in ((lows, at_most), (highs, at_least)):
                at = ends + (share.part * width + column) * 4
                store(at, combine(load(at, FLOAT32, lanes), in_pairs(combine, terms)))
            seen.add(_strangeness(terms))
    return seen.get().is_nan().any()


def _of_rows(x: Array, parts: int, *layout: int) -> tuple[Array, Array]:
    lows, highs = np.empty(layout[1], FLOAT32), np.empty(layout[1], FLOAT32)
    if _row_extremes(x.dtype, None)(parts, (x, *layout, lows, highs)):
        raise NotFinite
    return lows, highs


def _of_columns(x: Array, parts: int, folds: int, channels: int, inner: int) -> tuple[Array, Array]:
    width = folds * channels * inner
    parts = max(1, min(parts, x.size // width // (4 * AT_ONCE)))
    lows = np.full((parts * folds, channels, inner), math.inf, FLOAT32)
    highs = -lows
    if _column_extremes(x.dtype)(parts, (x, x.size, width, lows, highs)):
        raise NotFinite
    return np.minimum.reduce(lows, (0, 2)), np.maximum.reduce(highs, (0, 2))


def extremes(x: Array, axis: int | None = None) -> tuple[Array, Array]:
    """Two float32 vectors with an entry for each index of the axis, or else one entry."""
    parts = parts_for(x.size * PICOSECONDS_PER_VALUE)
    if axis is None:
        step = x.size // parts
        lows, highs = _of_rows(dense_in_any_order(x), parts, 1, parts, step, step + x.size % parts)
        return (
            (lows, highs)
            if parts == 1
            else (lows[lows.argmin(), None], highs[highs.argmax(), None])
        )
    if x.flags.f_contiguous:
        x, axis = x.T, x.ndim - 1 - axis
    x = dense(x)
    outer, channels, inner = (
        math.prod(x.shape[:axis]),
        x.shape[axis],
        math.prod(x.shape[axis + 1 :]),
    )
    if inner >= WIDEST_REGISTER or outer == 1 or x.size < FOLDED_WIDTH:
        return _of_rows(x, min(parts, channels or 1), outer, channels, inner, inner)
    return _of_columns(
        x, parts, min(outer, -(-FOLDED_WIDTH // (channels * inner))), channels, inner
    )


def whole_qparams(x: Array, grid: Grid) -> tuple[Array, Array]:
    """For the range of all the values, in one step where one thread reads them."""
    size = x.size
    if parts_for(size * PICOSECONDS_PER_VALUE) > 1:
        return grid.qparams(*extremes(x), ())
    scale, zero = grid.blanks(())
    if _row_extremes(x.dtype, grid)(1, (dense_in_any_order(x), 1, 1, size, size, scale, zero)):
        raise NotFinite
    return scale, zero

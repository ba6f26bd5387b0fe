"""The least and the greatest value, overall or by channel, in one pass that also finds NaN."""

import math
from typing import Any

import numpy as np

from qrun.kernels.core.arguments import native_array
from qrun.kernels.core.dtypes import FLOAT32, Array, is_number
from qrun.kernels.quant.affine.encoding import NotFinite
from qrun.kernels.quant.affine.kernel.extremes import ROWS_AT_ONCE, column_extremes, row_extremes
from qrun.kernels.quant.affine.qparams import empty_qparams, qparams_for
from qrun.kernels.quant.affine.targets import Scheme
from qrun.kernels.quant.dense import dense, dense_in_any_order
from qrun.kernels.runtime.standalone import parts_for

PICOSECONDS_PER_VALUE = 25
WIDEST_REGISTER = 16
FOLDED_WIDTH = 256  # shorter rows are read several at a time


def as_values(given: Any) -> Array:
    x = given if type(given) is np.ndarray and given.dtype == FLOAT32 else native_array(given)
    if not is_number(x.dtype):
        raise TypeError(f"expected real numbers, not {x.dtype}")
    return x


def _of_rows(x: Array, parts: int, *layout: int) -> tuple[Array, Array]:
    lows, highs = np.empty(layout[1], FLOAT32), np.empty(layout[1], FLOAT32)
    if row_extremes(x.dtype, None)(parts, (x, *layout, lows, highs)):
        raise NotFinite
    return lows, highs


def _of_columns(x: Array, parts: int, folds: int, channels: int, inner: int) -> tuple[Array, Array]:
    width = folds * channels * inner
    parts = max(1, min(parts, x.size // width // (4 * ROWS_AT_ONCE)))
    lows = np.full((parts * folds, channels, inner), math.inf, FLOAT32)
    highs = -lows
    if column_extremes(x.dtype)(parts, (x, x.size, width, lows, highs)):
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


def whole_qparams(x: Array, scheme: Scheme) -> tuple[Array, Array]:
    """For the range of all the values, in one step where one thread reads them."""
    size = x.size
    if parts_for(size * PICOSECONDS_PER_VALUE) > 1:
        return qparams_for(scheme, *extremes(x), ())
    scale, zero = empty_qparams(scheme, ())
    if row_extremes(x.dtype, scheme)(1, (dense_in_any_order(x), 1, 1, size, size, scale, zero)):
        raise NotFinite
    return scale, zero

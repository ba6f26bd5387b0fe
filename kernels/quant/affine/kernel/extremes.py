"""The least and greatest values. Each kernel returns whether it met NaN or infinity."""

import math
from collections.abc import Sequence
from functools import reduce

from qrun.kernels.core.dtypes import FLOAT32, DType
from qrun.kernels.loops.reduce.kernel.chunks import REGISTERS, Chunk, streaming_reader
from qrun.kernels.quant.affine.kernel.qparams import store_qparams
from qrun.kernels.quant.affine.targets import Scheme
from qrun.kernels.runtime.kernel.frame import StridedView
from qrun.kernels.runtime.standalone import ThreadShare, standalone_kernel
from qrun.kernels.vector.control import Variable, loop, when
from qrun.kernels.vector.memory import load, load_as, store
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

ROWS_AT_ONCE = 4


def _nan_unless_finite(terms: Sequence[Vector]) -> Vector:
    """Zero, or NaN if a term is not finite."""
    return reduce(lambda seen, term: fma(term, 0, seen), terms[1:], terms[0] * 0)


@standalone_kernel
def row_extremes(
    dtype: DType,
    scheme: Scheme | None,
    /,
    share: ThreadShare,
    x: Vector,
    outer: Vector,
    channels: Vector,
    step: Vector,
    length: Vector,
    lows: Vector,
    highs: Vector,
) -> Vector:
    """For `outer` rows of each channel in turn. Rows have `length` values, and start `step` apart.

    Given a scheme, it writes scales and zero points instead of the lows and highs.
    """
    lanes = register_lanes(FLOAT32)
    seen = Variable(constant(0, FLOAT32, lanes))
    rows = StridedView(x, step * dtype.itemsize, constant(dtype.itemsize))
    with loop(*share.of(channels)) as channel:
        low, high = (Variable(constant(end, FLOAT32, lanes)) for end in (math.inf, -math.inf))

        def take(values: Vector) -> None:
            terms = values.spread(max(values.lanes, lanes)).split(lanes)
            low.set(at_most(low.get(), in_pairs(at_most, terms)))
            high.set(at_least(high.get(), in_pairs(at_least, terms)))
            seen.add(_nan_unless_finite(terms))

        with loop(0, outer) as turn:
            row, wide = turn * channels + channel, REGISTERS * lanes
            read = streaming_reader(rows, dtype, FLOAT32, length, wide)
            with loop(0, length & -wide, wide) as column:
                take(read(Chunk(row, column, wide, None)))
            with when(length >= lanes), loop(length & -wide, length, lanes) as column:
                take(read(Chunk(row, at_most(column, length - lanes), lanes, None)))  # overlapping
            with when(length < lanes), loop(0, length) as column:
                take(read(Chunk(row, column, 1, None)))
        least, most = across_lanes(at_most, low.get()), across_lanes(at_least, high.get())
        if scheme:
            store_qparams(scheme, least, most, channel, lows, highs)
        else:
            store(lows + channel * 4, least)
            store(highs + channel * 4, most)
    return seen.get().is_nan().any()


@standalone_kernel
def column_extremes(
    dtype: DType,
    /,
    share: ThreadShare,
    x: Vector,
    size: Vector,
    width: Vector,
    lows: Vector,
    highs: Vector,
) -> Vector:
    """For each column of rows of `width` values. Each thread updates its row of lows and highs."""
    lanes = register_lanes(FLOAT32)
    seen = Variable(constant(0, FLOAT32, lanes))
    with loop(*share.of((size + width - 1) // width), ROWS_AT_ONCE) as top:
        starts = [at_most((top + i) * width, size - width) for i in range(ROWS_AT_ONCE)]
        with loop(0, width, lanes) as next_column:
            column = at_most(next_column, width - lanes)
            terms = [load_as(FLOAT32, x, dtype, start + column, lanes) for start in starts]
            for ends, combine in ((lows, at_most), (highs, at_least)):
                at = ends + (share.part * width + column) * 4
                store(at, combine(load(at, FLOAT32, lanes), in_pairs(combine, terms)))
            seen.add(_nan_unless_finite(terms))
    return seen.get().is_nan().any()

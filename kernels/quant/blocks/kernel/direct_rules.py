"""Quantizers whose scale follows from a block's extremes."""

import math
from collections.abc import Callable
from functools import singledispatch

import numpy as np

from qrun.kernels.core.dtypes import FLOAT16, FLOAT32, INT16, INT32
from qrun.kernels.quant.blocks.format import InversePeak, Magnitude, Peak, PowerOfTwo, Span
from qrun.kernels.quant.blocks.kernel.tile import BlockTile
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.floats import frexp, round_half_away
from qrun.kernels.vector.shuffles import reduce_rows, step_function
from qrun.kernels.vector.spilled import Spilled
from qrun.kernels.vector.values import (
    ROUNDER,
    Vector,
    add_pairwise,
    at_least,
    at_most,
    constant,
    join,
    register_lanes,
    where,
)


@singledispatch
def quantize_tile(rule: object, tile: BlockTile) -> None:
    raise NotImplementedError(rule)


def nearest(x: Vector) -> Vector:
    """Ties to even, by ggml's method, which wraps around beyond 2^22 and takes NaN to 0."""
    return ((x + ROUNDER).bits() & 0x7FFFFF | 0x4B000000).view(FLOAT32) - ROUNDER


def _inverse(d: Vector) -> tuple[Vector, Vector]:
    """1 / d, or zero where that is not finite; and where it overflowed although d is not zero."""
    inverse = 1 / d
    is_finite = abs(inverse) < math.inf
    return where(is_finite, inverse, 0), ~is_finite & (d != 0)


def _peak(tile: BlockTile) -> Vector:
    most, least = tile.reduce(at_least), tile.reduce(at_most)
    return tile.first_of_size(where(most > -least, most, least), (most == -least) & (most > 0)) + 0


def _largest(tile: BlockTile) -> Vector:
    return tile.reduce(at_least, abs)


def _write(tile: BlockTile, encode: Callable[[Vector, Vector], Vector], **fields: Vector) -> None:
    """`encode` gives a block's codes from its values and its index."""
    format = tile.format
    stored = {name: Spilled(convert(value, format.layout[name])) for name, value in fields.items()}
    with tile.each_block() as (index, block):
        codes = encode(tile.group(index), index)
        block.write(format.codes, codes)
        for name, values in stored.items():
            block.set(name, values[index])
        if "sums" in format.fields:
            block.set(
                "sums", convert(reduce_rows((codes - format.zero).split(16), Vector.__add__), INT16)
            )


@quantize_tile.register
def _(rule: Peak, tile: BlockTile) -> None:
    format = tile.format
    d = _peak(tile) / -format.zero
    inverse, overflows = _inverse(d)
    multipliers, biases = (
        Spilled(inverse),
        Spilled(where(overflows, 0, constant(format.zero + 0.5, FLOAT32))),
    )
    _write(
        tile,
        lambda x, i: at_most(convert(x * multipliers[i] + biases[i], INT32), format.largest_code),
        d=d,
    )


@quantize_tile.register
def _(rule: Span, tile: BlockTile) -> None:
    least = tile.reduce(at_most)
    least = tile.first_of_size(least, least == 0)
    top = tile.format.largest_code
    d = (tile.reduce(at_least) - least + 0) / top
    multipliers, minima = Spilled(_inverse(d)[0]), Spilled(least)

    def encode(x: Vector, i: Vector) -> Vector:
        scaled = at_most(x - minima[i], float(np.finfo(FLOAT32).max)) * multipliers[i]
        return at_most(convert(scaled + 0.5, INT32), top)

    _write(tile, encode, d=d, m=least)


@quantize_tile.register
def _(rule: Magnitude, tile: BlockTile) -> None:
    format = tile.format
    d = _largest(tile) / rule.top
    multipliers = Spilled(_inverse(d)[0])
    side = min(tile.lanes, register_lanes(INT32))
    sums = Spilled(constant(0, INT32, side), tile.lanes)

    def encode(x: Vector, i: Vector) -> Vector:
        levels = round_half_away(x * multipliers[i])
        if "s" in format.fields:
            sums.put(i, add_pairwise(levels.split(side)))
        return levels + format.zero

    _write(tile, encode, d=d)
    if "s" in format.fields:
        rows = [sums.get(at_most(tile.blocks - 1, i)) for i in range(tile.lanes)]
        squares = (rows[first : first + side] for first in range(0, tile.lanes, side))
        totals = join([reduce_rows(square, Vector.__add__) for square in squares])
        products = Spilled(convert(d * convert(totals, FLOAT32), FLOAT16))
        with tile.each_block() as (index, block):
            block.set("s", products[index])


@quantize_tile.register
def _(rule: InversePeak, tile: BlockTile) -> None:
    peak = _peak(tile)
    multiplier = -rule.top / peak
    multipliers = Spilled(where(abs(multiplier) < math.inf, multiplier, 0))

    def encode(x: Vector, i: Vector) -> Vector:
        return (x * multipliers[i] + ROUNDER).bits() - (
            int(np.float32(ROUNDER).view(np.int32)) - tile.format.zero
        )

    _write(tile, encode, d=where(peak == 0, 0, 1 / multiplier))


@quantize_tile.register
def _(rule: PowerOfTwo, tile: BlockTile) -> None:
    largest = _largest(tile)
    mantissa, exponent = frexp(largest)
    # Just below a power of two, a float32 logarithm rounds up to the whole number.
    rounds_up = (exponent + 1 + (mantissa - 2) * (0.5 / math.log(2))) == exponent + 1
    floor = where(largest > 0, where(rounds_up, exponent + 1, exponent), -125)
    e = convert(floor + 125, INT32) & 0xFF
    multipliers = Spilled(
        (at_least(254 - e, 0) << 23).view(FLOAT32)
    )  # half of 1 / scale, which may overflow
    sizes = np.array(tile.format.levels[:8], np.float32)
    edges = np.nextafter((sizes[1:] + sizes[:-1]) / 4, np.float32(np.inf)).tolist()  # ties go down

    def encode(x: Vector, i: Vector) -> Vector:
        code = convert(step_function(abs(x) * multipliers[i], edges, range(8), 0.25), INT32)
        return where((x < 0) & (code > 0), code + 8, code)

    _write(tile, encode, e=e)

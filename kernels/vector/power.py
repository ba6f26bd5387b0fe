"""x to the power y, as exp(y log x) with the logarithm in twice the working precision."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import reduce
from operator import or_

import numpy as np

from qrun.kernels.core.dtypes import BOOL, Array, DType
from qrun.kernels.vector.coefficients import LOG1P
from qrun.kernels.vector.control import Variable, when
from qrun.kernels.vector.floats import copysign, exact_sum, is_whole, polynomial, precise_fma, sqrt
from qrun.kernels.vector.math import EXP_LIMIT, LN2, around_one, bounded_exp
from qrun.kernels.vector.memory import lookup
from qrun.kernels.vector.values import Vector, alike, constant, fma, where

TABLE_BYTES = 128
SIMPLE_POWERS: dict[float, Callable[[Vector], Vector]] = {
    2.0: lambda x: x * x,
    3.0: lambda x: x * x * x,
    0.5: lambda x: where(x == -math.inf, math.inf, sqrt(x) + 0),
    -1.0: lambda x: 1 / x,
    1.0: lambda x: x,
}


def _log_tables(dtype: DType) -> list[Array]:
    """For evenly spaced mantissas: a short inverse, and the mantissa's logarithm in two parts.

    The inverse times a mantissa, less one, is exact; so is a high part plus a multiple of ln 2's.
    """
    count = TABLE_BYTES // dtype.itemsize
    grid = LN2[dtype.itemsize][0].as_integer_ratio()[1]
    inverses = [round(2 * count * count / (count + i)) / (2 * count) for i in range(count)]
    logs = [-Decimal(inverse).ln() for inverse in inverses]
    highs = [round(log * grid) / grid for log in logs]
    lows = [float(log - Decimal(high)) for log, high in zip(logs, highs, strict=True)]
    return [np.array(table, dtype) for table in (inverses, highs, lows)]


def _long_log(x: Vector) -> tuple[Vector, Vector]:
    """log|x| as a sum of two floats, since the exponential multiplies its error by up to 750."""
    tables = _log_tables(x.dtype)
    spacing = 1 / tables[0].size
    m, e = around_one(x, 2 - spacing / 2)
    index = (m + spacing / float(np.finfo(x.dtype).eps)).bits()
    inverse, log_high, log_low = (lookup(table, index) for table in tables)
    r = precise_fma(m, inverse, -1)
    ln2_high, ln2_low = LN2[x.dtype.itemsize]
    linear, linear_error = exact_sum(fma(e, ln2_high, log_high), r)
    half = r * -0.5
    quadratic = fma(half, r, linear)
    errors = linear_error + precise_fma(half, r, linear - quadratic) + fma(e, ln2_low, log_low)
    return exact_sum(quadratic, fma(r * r * r, polynomial(r, LOG1P[x.dtype.itemsize]), errors))


def _at_edges(x: Vector, y: Vector, result: Vector, out_of_range: Vector) -> Vector:
    """C's rules for overflow, zeros, infinities, NaN and negative bases."""
    size = abs(x)
    result = where(out_of_range, where((size > 1) ^ (y > 0), 0, alike(math.inf, x)[0]), result)
    result = where(is_whole(y) & ~is_whole(y * 0.5), copysign(result, x), result)
    undefined = (x < 0) & (x > -math.inf) & ~is_whole(y)
    result = where(undefined | x.is_nan() | y.is_nan(), math.nan, result)
    return where((y == 0) | (x == 1) | ((size == 1) & (abs(y) == math.inf)), 1, result)


def _any_power(x: Vector, y: Vector) -> Vector:
    high, low = _long_log(x)
    product = high * y
    result = Variable(bounded_exp(product, fma(low, y, precise_fma(high, y, -product))))
    in_range = abs(product) < EXP_LIMIT[x.dtype.itemsize]
    with when(~(in_range & (x > 0)).all()):
        result.set(_at_edges(x, y, result.get(), ~in_range))
    return result.get()


def power(x: Vector, y: Vector) -> Vector:
    """Each lane's result depends on that lane alone, whichever branches its neighbours take."""
    x, y = alike(x, y)
    result, all_simple = Variable(x), Variable(constant(False, BOOL))
    has_short_exponent = ((y.bits() & 0xFFFFF) == 0).any()  # one test rules out all of them
    with when(has_short_exponent):
        all_simple.set(reduce(or_, [y == exponent for exponent in SIMPLE_POWERS]).all())
    with when(~all_simple.get()):
        result.set(_any_power(x, y))
    with when(has_short_exponent):
        for exponent, formula in SIMPLE_POWERS.items():
            with when((y == exponent).any()):
                result.set(where(y == exponent, formula(x), result.get()))
    return result.get()

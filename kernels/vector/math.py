"""Transcendental functions of float32 and float64 vectors."""

import math

from qrun.kernels.vector.coefficients import ERFC, EXPM1, LOG, LONG_LOG
from qrun.kernels.vector.control import Variable, when
from qrun.kernels.vector.floats import (
    copysign,
    exact_product,
    exact_sum,
    frexp,
    is_whole,
    ldexp,
    polynomial,
    round_product,
    sqrt,
)
from qrun.kernels.vector.values import Vector, alike, at_least, at_most, clamp, fma, where

# Constants by item size. The high part of ln 2 times any exponent is exact.
LN2 = {
    4: (0.693145751953125, 1.4286068203094173e-06),
    8: (0.6931471803691238, 1.9082149292705877e-10),
}
TWO_THIRDS_LOW = {4: -(2.0**-24) / 3, 8: 2.0**-53 / 3}
EXP_LIMIT = {4: 120.0, 8: 760.0}  # beyond it, even x * exp(-x) is zero
TANH_LIMIT = {4: 10.0, 8: 20.0}  # beyond it, tanh rounds to 1
ERF_LIMIT = {4: 4.0, 8: 6.0}


def _reduce(x: Vector) -> tuple[Vector, Vector]:
    """r and k with x = r + k ln 2."""
    high, low = LN2[x.dtype.itemsize]
    k = round_product(x, 1 / math.log(2))
    return fma(k, -low, fma(k, -high, x)), k


def _exp_near_zero(r: Vector) -> Vector:
    return polynomial(r, (1.0, 1.0, *EXPM1[r.dtype.itemsize]))


def _expm1(x: Vector) -> Vector:
    """For x whose exponential is a normal number."""
    r, k = _reduce(x)
    near_zero = fma(r * r, polynomial(r, EXPM1[x.dtype.itemsize]), r)
    scale = ldexp(alike(1.0, x)[0], k)
    return fma(scale, near_zero, scale - 1)


def _bounded_exp(x: Vector) -> Vector:
    r, k = _reduce(x)
    return ldexp(_exp_near_zero(r), k)


def exp(x: Vector) -> Vector:
    limit = EXP_LIMIT[x.dtype.itemsize]
    return _bounded_exp(clamp(x, -limit, limit))


def tanh(x: Vector) -> Vector:
    size = at_most(abs(x), TANH_LIMIT[x.dtype.itemsize])
    grown = _expm1(size + size)
    return copysign(grown / (grown + 2), x)


def sigmoid(x: Vector) -> Vector:
    small = _bounded_exp(at_least(-abs(x), -EXP_LIMIT[x.dtype.itemsize]))
    return where(x < 0, small, 1) / (1 + small)


def silu(x: Vector) -> Vector:
    falling = at_least(-abs(x), -EXP_LIMIT[x.dtype.itemsize])
    r, k = _reduce(falling)
    fraction = _exp_near_zero(r)
    # Scaling the product, not the exponential, keeps its digits where that is subnormal.
    numerator = where(x < 0, ldexp(falling * fraction, k), x)
    return _nan_at_minus_infinity(numerator / (1 + ldexp(fraction, k)), x)


def _log_erfc(size: Vector) -> Vector:
    bounded = at_most(size, ERF_LIMIT[size.dtype.itemsize])
    return fma(-bounded, polynomial(bounded, ERFC[size.dtype.itemsize]), -bounded)


def erf(x: Vector) -> Vector:
    return copysign(_expm1(_log_erfc(abs(x))), x)


def gelu(x: Vector) -> Vector:
    size = abs(x) * math.sqrt(0.5)
    tail = where(size > ERF_LIMIT[x.dtype.itemsize], 0, _bounded_exp(_log_erfc(size)))
    return x * where(x < 0, 0.5 * tail, fma(-0.5, tail, 1))


def _nan_at_minus_infinity(result: Vector, x: Vector) -> Vector:
    """As the defining formula gives, where it multiplies infinity by zero."""
    return where(x.equals(-math.inf), math.nan, result)


def _around_one(x: Vector) -> tuple[Vector, Vector]:
    """f and e with |x| = (1 + f) 2^e and 1 + f within a factor sqrt(2) of 1."""
    mantissa, exponent = frexp(x)
    large = mantissa > math.sqrt(2)
    return where(large, mantissa * 0.5, mantissa) - 1, where(large, exponent + 1, exponent)


def log(x: Vector) -> Vector:
    f, e = _around_one(x)
    s = f / (f + 2)
    z = s * s
    near_one = fma(s, fma(z, polynomial(z, LOG[x.dtype.itemsize]), -f), f)
    high, low = LN2[x.dtype.itemsize]
    return where(x < 0, math.nan, fma(e, high, fma(e, low, near_one)))


def _long_log(x: Vector) -> tuple[Vector, Vector]:
    """log|x| as a sum of two floats, since `power` multiplies its error by up to 750."""
    size = x.dtype.itemsize
    f, e = _around_one(x)
    divisor, divisor_low = exact_sum(alike(2.0, f)[0], f)
    inverse = 1 / divisor
    s = f * inverse
    back, back_low = exact_product(s, divisor)
    s_low = fma(-s, divisor_low, f - back - back_low) * inverse
    z, z_low = exact_product(s, s)
    cube, cube_low = exact_product(z, s)
    third, third_low = exact_product(cube, 2 / 3)
    rest = fma(cube, fma(z, polynomial(z, LONG_LOG[size]), TWO_THIRDS_LOW[size]), third_low)
    rest = fma(fma(z_low, s, cube_low), 2 / 3, rest)
    rest = fma(s_low, fma(z, 2, 2), rest)
    high, low = LN2[size]
    total, first_error = exact_sum(e * high, s + s)
    total, second_error = exact_sum(total, third)
    return exact_sum(total, fma(e, low, rest) + (first_error + second_error))


def _power_of_size(x: Vector, y: Vector) -> Vector:
    """|x|^y for finite operands and x other than 0."""
    high, low = _long_log(x)
    product, product_low = exact_product(high, y)
    limit = EXP_LIMIT[x.dtype.itemsize]
    r, k = _reduce(clamp(product, -limit, limit))
    return ldexp(_exp_near_zero(where(abs(product) < limit, r + fma(low, y, product_low), r)), k)


def _power_at_edges(x: Vector, y: Vector, result: Vector) -> Vector:
    """C's rules for zeros, infinities, NaN and negative bases."""
    size, endless = abs(x), abs(y).equals(math.inf)
    limit = where((size > 1) ^ (y > 0), 0, alike(math.inf, x)[0])
    result = where(size.equals(0) | size.equals(math.inf) | endless, limit, result)
    result = where(is_whole(y) & ~is_whole(y * 0.5), copysign(result, x), result)
    undefined = (x < 0) & (x > -math.inf) & ~is_whole(y)
    result = where(undefined | x.is_nan() | y.is_nan(), math.nan, result)
    return where(y.equals(0) | x.equals(1) | (size.equals(1) & endless), 1, result)


SIMPLE_POWERS = {
    2.0: lambda x: x * x,
    3.0: lambda x: x * x * x,
    0.5: lambda x: where(x.equals(-math.inf), math.inf, sqrt(x) + 0),
    -1.0: lambda x: 1 / x,
    1.0: lambda x: x,
}


def power(x: Vector, y: Vector) -> Vector:
    """Each lane's result depends on that lane alone, whichever branches its neighbours take."""
    x, y = alike(x, y)
    result = Variable(x * x)
    with when(~y.equals(2).all()):
        simple = y.equals(2)
        for exponent in SIMPLE_POWERS:
            simple |= y.equals(exponent)
        with when(~simple.all()):
            result.set(_power_of_size(x, y))
            with when(~((x > 0) & (x + abs(y) < math.inf)).all()):
                result.set(_power_at_edges(x, y, result.get()))
        with when(simple.any()):
            for exponent, formula in SIMPLE_POWERS.items():
                with when(y.equals(exponent).any()):
                    result.set(where(y.equals(exponent), formula(x), result.get()))
    return result.get()

"""Transcendental functions of float32 and float64 vectors."""

import math

from qrun.kernels.vector.coefficients import ERFC, EXPM1, LOG
from qrun.kernels.vector.floats import (
    copysign,
    frexp,
    ldexp,
    polynomial,
    round_product,
)
from qrun.kernels.vector.values import Vector, alike, at_least, at_most, clamp, fma, where

# Constants by item size. The high part of ln 2 times any exponent is exact.
LN2 = {
    4: (0.693145751953125, 1.4286068203094173e-06),
    8: (0.6931471803691238, 1.9082149292705877e-10),
}
EXP_LIMIT = {4: 120.0, 8: 760.0}  # beyond it, even x * exp(-x) is zero
TANH_LIMIT = {4: 10.0, 8: 20.0}  # beyond it, tanh rounds to 1
SIGMOID_IS_ONE = 40.0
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
    scale = ldexp(alike(1.0, x)[0], k, is_normal=True)
    return fma(scale, near_zero, scale - 1)


def bounded_exp(x: Vector, correction: Vector | None = None) -> Vector:
    """exp(x + correction), for |x| up to `EXP_LIMIT` and a tiny correction."""
    r, k = _reduce(x)
    return ldexp(_exp_near_zero(r if correction is None else r + correction), k)


def exp(x: Vector) -> Vector:
    limit = EXP_LIMIT[x.dtype.itemsize]
    return bounded_exp(clamp(x, -limit, limit))


def tanh(x: Vector) -> Vector:
    size = at_most(abs(x), TANH_LIMIT[x.dtype.itemsize])
    grown = _expm1(size + size)
    return copysign(grown / (grown + 2), x)


def _falling(x: Vector) -> Vector:
    """-|x|, but no further than matters, since underflow is slow on some CPUs."""
    return at_least(-abs(at_most(x, SIGMOID_IS_ONE)), -EXP_LIMIT[x.dtype.itemsize])


def sigmoid(x: Vector) -> Vector:
    small = bounded_exp(_falling(x))
    return where(x < 0, small, 1) / (1 + small)


def silu(x: Vector) -> Vector:
    falling = _falling(x)
    r, k = _reduce(falling)
    fraction = _exp_near_zero(r)
    # Scaling the product, not the exponential, keeps its digits where that is subnormal.
    numerator = where(x < 0, ldexp(falling * fraction, k), x)
    # The defining formula multiplies minus infinity by zero.
    return where(x == -math.inf, math.nan, numerator / (1 + ldexp(fraction, k)))


def erf(x: Vector) -> Vector:
    size = at_most(abs(x), ERF_LIMIT[x.dtype.itemsize])
    return copysign(_expm1(fma(-size, polynomial(size, ERFC[x.dtype.itemsize]), -size)), x)


def gelu(x: Vector) -> Vector:
    first, *rest = ERFC[x.dtype.itemsize]
    scaled = [-c * math.sqrt(0.5) ** n for n, c in enumerate([math.log(2), 1 + first, *rest])]
    r, k = _reduce(polynomial(abs(x), scaled))
    tail = ldexp(_exp_near_zero(r), k, is_normal=True)  # or else it is dropped
    tail = where(abs(x) > ERF_LIMIT[x.dtype.itemsize] * math.sqrt(2), 0, tail)
    return x * where(x < 0, tail, 1 - tail)


def around_one(x: Vector, top: float) -> tuple[Vector, Vector]:
    """m and e with |x| = m 2^e and m from top / 2 up to `top`."""
    mantissa, exponent = frexp(x)
    large = mantissa >= top
    return where(large, mantissa * 0.5, mantissa), where(large, exponent + 1, exponent)


def log(x: Vector) -> Vector:
    m, e = around_one(x, math.sqrt(2))
    f = m - 1
    s = f / (f + 2)
    z = s * s
    near_one = fma(s, fma(z, polynomial(z, LOG[x.dtype.itemsize]), -f), f)
    high, low = LN2[x.dtype.itemsize]
    return where(x < 0, math.nan, fma(e, high, fma(e, low, near_one)))

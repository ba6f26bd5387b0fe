"""Ops of one input."""

import builtins

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, FLOATS, NUMBERS, SIGNED
from qrun.kernels.ops import references
from qrun.kernels.ops.declare import elementwise
from qrun.kernels.vector import floats, math
from qrun.kernels.vector.values import Vector, VectorLike, at_least, at_most, clamp, fma, where

POSITIVE = (0.01, 10.0)


@elementwise(NUMBERS, np.copy, flops=0)
def copy(x: Vector) -> Vector:
    """x"""
    return x


@elementwise(SIGNED, np.negative, flops=1)
def neg(x: Vector) -> Vector:
    """-x"""
    return -x


@elementwise(SIGNED, np.abs, flops=1)
def abs(x: Vector) -> Vector:
    """The absolute value of x"""
    return builtins.abs(x)


@elementwise(SIGNED, references.relu, flops=1)
def relu(x: Vector) -> Vector:
    """max(x, 0)"""
    return at_least(x, 0)


@elementwise(FLOATS, lambda x, slope: np.where(x < 0, x * slope, x), flops=2, ulps=1.5)
def leaky_relu(x: Vector, *, slope: VectorLike = 0.01) -> Vector:
    """x, times slope where it is negative"""
    return where(x < 0, x * slope, x)


@elementwise(FLOATS, np.sqrt, flops=1, domain=[POSITIVE])
def sqrt(x: Vector) -> Vector:
    """The square root of x"""
    return floats.sqrt(x)


@elementwise(FLOATS, np.exp, flops=22, ulps=2)
def exp(x: Vector) -> Vector:
    """e to the power x"""
    return math.exp(x)


@elementwise(FLOATS, np.log, flops=24, ulps=2, domain=[POSITIVE])
def log(x: Vector) -> Vector:
    """The natural logarithm of x"""
    return math.log(x)


@elementwise(FLOATS, np.tanh, flops=28, ulps=4)
def tanh(x: Vector) -> Vector:
    """The hyperbolic tangent of x"""
    return math.tanh(x)


@elementwise(FLOATS, lambda x: x * ((27 + x * x) / (27 + 9 * x * x)), flops=8, ulps=4)
def fast_tanh(x: Vector) -> Vector:
    """x (27 + x^2) / (27 + 9 x^2), unclamped"""
    # In float32 the square would overflow long before the result. Infinity still gives NaN.
    square = at_most(x * x, 1e30) if x.dtype == FLOAT32 else x * x
    return x * ((square + fma(x, 0, 27)) / fma(square, 9, 27))


@elementwise(FLOATS, references.sigmoid, flops=26, ulps=4)
def sigmoid(x: Vector) -> Vector:
    """1 / (1 + exp(-x))"""
    return math.sigmoid(x)


@elementwise(FLOATS, references.erf, flops=42, ulps=4)
def erf(x: Vector) -> Vector:
    """The error function of x"""
    return math.erf(x)


@elementwise(
    FLOATS,
    lambda x: x / 2 * (1 + references.erf(x * 0.5**0.5)),
    flops=40,
    ulps=4,
    terms=lambda x: np.minimum(np.abs(x), 1) / 2,
)
def gelu(x: Vector) -> Vector:
    """x (1 + erf(x / sqrt 2)) / 2"""
    return math.gelu(x)


@elementwise(FLOATS, references.silu, flops=30, ulps=4)
def silu(x: Vector) -> Vector:
    """x sigmoid(x)"""
    return math.silu(x)


@elementwise(FLOATS, lambda x: x * (np.clip(x + 3, 0, 6) / 6), flops=5, ulps=3)
def h_swish(x: Vector) -> Vector:
    """x min(max(x + 3, 0), 6) / 6"""
    return x * (clamp(x + 3, 0, 6) * (1 / 6))

"""Ops of two and three inputs."""

import numpy as np

from qrun.kernels.core.dtypes import FLOAT64, FLOATS, NUMBERS, SIGNED
from qrun.kernels.ops import references
from qrun.kernels.ops.declare import elementwise
from qrun.kernels.vector import math
from qrun.kernels.vector.power import power
from qrun.kernels.vector.values import Vector, at_least, at_most, where


@elementwise(NUMBERS, np.add, flops=1)
def add(x: Vector, y: Vector) -> Vector:
    """x + y"""
    return x + y


@elementwise(NUMBERS, np.subtract, flops=1)
def sub(x: Vector, y: Vector) -> Vector:
    """x - y"""
    return x - y


@elementwise(NUMBERS, np.multiply, flops=1)
def mul(x: Vector, y: Vector) -> Vector:
    """x y"""
    return x * y


@elementwise(
    FLOATS, np.divide, flops=1, domain=[None, (0.5, 2.0)], integers_become=lambda _: FLOAT64
)
def div(x: Vector, y: Vector) -> Vector:
    """x / y"""
    return x / y


@elementwise(
    FLOATS, np.power, flops=70, ulps=2, domain=[(0.1, 4.0), (-2.0, 2.0)], integers_become=None
)
def pow(x: Vector, y: Vector) -> Vector:
    """x to the power y"""
    return power(x, y)


@elementwise(NUMBERS, np.minimum, flops=1)
def minimum(x: Vector, y: Vector) -> Vector:
    """The smaller of x and y, or NaN if either is"""
    return where(y.is_nan(), y, at_most(x, y))


@elementwise(NUMBERS, np.maximum, flops=1)
def maximum(x: Vector, y: Vector) -> Vector:
    """The larger of x and y, or NaN if either is"""
    return where(y.is_nan(), y, at_least(x, y))


@elementwise(SIGNED, lambda x, y: references.relu(x + y), flops=2)
def fuse_add_relu(x: Vector, y: Vector) -> Vector:
    """relu(x + y)"""
    return at_least(x + y, 0)


@elementwise(
    FLOATS,
    lambda x, y: references.sigmoid(x + y),
    flops=27,
    ulps=4,
    # Rounding the sum moves a small result by up to |x + y| ULP.
    terms=lambda x, y: references.sigmoid(x + y) * np.clip(-(x + y), 1, 1000),
)
def fuse_add_sigmoid(x: Vector, y: Vector) -> Vector:
    """sigmoid(x + y)"""
    return math.sigmoid(x + y)


@elementwise(FLOATS, lambda x, y: np.tanh(x + y), flops=29, ulps=4)
def fuse_add_tanh(x: Vector, y: Vector) -> Vector:
    """tanh(x + y)"""
    return math.tanh(x + y)


@elementwise(
    NUMBERS, lambda x, y, z: x * y + z, flops=2, ulps=1.5, terms=lambda x, y, z: abs(x * y) + abs(z)
)
def fuse_mul_add3(x: Vector, y: Vector, z: Vector) -> Vector:
    """x y + z"""
    return x * y + z

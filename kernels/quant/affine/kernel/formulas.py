"""The element-wise steps of affine quantization, on the map loop."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, INT16, INT32, UINT8
from qrun.kernels.loops.map.plan import map_function
from qrun.kernels.quant.affine.targets import Target
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.values import (
    ROUNDER,
    Vector,
    VectorLike,
    at_most,
    clamp,
    where,
)

LARGEST = float(np.finfo(FLOAT32).max)


_step = partial(map_function, flops=6)


@_step(FLOAT32, FLOAT32)
def approach(old: Vector, new: Vector, *, share: VectorLike = 0.01) -> Vector:
    return clamp((old * 0.5 + (new * 0.5 - old * 0.5) * share) * 2, -LARGEST, LARGEST)


@cache
def encoder(target: Target) -> Callable[..., Any]:
    def encode(x: Vector, scale: Vector, zero: Vector) -> Vector:
        scaled, least = x * (1 / scale), target.lowest - zero
        bounded = at_most(where(scaled > least, scaled, least), target.highest - zero)  # NaN too
        return (bounded + ROUNDER).bits() + convert(zero, INT32)

    encode.__name__ = f"encode_{target}"
    return _step(FLOAT32, target.dtype)(encode)


@_step(FLOAT32, FLOAT32)
def decode(code: Vector, scale: Vector, zero: Vector) -> Vector:
    return clamp((code - zero) * scale, -LARGEST, LARGEST)


@_step(INT16, UINT8)
def pack_nibbles(pair: Vector) -> Vector:
    return pair & 0x0F | pair >> 4 & 0xF0


@_step(INT16, INT16)
def unpack_nibbles(byte: Vector) -> Vector:
    return byte << 12 >> 12 & 0xFF | byte << 8 >> 12 << 8

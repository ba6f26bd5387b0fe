"""The element-wise steps of affine quantization, on the map loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, Array, DType, OperandType, Shape
from qrun.kernels.quant.affine.targets import Target
from qrun.kernels.records.elementwise import Elementwise
from qrun.kernels.runtime.standalone import Share, routine
from qrun.kernels.vector.control import loop
from qrun.kernels.vector.convert import INT16, INT32, convert
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.small_integers import INT8, UINT8
from qrun.kernels.vector.values import (
    ROUNDER,
    Vector,
    VectorLike,
    at_least,
    at_most,
    clamp,
    constant,
    register_lanes,
    where,
)

SMALLEST_SCALE = float(np.finfo(FLOAT32).tiny)  # whose inverse is finite
LARGEST = float(np.finfo(FLOAT32).max)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Step(Elementwise):
    common: DType
    result: DType

    def common_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return self.common

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return self.result


def _step(common: DType, result: DType) -> Callable[[Any], Callable[..., Any]]:
    def make(formula: Any) -> Callable[..., Any]:
        step = _Step(
            name=formula.__name__,
            summary="",
            inputs=formula.__code__.co_argcount,
            params=formula.__kwdefaults__ or {},
            dtypes=(),
            reference=formula,
            formula=formula,
            flops=6,
            common=common,
            result=result,
        )
        return step.function

    return make


class Grid(NamedTuple):
    """The levels that a range is spread over."""

    target: Target
    symmetric: bool

    def __str__(self) -> str:
        return f"{self.target}_{'symmetric' if self.symmetric else 'affine'}"

    def write(
        self, low: Vector, high: Vector, index: Vector, scales: Vector, zeros: Vector
    ) -> None:
        target, symmetric = self
        steps = target.highest - (target.middle if symmetric else target.lowest)
        below, above = -at_most(low, 0), at_least(high, 0)
        # Halving rounds nothing, and keeps the widest range finite.
        scale = (
            at_least(below, above) / steps
            if symmetric
            else (below * 0.5 + above * 0.5) / (steps / 2)
        )
        scale = where(scale == 0, 1, at_least(scale, SMALLEST_SCALE))
        store(scales + 4 * index, scale)
        if not symmetric:
            zero = at_most(below / scale + ROUNDER - ROUNDER, steps) + target.lowest
            store(zeros + index, convert(convert(zero, INT32), INT8))

    def blanks(self, shape: Shape) -> tuple[Array, Array]:
        """Room for scales and zero points. Symmetric zero points take up no memory."""
        zeros = (
            _middles(self.target, shape) if self.symmetric else np.empty(shape, self.target.dtype)
        )
        return np.empty(shape, FLOAT32), zeros

    def qparams(self, low: Array, high: Array, shape: Shape) -> tuple[Array, Array]:
        """A scale and a zero point for each range."""
        scales, zeros = self.blanks(shape)
        _ranges_to_qparams(self)(1, (low.size, low, high, scales, zeros))
        return scales, zeros


@routine
def _ranges_to_qparams(
    grid: Grid,
    /,
    share: Share,
    size: Vector,
    lows: Vector,
    highs: Vector,
    scales: Vector,
    zeros: Vector,
) -> None:
    wide = register_lanes(FLOAT32)
    for start, end, lanes in ((constant(0), size & -wide, wide), (size & -wide, size, 1)):
        with loop(start, end, lanes) as index:
            low, high = (load(ends + 4 * index, FLOAT32, lanes) for ends in (lows, highs))
            grid.write(low, high, index, scales, zeros)


@lru_cache(maxsize=256)
def _middles(target: Target, shape: Shape) -> Array:
    return np.broadcast_to(np.array(target.middle, target.dtype), shape)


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

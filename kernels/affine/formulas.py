"""The element-wise steps of affine quantization, on the map loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qrun.kernels.affine.targets import Target
from qrun.kernels.dispatch import Facts
from qrun.kernels.dtypes import FLOAT32, Array, DType, OperandType
from qrun.kernels.elementwise import Elementwise, MapDispatch
from qrun.kernels.vector.convert import INT16, INT32, convert
from qrun.kernels.vector.small_integers import INT8
from qrun.kernels.vector.values import Operand, Vector, at_least, at_most, clamp, where

ROUNDER = 1.5 * 2**23  # adding it rounds to even, and leaves the whole number in the low bits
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

    @cached_property
    def _dispatch(self) -> MapDispatch:
        return _Dispatch(self)


class _Dispatch(MapDispatch):
    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> Facts:
        return super().facts(inputs, out)._replace(integers=np.dtype("int64"))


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


def _usable(scale: Vector) -> Vector:
    return where(scale.equals(0), 1, at_least(scale, SMALLEST_SCALE))


@_step(FLOAT32, FLOAT32)
def _affine_scale(low: Vector, high: Vector, *, steps: Operand = 255) -> Vector:
    # Halving rounds nothing, and keeps the widest range finite.
    return _usable((at_least(high, 0) * 0.5 - at_most(low, 0) * 0.5) / (steps * 0.5))


@_step(FLOAT32, FLOAT32)
def _symmetric_scale(low: Vector, high: Vector, *, steps: Operand = 127) -> Vector:
    return _usable(at_least(abs(high), abs(low)) / steps)


@_step(FLOAT32, INT8)
def _zero_point(low: Vector, scale: Vector, *, lowest: Operand = 0, steps: Operand = 255) -> Vector:
    below_zero = -at_most(low, 0) / scale + ROUNDER - ROUNDER
    return convert(at_most(below_zero, steps) + lowest, INT32)


def qparams_of(low: Array, high: Array, target: Target, symmetric: bool) -> tuple[Array, Array]:
    """A scale and a zero point for each range. Symmetric zero points take up no memory."""
    if symmetric:
        scales = _symmetric_scale(low, high, steps=target.highest - target.middle)
        middle = bytes([target.middle])
        return scales, np.ndarray(low.shape, target.dtype, middle, strides=(0,) * low.ndim)
    steps = target.highest - target.lowest
    scales = _affine_scale(low, high, steps=steps)
    return scales, _zero_point(low, scales, lowest=target.lowest, steps=steps).view(target.dtype)


@_step(FLOAT32, FLOAT32)
def approach(old: Vector, new: Vector, *, share: Operand = 0.01) -> Vector:
    return clamp((old * 0.5 + (new * 0.5 - old * 0.5) * share) * 2, -LARGEST, LARGEST)


@_step(FLOAT32, INT8)
def encode(
    x: Vector, scale: Vector, zero: Vector, *, lowest: Operand = 0, highest: Operand = 255
) -> Vector:
    scaled, least = x * (1 / scale), lowest - zero
    bounded = at_most(where(scaled > least, scaled, least), highest - zero)  # NaN too
    return (bounded + ROUNDER).bits() + convert(zero, INT32)


@_step(FLOAT32, FLOAT32)
def decode(code: Vector, scale: Vector, zero: Vector) -> Vector:
    return clamp((code - zero) * scale, -LARGEST, LARGEST)


@_step(INT16, INT8)
def pack_nibbles(pair: Vector) -> Vector:
    return pair & 0x0F | pair >> 4 & 0xF0


@_step(INT16, INT16)
def unpack_nibbles(byte: Vector) -> Vector:
    return byte << 12 >> 12 & 0xFF | byte << 8 >> 12 << 8

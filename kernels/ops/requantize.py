"""Ops on quantized codes: dequantize by `scale_in`, apply, and quantize to int8 by `scale_out`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import QUANTIZED, Array
from qrun.kernels.core.interface import described
from qrun.kernels.ops import references
from qrun.kernels.ops.declare import Declaration, register_elementwise
from qrun.kernels.records.elementwise import Requantizing
from qrun.kernels.records.op import Interval
from qrun.kernels.vector.floats import round_half_away
from qrun.kernels.vector.values import Vector, VectorLike, at_least, clamp


def _requantizing(function: Callable[..., Any], flops: int) -> Declaration:
    def reference(*codes: Array, scale_in: float, scale_out: float) -> Any:
        values = [np.asarray(q, np.float32) * np.float32(scale_in) for q in codes]
        scaled = np.clip(function(*values) / np.float32(scale_out), -128, 127).astype(np.float64)
        return np.trunc(scaled + np.copysign(0.5, scaled)).astype(np.int8)

    def domain(scale_in: float, scale_out: float) -> list[Interval]:
        """Codes that span the output's range, and saturate now and then."""
        reach = max(2.0, 150 * scale_out / scale_in)
        return [(-reach, reach)] * 2

    def declare(formula: Callable[..., Vector]) -> Callable[..., Any]:
        record = Requantizing(
            **described(formula),
            dtypes=QUANTIZED,
            reference=reference,
            flops=flops,
            domain=domain,
            positive_params=True,
        )
        return register_elementwise(record, formula)

    return declare


def _quantize(value: Vector, scale: VectorLike) -> Vector:
    return round_half_away(clamp(value / scale, -128, 127))


@_requantizing(references.relu, flops=8)
def qrelu(q: Vector, *, scale_in: VectorLike = 1.0, scale_out: VectorLike = 1.0) -> Vector:
    """relu(q scale_in) / scale_out, rounded half away from zero and clamped to int8"""
    return _quantize(at_least(q * scale_in, 0), scale_out)


@_requantizing(np.abs, flops=8)
def qabs(q: Vector, *, scale_in: VectorLike = 1.0, scale_out: VectorLike = 1.0) -> Vector:
    """abs(q scale_in) / scale_out, rounded and clamped likewise"""
    return _quantize(abs(q * scale_in), scale_out)


@_requantizing(np.add, flops=10)
def qadd(
    p: Vector, q: Vector, *, scale_in: VectorLike = 1.0, scale_out: VectorLike = 1.0
) -> Vector:
    """(p scale_in + q scale_in) / scale_out, rounded and clamped likewise"""
    return _quantize(p * scale_in + q * scale_in, scale_out)

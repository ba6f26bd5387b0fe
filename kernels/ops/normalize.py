"""Ops that rescale each line along an axis."""

import math
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import FLOAT64, Array
from qrun.kernels.loops.normalize.kernel import Rewriter
from qrun.kernels.loops.normalize.plan import NormalizeDispatcher
from qrun.kernels.loops.reduce.kernel.folds import Largest, Moments, Sum
from qrun.kernels.loops.reduce.kernel.lines import Lines
from qrun.kernels.loops.reduce.kernel.rescaling import least_safe_squares, scaled, sizes, unit_for
from qrun.kernels.ops.catalogue import register
from qrun.kernels.records.normalizing import Normalizing
from qrun.kernels.vector.control import Variable, Variables, unlikely, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.floats import sqrt
from qrun.kernels.vector.math import EXP_LIMIT, bounded_exp
from qrun.kernels.vector.values import Vector, at_least, constant, fma

EPS = 1e-5


def _below_top(x: Array, axis: int) -> Any:
    return x - np.max(x, axis, keepdims=True, initial=-np.inf)


def _softmax_reference(x: Array, axis: int = -1) -> Any:
    powers = np.exp(_below_top(x, axis))
    return powers / np.sum(powers, axis, keepdims=True)


def _softmax_formula(rewriter: Rewriter) -> None:
    dtype = rewriter.line.dtype
    (top,) = Largest(dtype).over(rewriter.line)
    lowest = -EXP_LIMIT[dtype.itemsize]
    powers = rewriter.change(lambda x, top: bounded_exp(at_least(x - top, lowest)), top)
    total = Sum(dtype)
    share = 1 / convert(total.outcome(total.over(powers)), dtype)
    rewriter.finish(lambda power, share: power * share, share)


def softmax(x: Any, axis: Any = -1, *, out: Any = None) -> Any:
    return _softmax.repeater([x], out, {"axis": axis})(1)


SOFTMAX = Normalizing(
    name="softmax",
    summary="exp(x) over its sum along an axis, by default the last",
    inputs=1,
    reference=_softmax_reference,
    flops=26,
    ulps=16,
    # Rounding the distance from the top moves a small result by up to that many ULP.
    terms=lambda x, axis=-1: _softmax_reference(x, axis) * np.clip(-_below_top(x, axis), 1, 1000),
)
_softmax = NormalizeDispatcher(SOFTMAX, _softmax_formula, softmax)
register(SOFTMAX, _softmax)


def _standardized(x: Array, axis: int, eps: float) -> Any:
    centred = x - np.mean(x, axis, keepdims=True)
    centred -= np.mean(centred, axis, keepdims=True)  # what rounding the mean left
    return centred / np.sqrt(np.mean(centred * centred, axis, keepdims=True) + eps)


def _layer_norm_reference(x: Array, weight: Any, bias: Any, eps: float, axis: int = -1) -> Any:
    return _standardized(x, axis, eps) * weight + bias


def _layer_norm_terms(x: Array, weight: Any, bias: Any, eps: float, axis: int = -1) -> Any:
    return np.fmax(np.abs(_standardized(x, axis, eps)), 1) * np.abs(weight) + np.abs(bias)


def _standardize(
    x: Vector,
    weight: Vector,
    bias: Vector,
    factor: Vector,
    high: Vector,
    low: Vector,
    scale: Vector,
) -> Vector:
    return fma((fma(x, factor, -high) - low) * scale, weight, bias)


def _mean_and_spread(line: Lines, eps: Vector) -> list[Vector]:
    """The mean as a high and a low part, for accuracy, and the variance plus `eps`."""
    moments = Moments(line.dtype)
    count, pivot, offset, *_ = totals = moments.over(line)
    high = convert(pivot + offset, line.dtype)
    low = convert(pivot - convert(high, pivot.dtype) + offset, line.dtype)
    return [high, low, convert(moments.outcome(totals) / count + eps, line.dtype)]


def _layer_norm_formula(rewriter: Rewriter, eps: Vector) -> None:
    """A line whose squares leave the range is measured again, scaled by a power of two."""
    line, dtype = rewriter.line, rewriter.line.dtype
    *_, spread = first_try = _mean_and_spread(line, eps)
    found, factor = Variables(first_try), Variable(constant(1, dtype, line.results))
    least = least_safe_squares(dtype)
    with when(unlikely(line.anywhere(lambda x: ~((x >= least) & (x < math.inf)), spread))):
        (top,) = Largest(dtype).over(sizes(line))
        factor.set(1 / unit_for(at_least(top, convert(sqrt(eps), dtype))))
        wide_factor = convert(factor.get(), FLOAT64)
        high, low, spread = _mean_and_spread(
            scaled(line, factor.get()), eps * wide_factor * wide_factor
        )
        # Only a constant line has less, and its zeros must not be divided by zero.
        found.set([high, low, at_least(spread, float(np.finfo(dtype).tiny))])
    high, low, spread = found.get()
    rewriter.finish(_standardize, factor.get(), high, low, 1 / sqrt(spread))


def layer_norm(
    x: Any, weight: Any = 1.0, bias: Any = 0.0, *, axis: Any = -1, eps: Any = EPS, out: Any = None
) -> Any:
    inputs = x, 1.0 if weight is None else weight, 0.0 if bias is None else bias
    return _layer_norm.repeater(inputs, out, {"axis": axis, "eps": eps})(1)


LAYER_NORM = Normalizing(
    name="layer_norm",
    summary="(x - mean) / sqrt(var + eps) weight + bias along an axis, by default the last",
    inputs=3,
    params={"eps": EPS},
    positive_params=True,
    reference=_layer_norm_reference,
    flops=10,
    ulps=16,
    terms=_layer_norm_terms,
)
_layer_norm = NormalizeDispatcher(LAYER_NORM, _layer_norm_formula, layer_norm)
register(LAYER_NORM, _layer_norm)

"""Arrays as integer codes, with a scale and a zero point for each tensor, channel or group."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, Array, DType, Shape
from qrun.kernels.quant.affine.encoding import (
    Granularity,
    Quantized,
    checked_group,
    code_dtype,
    code_shape,
    granularity,
)
from qrun.kernels.quant.affine.extremes import as_values, extremes, whole_qparams
from qrun.kernels.quant.affine.kernel import formulas
from qrun.kernels.quant.affine.kernel.qparams import SMALLEST_SCALE
from qrun.kernels.quant.affine.observer import Observer
from qrun.kernels.quant.affine.observers import keeps_only_a_range, make_observer, observer_name
from qrun.kernels.quant.affine.qparams import qparams_for
from qrun.kernels.quant.affine.targets import Scheme, Target, find_target


def _given(scale: Any, zero_point: Any, target: Target, shape: Shape) -> tuple[Array, Array]:
    with np.errstate(over="ignore"):
        scales, zeros = np.array(scale, FLOAT32), np.asarray(zero_point)
    if not ((scales >= SMALLEST_SCALE) & (scales < math.inf)).all():
        raise ValueError("a scale must be a positive, normal float32")
    if not ((zeros >= target.lowest) & (zeros <= target.highest) & (zeros % 1 == 0)).all():
        raise ValueError(f"a zero point must be a whole number that {target.name} holds")
    if any(given.shape not in ((), shape) for given in (scales, zeros)):
        raise ValueError(f"scales and zero points must be numbers, or of shape {shape}")
    return np.full(shape, scales), np.full(shape, zeros, target.dtype)


class _CallPlan(NamedTuple):
    """What follows from a shape and a scheme, and would take a small call most of its time."""

    target: Target
    layout: Granularity
    axis: int | None
    codes: Shape
    dtype: DType
    spreading: tuple[Any, ...]  # any index that lines the scales up with the values
    is_grouped: bool
    schemes: tuple[Scheme, Scheme]  # affine and symmetric


@lru_cache(maxsize=1024, typed=True)
def _plan(shape: Shape, format: str, axis: int | None, group: int | None) -> _CallPlan:
    target, layout = find_target(format), granularity(shape, axis, checked_group(group))
    added = [None] * (len(layout.spread) - len(layout.scales))
    return _CallPlan(
        target,
        layout,
        None if axis is None else int(axis) % len(shape),
        code_shape(shape, target),
        code_dtype(target),
        (..., *added) if added else (),
        group is not None,
        (Scheme(target, False), Scheme(target, True)),
    )


def _ranges(
    x: Array, plan: _CallPlan, name: str, symmetric: bool, group: int | None
) -> tuple[Array, Array]:
    x, axis = (x, plan.axis) if group is None else (x.reshape(-1, group), 0)
    if not x.size:
        nothing = np.zeros(math.prod(plan.layout.scales), FLOAT32)
        return nothing, nothing
    if keeps_only_a_range(name):
        return extremes(x, axis)
    observer = make_observer(name, axis)
    observer.update(x)
    return observer.range_for(plan.target, symmetric)


def _apply(
    step: Callable[..., Any], plan: _CallPlan, x: Array, scales: Array, zeros: Array, out: Array
) -> None:
    if plan.spreading:
        scales, zeros = scales[plan.spreading], zeros[plan.spreading]
        if plan.is_grouped:  # splitting an axis never copies
            x, out = x.reshape(plan.layout.values), out.reshape(plan.layout.values)
    step(x, scales, zeros, out)


def _unpaired(pairs: Array, shape: Shape) -> Array:
    return pairs.view(np.int8)[..., : math.prod(shape[-1:])].reshape(shape)


def quantize(
    x: Any,
    format: str,
    out: Array | None = None,
    *,
    symmetric: bool = False,
    observer: str | Observer = "minmax",
    axis: int | None = None,
    group: int | None = None,
    scale: Any = None,
    zero_point: Any = None,
) -> Quantized:
    x, symmetric = as_values(x), bool(symmetric)
    if isinstance(observer, Observer) and scale is None:
        if not observer.statistics()["batches"]:
            raise ValueError("the observer has seen nothing: call its update, or give its name")
        if axis is not None and (observer.axis is None or (axis - observer.axis) % (x.ndim or 1)):
            raise ValueError(f"the observer's axis is {observer.axis}, not {axis}")
        axis = observer.axis
        scale, zero_point = observer.qparams(format, symmetric)
    target, layout, axis, shape, dtype, _, _, schemes = plan = _plan(x.shape, format, axis, group)
    if scale is not None:
        zero_point = target.middle if zero_point is None else zero_point
        scales, zeros = _given(scale, zero_point, target, layout.scales)
    elif zero_point is not None:
        raise ValueError("a zero point needs its scale")
    elif observer == "minmax" and not layout.scales:
        scales, zeros = whole_qparams(x, schemes[symmetric])
    else:
        low, high = _ranges(x, plan, observer_name(observer), symmetric, group)
        scales, zeros = qparams_for(schemes[symmetric], low, high, layout.scales)
    if out is None:
        out = np.empty_like(x, dtype) if target.bits == 8 else np.empty(shape, dtype)
    elif not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype:
        raise ValueError(f"quantize: out must be {dtype} of shape {shape}")
    if target.bits == 8:
        _apply(formulas.encoder(target), plan, x, scales, zeros, out)
    else:
        pairs = np.empty(shape, np.int16)
        pairs[..., -1:] = 0  # pads an odd row
        _apply(formulas.encoder(target), plan, x, scales, zeros, _unpaired(pairs, x.shape))
        formulas.pack_nibbles(pairs, out)
    return Quantized(out, scales, zeros, x.shape, target.name, axis, group, symmetric)


def dequantize(value: Quantized, out: Array | None = None) -> Array:
    codes, scales, zeros, shape, format, axis, group, _ = value
    plan = _plan(shape, format, axis, group)
    if codes.shape != plan.codes or not scales.shape == zeros.shape == plan.layout.scales:
        raise ValueError(f"dequantize: the codes or scales do not fit the shape {shape}")
    if codes.dtype != plan.dtype:
        raise ValueError(f"dequantize: {format} codes are {plan.dtype}, not {codes.dtype}")
    if out is None:
        out = np.empty_like(codes, FLOAT32, shape=shape)
    elif not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != FLOAT32:
        raise ValueError(f"dequantize: out must be float32 of shape {shape}")
    if plan.target.bits == 4:
        codes = _unpaired(formulas.unpack_nibbles(codes, np.empty(codes.shape, np.int16)), shape)
    _apply(formulas.decode, plan, codes, scales, zeros, out)
    return out

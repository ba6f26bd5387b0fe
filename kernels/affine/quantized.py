"""Arrays as integer codes, with a scale and a zero point for each tensor, channel or group."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from qrun.kernels.affine import formulas
from qrun.kernels.affine.extremes import as_values, extremes
from qrun.kernels.affine.observer import Observer
from qrun.kernels.affine.observers import keeps_only_a_range, make_observer, observer_name
from qrun.kernels.affine.targets import Target, find_target
from qrun.kernels.dtypes import FLOAT32, Array, Shape


class Quantized(NamedTuple):
    """A value is its scale times its code less its zero point."""

    codes: Array  # int4 has two to a byte along the last axis, the first in the low bits
    scales: Array
    zero_points: Array
    shape: Shape
    format: str = "int8"
    axis: int | None = None
    group: int | None = None

    @property
    def nbytes(self) -> int:
        """Symmetric zero points are one read-only constant, and do not count."""
        zeros = self.zero_points.nbytes if self.zero_points.flags.writeable else 0
        return int(self.codes.nbytes + self.scales.nbytes + zeros)


class Granularity(NamedTuple):
    values: Shape  # the values' shape, with each group on an axis of its own
    spread: Shape  # the scales' shape beside that
    scales: Shape


def checked_group(group: Any) -> int | None:
    is_whole = isinstance(group, int | np.integer) and not isinstance(group, bool)
    if group is not None and not (is_whole and group >= 1):
        raise ValueError(f"group must be a whole number of values, not {group!r}")
    return None if group is None else int(group)


def granularity(shape: Shape, axis: Any, group: int | None) -> Granularity:
    if group is not None:
        if axis is not None:
            raise ValueError("give an axis or a group, not both")
        if not shape or shape[-1] % group:
            length = shape[-1] if shape else 1
            raise ValueError(f"a row of {length} values is not whole groups of {group}")
        scales = (*shape[:-1], shape[-1] // group)
        return Granularity((*scales, group), (*scales, 1), scales)
    if axis is None:
        return Granularity(shape, (), ())
    if not isinstance(axis, int | np.integer):
        raise ValueError(f"channels lie along one axis, not {axis!r}")
    axis = normalize_axis_index(int(axis), len(shape))
    return Granularity(shape, (shape[axis], *[1] * (len(shape) - 1 - axis)), (shape[axis],))


def code_shape(shape: Shape, target: Target) -> Shape:
    return shape if target.bits == 8 else (*shape[:-1], (math.prod(shape[-1:]) + 1) // 2)


def _given(scale: Any, zero_point: Any, target: Target, shape: Shape) -> tuple[Array, Array]:
    with np.errstate(over="ignore"):
        scales, zeros = np.array(scale, FLOAT32), np.asarray(zero_point)
    if not ((scales >= formulas.SMALLEST_SCALE) & (scales < math.inf)).all():
        raise ValueError("a scale must be a positive, normal float32")
    if not ((zeros >= target.lowest) & (zeros <= target.highest) & (zeros % 1 == 0)).all():
        raise ValueError(f"a zero point must be a whole number that {target.name} holds")
    if any(given.shape not in ((), shape) for given in (scales, zeros)):
        raise ValueError(f"scales and zero points must be numbers, or of shape {shape}")
    return np.full(shape, scales), np.full(shape, zeros, target.dtype)


def _calibrated(
    x: Array, target: Target, symmetric: bool, name: str, axis: int | None, group: int | None
) -> tuple[Array, Array]:
    if group is not None:
        x, axis = x.reshape(-1, group), 0
    if not x.size:
        nothing = np.zeros(1 if axis is None else x.shape[axis], FLOAT32)
        return formulas.qparams_of(nothing, nothing, target, symmetric)
    if keeps_only_a_range(name):
        return formulas.qparams_of(*extremes(x, axis), target, symmetric)
    observer = make_observer(name, axis)
    observer.update(x)
    return formulas.qparams_of(*observer.range_for(target, symmetric), target, symmetric)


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
    x, target, group = as_values(x), find_target(format), checked_group(group)
    if isinstance(observer, Observer) and scale is None:
        axis = observer.axis if axis is None else axis
        scale, zero_point = observer.qparams(target.name, symmetric)
    layout = granularity(x.shape, axis, group)
    axis = None if axis is None else int(axis) % x.ndim
    if scale is not None:
        zero_point = target.middle if zero_point is None else zero_point
        scales, zeros = _given(scale, zero_point, target, layout.scales)
    elif zero_point is not None:
        raise ValueError("a zero point needs its scale")
    else:
        scales, zeros = _calibrated(x, target, symmetric, observer_name(observer), axis, group)
    shape, dtype = code_shape(x.shape, target), target.dtype if target.bits == 8 else np.dtype("u1")
    if out is None:
        is_like_x = target.bits == 8 and group is None
        out = np.empty_like(x, dtype) if is_like_x else np.empty(shape, dtype)
    elif not isinstance(out, np.ndarray) or (out.shape, out.dtype) != (shape, dtype):
        raise ValueError(f"quantize: out must be {dtype} of shape {shape}")
    pairs = None if target.bits == 8 else np.zeros(shape, np.int16)
    codes = out.view(np.int8) if pairs is None else _unpaired(pairs, x.shape)
    formulas.encode(
        x.reshape(layout.values),
        scales.reshape(layout.spread),
        zeros.reshape(layout.spread),
        out=codes.reshape(layout.values),
        lowest=target.lowest,
        highest=target.highest,
    )
    if pairs is not None:
        formulas.pack_nibbles(pairs, out=out.view(np.int8))
    scales, zeros = scales.reshape(layout.scales), zeros.reshape(layout.scales)
    return Quantized(out, scales, zeros, x.shape, target.name, axis, group)


def _unpaired(pairs: Array, shape: Shape) -> Array:
    return pairs.view(np.int8)[..., : math.prod(shape[-1:])].reshape(shape)


def dequantize(value: Quantized, out: Array | None = None) -> Array:
    codes, scales, zeros, shape, format, axis, group = value
    target, layout = find_target(format), granularity(shape, axis, group)
    if codes.shape != code_shape(shape, target) or {scales.shape, zeros.shape} != {layout.scales}:
        raise ValueError(f"dequantize: the codes or scales do not fit the shape {shape}")
    if out is None:
        out = np.empty_like(codes, FLOAT32, shape=shape)
    elif not isinstance(out, np.ndarray) or (out.shape, out.dtype) != (shape, FLOAT32):
        raise ValueError(f"dequantize: out must be float32 of shape {shape}")
    if target.bits == 4:
        codes = _unpaired(
            formulas.unpack_nibbles(codes, out=np.empty(codes.shape, np.int16)), shape
        )
    scales, zeros = scales.reshape(layout.spread), zeros.reshape(layout.spread)
    formulas.decode(codes.reshape(layout.values), scales, zeros, out=out.reshape(layout.values))
    return out

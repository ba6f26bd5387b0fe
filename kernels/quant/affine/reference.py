"""Observers and affine quantization from their definitions, in plain NumPy.

This is the oracle for the code beside it, so it takes no formula and no constant from there. It
has all the values at hand, where an observer must make do with a summary of each batch.
"""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, Array, Shape
from qrun.kernels.quant.affine.encoding import NotFinite, Quantized
from qrun.kernels.quant.affine.targets import Scheme, Target, find_target

# A batch has a row for each channel. Only minmax and moving_average take several channels.
type Batches = Sequence[Array]
LIMITS = np.finfo(FLOAT32)


def _qparams_of_range(low: Any, high: Any, scheme: Scheme) -> tuple[Array, Array]:
    target = scheme.target
    low, high = np.minimum(low, 0, dtype=np.float64), np.maximum(high, 0, dtype=np.float64)
    if scheme.symmetric:
        exact = np.maximum(-low, high) / (target.highest - target.middle)
    else:
        # PyTorch rounds the width to float32 before it divides. Only its exponent is left free.
        fraction, exponent = np.frexp(high - low)
        exact = np.ldexp(fraction.astype(FLOAT32), exponent, dtype=np.float64)
        exact /= target.highest - target.lowest
    scales = exact.astype(FLOAT32)
    scales = np.where(scales == 0, 1, np.maximum(scales, LIMITS.tiny))
    zeros = target.lowest - np.rint(low.astype(FLOAT32) / scales)
    zeros = np.where(scheme.symmetric, target.middle, zeros.clip(target.lowest, target.highest))
    return scales, zeros.astype(target.dtype)


def _minmax(batches: Batches, scheme: Scheme) -> tuple[Any, Any]:
    return np.min([x.min(1) for x in batches], 0), np.max([x.max(1) for x in batches], 0)


def _moving_average(batches: Batches, scheme: Scheme, averaging: float = 0.01) -> tuple[Any, Any]:
    ends, *later = (np.array([x.min(1), x.max(1)], np.float64) for x in batches)
    for batch_ends in later:
        ends += averaging * (batch_ends - ends)
    return ends[0], ends[1]


def _binned(batches: Batches, bins: int) -> tuple[Array, Array]:
    """The counts in equal bins from the least value to the greatest, and those bins' edges."""
    values = np.concatenate(batches, axis=None, dtype=np.float64)
    low, high = values.min(), values.max()
    indices = ((values - low) * (bins / (high - low) if high > low else 0)).astype(int)
    return np.bincount(indices.clip(0, bins - 1), minlength=bins), np.linspace(low, high, bins + 1)


def _histogram(batches: Batches, scheme: Scheme, bins: int = 256) -> tuple[Any, Any]:
    counts, edges = _binned(batches, bins)
    total = int(counts.sum())
    share = "0.01" if total <= 1000 else "0.005" if total <= 10_000 else "0.001"
    left_out = math.floor(total * Decimal(share))
    first, from_end = ((side.cumsum() > left_out).argmax() for side in (counts, counts[::-1]))
    is_usable = first < bins - 1 - from_end
    return (edges[first], edges[bins - from_end]) if is_usable else (edges[0], edges[-1])


def _percentile(batches: Batches, scheme: Scheme, p: float = 99.99) -> tuple[Any, Any]:
    values = np.sort(np.concatenate(batches, axis=None))
    low, high = (int(values.size * rank / 100) for rank in (100 - Decimal(str(p)), Decimal(str(p))))
    return values[low], values[min(high, values.size - 1)]


def _cell_error(counts: Array, cells: int, start: float, width: float) -> float:
    """The squared distance to the nearest of `cells` centres, if each bin is filled evenly."""
    edges = (np.arange(counts.size + 1) - start) / width
    cell = np.floor(edges).clip(0, cells - 1)
    return float(counts @ np.diff(cell / 12 + (edges - cell - 0.5) ** 3 / 3) * width**3)


def _searched_bins(counts: Array, cells: int) -> tuple[int, int]:
    """The first and the last bin that PyTorch's `HistogramObserver` keeps."""
    below, bins, step = counts.cumsum(), counts.size, 1e-5

    def error(first: int, last: int) -> float:
        return _cell_error(counts, cells, first, (last + 1 - first) / cells)

    ends, lower, upper = (0, bins - 1), 0.0, 1.0
    least = error(*ends)
    while lower < upper:
        first, last = ends
        left = min(max(int(below.searchsorted((lower + step) * below[-1])), first), last)
        right = int(below.searchsorted((upper - step) * below[-1], "right")) - 1
        right = min(max(right, first), last)
        if left - first > last - right:
            lower, narrower = lower + step, (left, last)
        else:
            upper, narrower = upper - step, (first, right)
        if narrower != ends:
            if (narrower_error := error(*narrower)) > least:
                break
            ends, least = narrower, narrower_error
    return ends


def _mse(batches: Batches, scheme: Scheme, bins: int = 2048) -> tuple[Any, Any]:
    """PyTorch's range, unless the whole range beats it, or a clipped one does so by a tenth."""
    (counts, edges), target = _binned(batches, bins), scheme.target
    low, high, cells = edges[0], edges[-1], 2**target.bits
    if low == high:
        return low, high

    def error(ends: tuple[float, float]) -> float:
        scale, zero = map(
            float, _qparams_of_range(np.float32(ends[0]), np.float32(ends[1]), scheme)
        )
        start, bin_width = (target.lowest - 0.5 - zero) * scale - low, (high - low) / bins
        return _cell_error(counts, cells, start / bin_width, scale / bin_width)

    first, last = _searched_bins(counts, cells)
    searched = edges[first], edges[last + 1]
    reaches = [max(-low, high) * 2 ** (-8 * (step / 62) ** 2) for step in range(63)]
    best = min(((max(-reach, low), min(reach, high)) for reach in reaches), key=error)
    return searched if error(searched) < min(error((low, high)), 1.1 * error(best)) else best


RANGES: dict[str, Callable[..., tuple[Any, Any]]] = {
    "minmax": _minmax,
    "moving_average": _moving_average,
    "histogram": _histogram,
    "percentile": _percentile,
    "mse": _mse,
}


def qparams(
    batches: Batches, observer: str, target: Target, symmetric: bool, **params: Any
) -> tuple[Array, Array]:
    """A scale and a zero point for each channel."""
    channels = len(batches[0])
    batches = [x.astype(FLOAT32, copy=False) for x in batches if x.size]
    if not all(np.isfinite(x).all() for x in batches):
        raise NotFinite
    scheme = Scheme(target, symmetric)
    ends = RANGES[observer](batches, scheme, **params) if batches else (0, 0)
    low, high = (np.broadcast_to(np.float32(end), channels) for end in ends)
    return _qparams_of_range(low, high, scheme)


def by_channel(x: Array, axis: int | None) -> Array:
    """With a row for each index of the axis, or one row for all the values."""
    if axis is None:
        return x.reshape(1, -1)
    moved = np.moveaxis(x, axis, 0)
    return moved.reshape(len(moved), math.prod(moved.shape[1:]))


def _scale_shape(shape: Shape, axis: int | None, group: int | None) -> Shape:
    if group:
        return *shape[:-1], shape[-1] // group
    return () if axis is None else (shape[axis],)


def _for_each_value(qparam: Array, shape: Shape, axis: int | None, group: int | None) -> Array:
    """Scales or zero points as float32, in a shape that broadcasts to that of the values."""
    qparam = qparam.astype(FLOAT32)
    if group:
        return qparam.repeat(group, axis=-1)
    return (
        qparam if axis is None else qparam.reshape(-1, *[1] * (len(shape) - 1 - axis % len(shape)))
    )


def encode(
    x: Array, scales: Array, zeros: Array, target: Target, axis: Any, group: Any
) -> Quantized:
    scales, zeros = (a.reshape(_scale_shape(x.shape, axis, group)) for a in (scales, zeros))
    scale, zero = (_for_each_value(a, x.shape, axis, group) for a in (scales, zeros))
    with np.errstate(over="ignore"):
        levels = np.rint(x.astype(FLOAT32, copy=False) * (1 / scale)) + zero
    codes = np.asarray(levels.clip(target.lowest, target.highest), target.dtype)
    if target.bits == 4:
        nibbles = np.atleast_1d(codes).view(np.uint8) & 15
        codes = nibbles[..., ::2].copy()
        codes[..., : nibbles.shape[-1] // 2] |= nibbles[..., 1::2] << 4
    return Quantized(codes, scales, zeros, x.shape, target.name, axis, group)


def quantize(
    x: Array,
    format: str,
    symmetric: bool = False,
    observer: str = "minmax",
    group: int | None = None,
    axis: int | None = None,
) -> Quantized:
    target, rows = find_target(format), x.reshape(-1, group) if group else by_channel(x, axis)
    return encode(x, *qparams([rows], observer, target, symmetric), target, axis, group)


def _unpacked(codes: Array, shape: Shape) -> Array:
    signed = codes.view(np.int8)
    nibbles = np.stack([signed << 4 >> 4, signed >> 4], axis=-1)
    return nibbles.reshape(*codes.shape[:-1], 2 * codes.shape[-1])[..., : math.prod(shape[-1:])]


def dequantize(value: Quantized) -> Array:
    codes = _unpacked(value.codes, value.shape) if value.format == "int4" else value.codes
    zero, scale = (
        _for_each_value(a, value.shape, value.axis, value.group)
        for a in (value.zero_points, value.scales)
    )
    with np.errstate(over="ignore"):
        values = (codes.reshape(value.shape) - zero) * scale
    return np.asarray(values.clip(LIMITS.min, LIMITS.max))

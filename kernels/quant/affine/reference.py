"""Observers and affine quantization in plain NumPy, with every batch at hand."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, Array, Shape
from qrun.kernels.quant.affine.extremes import NotFinite
from qrun.kernels.quant.affine.histograms import chosen_range, tail_budget, with_clipped_ranges
from qrun.kernels.quant.affine.kernel.formulas import LARGEST, SMALLEST_SCALE
from qrun.kernels.quant.affine.observers import OWN_PARAMS
from qrun.kernels.quant.affine.quantized import Quantized, granularity
from qrun.kernels.quant.affine.ranks import percentile_ranks
from qrun.kernels.quant.affine.targets import Target, find_target

single = np.float32
# A batch has a row for each channel. Only the first two observers take several.
Batches = Sequence[Array]


class Grid(NamedTuple):
    target: Target
    symmetric: bool

    def qparams(self, low: Array, high: Array) -> tuple[Array, Array]:
        target, low, high = self.target, np.minimum(low, 0), np.maximum(high, 0)
        if self.symmetric:
            scales = np.maximum(-low, high) / single(target.highest - target.middle)
        else:
            scales = (high / 2 - low / 2) / single((target.highest - target.lowest) / 2)
        scales = np.where(scales == 0, single(1), np.maximum(scales, single(SMALLEST_SCALE)))
        zeros = np.where(self.symmetric, target.middle, target.lowest - np.rint(low / scales))
        return scales, zeros.clip(target.lowest, target.highest).astype(target.dtype)


def _minmax(batches: Batches, grid: Grid) -> tuple[Any, Any]:
    return np.min([x.min(1) for x in batches], 0), np.max([x.max(1) for x in batches], 0)


def _moving_average(batches: Batches, grid: Grid, averaging: float) -> tuple[Any, Any]:
    halves, *later = (np.array(_minmax([x], grid)) / 2 for x in batches)
    for own in later:
        halves += single(averaging) * (own - halves)
    return 2 * halves[0], 2 * halves[1]


def _binned(batches: Batches, bins: int) -> tuple[Array, Array]:
    values = np.concatenate(batches, axis=None, dtype=np.float64)
    low, high = values.min(), values.max()
    places = ((values - low) * (bins / (high - low) if high > low else 0)).astype(int)
    return np.bincount(places.clip(0, bins - 1), minlength=bins), np.linspace(low, high, bins + 1)


def _histogram(batches: Batches, grid: Grid, bins: int) -> tuple[Any, Any]:
    counts, edges = _binned(batches, bins)
    budget = tail_budget(counts.sum())
    first, from_end = ((own.cumsum() > budget).argmax() for own in (counts, counts[::-1]))
    is_usable = first < bins - 1 - from_end
    return (edges[first], edges[bins - from_end]) if is_usable else (edges[0], edges[-1])


def _percentile(batches: Batches, grid: Grid, p: float) -> tuple[Any, Any]:
    values = np.sort(np.concatenate(batches, axis=None))
    low, high = percentile_ranks(values.size, p)
    return values[low], values[high]


def _cell_error(counts: Array, cells: int, start: float, width: float) -> float:
    places = (np.arange(counts.size + 1) - start) / width
    cell = np.floor(places).clip(0, cells - 1)
    return float(counts @ np.diff(cell / 12 + (places - cell - 0.5) ** 3 / 3) * width**3)


def _searched_bins(counts: Array, cells: int) -> tuple[int, int]:
    below, bins, step = counts.cumsum(), counts.size, 1e-5

    def error(first: int, last: int) -> float:
        return _cell_error(counts, cells, first, (last + 1 - first) / cells)

    ends, lower, upper = (0, bins - 1), 0.0, 1.0
    least = error(*ends)
    while lower < upper:
        first, last = ends
        left = min(max(int(below.searchsorted((lower + step) * below[-1])), first), last)
        right = min(
            max(int(below.searchsorted((upper - step) * below[-1], "right")) - 1, first), last
        )
        if left - first > last - right:
            lower, narrower = lower + step, (left, last)
        else:
            upper, narrower = upper - step, (first, right)
        if narrower != ends:
            if (own := error(*narrower)) > least:
                break
            ends, least = narrower, own
    return ends


def _mse(batches: Batches, grid: Grid, bins: int) -> tuple[Any, Any]:
    (counts, edges), cells = _binned(batches, bins), 2**grid.target.bits
    if not (unit := (edges[-1] - edges[0]) / bins):
        return edges[0], edges[-1]
    first, last = _searched_bins(counts, cells)
    searched = edges[[first]].astype(FLOAT32), edges[[last + 1]].astype(FLOAT32)
    lows, highs = with_clipped_ranges(searched, float(edges[0]), float(edges[-1]))
    scales, zeros = grid.qparams(lows, highs)
    starts = ((grid.target.lowest - 0.5 - zeros) * scales - edges[0]) / unit
    errors = [_cell_error(counts, cells, *own) for own in zip(starts, scales / unit, strict=True)]
    best = chosen_range(np.array(errors))
    return lows[best], highs[best]


RANGES: dict[str, Callable[..., tuple[Any, Any]]] = {
    function.__name__[1:]: function
    for function in (_minmax, _moving_average, _histogram, _percentile, _mse)
}


def qparams(
    batches: Batches, observer: str, target: Target, symmetric: bool, **own: Any
) -> tuple[Array, Array]:
    channels = len(batches[0])
    batches = [x.astype(FLOAT32, copy=False) for x in batches if x.size]
    if not all(np.isfinite(x).all() for x in batches):
        raise NotFinite
    grid = Grid(target, symmetric)
    ends = RANGES[observer](batches, grid, **OWN_PARAMS[observer] | own) if batches else (0, 0)
    return grid.qparams(*(np.broadcast_to(single(end), channels) for end in ends))


def by_channel(x: Array, axis: int | None) -> Array:
    if axis is None:
        return x.reshape(1, -1)
    moved = np.moveaxis(x, axis, 0)
    return moved.reshape(len(moved), math.prod(moved.shape[1:]))


def encode(
    x: Array, scales: Array, zeros: Array, target: Target, axis: Any, group: Any
) -> Quantized:
    layout = granularity(x.shape, axis, group)
    inverses = (1 / scales.astype(FLOAT32)).reshape(layout.spread)
    with np.errstate(over="ignore"):
        levels = np.rint(x.astype(FLOAT32, copy=False).reshape(layout.values) * inverses)
    codes = (levels + zeros.reshape(layout.spread).astype(FLOAT32)).clip(
        target.lowest, target.highest
    )
    codes = np.asarray(codes, target.dtype).reshape(x.shape)
    if target.bits == 4:
        nibbles = np.atleast_1d(codes).view(np.uint8) & 15
        codes = nibbles[..., ::2].copy()
        codes[..., : nibbles.shape[-1] // 2] |= nibbles[..., 1::2] << 4
    scales, zeros = scales.reshape(layout.scales), zeros.reshape(layout.scales)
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
    layout = granularity(value.shape, value.axis, value.group)
    codes = _unpacked(value.codes, value.shape) if value.format == "int4" else value.codes
    zeros, scales = (
        a.astype(FLOAT32).reshape(layout.spread) for a in (value.zero_points, value.scales)
    )
    with np.errstate(over="ignore"):
        values = (codes.reshape(layout.values) - zeros) * scales
    return np.asarray(values.clip(-LARGEST, LARGEST)).reshape(value.shape)

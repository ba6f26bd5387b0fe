"""Each rule for choosing scales and codes, in plain NumPy.

ggml's bytes need float32 throughout, sums in order and products from left to right. A function
takes blocks as rows, and gives each field's values, with the codes and scales as they are stored.
"""

from collections.abc import Callable
from functools import reduce, singledispatch
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import Array
from qrun.kernels.quant.blocks.format import (
    NEGLIGIBLE,
    BlockFormat,
    CodeDescent,
    InversePeak,
    LevelSearch,
    Magnitude,
    Peak,
    PeakSearch,
    PowerOfTwo,
    Span,
    SpanSearch,
)

Fields = dict[str, Any]
single = np.float32


@singledispatch
def choose(rule: object, x: Array, format: BlockFormat) -> Fields:
    raise NotImplementedError(rule)


def _first(x: Array, index: Array) -> Array:
    return np.take_along_axis(x, index[..., None], -1)


def _peak(x: Array) -> Array:
    """The signed value of largest magnitude, the first if two are."""
    return np.asarray(_first(x, np.abs(x).argmax(-1)) + single(0))


def _inverse(d: Array) -> Array:
    return np.where(d == 0, single(0), 1 / d)


def _truncated(x: Array) -> Array:
    """Where a subnormal scale's inverse overflows, the code becomes 0, as it does on x86."""
    return np.trunc(np.where(np.isfinite(x), x, 0)).astype(np.int32)


def _nearest(x: Array) -> Array:
    """Ties to even, by ggml's method, which wraps around beyond 2^22."""
    return (((x + single(1.5 * 2**23)).view(np.int32) & 0x7FFFFF) - 0x400000).astype(single)


def _total(terms: Array) -> Array:
    return np.asarray(reduce(np.add, np.moveaxis(terms, -1, 0)))[..., None]


def _half(x: Array) -> Array:
    return x.astype(np.float16).astype(single)


def _by_group(x: Array, format: BlockFormat) -> Array:
    """With the position in the group slowest in memory, since sums walk along it."""
    return np.asfortranarray(x.reshape(-1, format.groups, format.group))


@choose.register
def _(rule: Peak, x: Array, format: BlockFormat) -> Fields:
    d = _peak(x) / -format.zero
    codes = _truncated(x * _inverse(d) + (format.zero + 0.5))
    return {"d": d, "codes": np.minimum(codes, format.largest_code)}


@choose.register
def _(rule: Span, x: Array, format: BlockFormat) -> Fields:
    least = _first(x, x.argmin(-1))
    d = (_first(x, x.argmax(-1)) - least) / format.largest_code
    codes = _truncated((x - least) * _inverse(d) + 0.5)
    return {"d": d, "m": least, "codes": np.minimum(codes, format.largest_code)}


@choose.register
def _(rule: Magnitude, x: Array, format: BlockFormat) -> Fields:
    d = np.abs(x).max(-1, keepdims=True) / rule.top
    scaled = (x * _inverse(d)).astype(np.float64)
    levels = _truncated(scaled + np.copysign(0.5, scaled))
    sums = {"s": d * levels.sum(-1, keepdims=True).astype(single)} if "s" in format.fields else {}
    return {"d": d, "codes": levels + format.zero, **sums}


@choose.register
def _(rule: InversePeak, x: Array, format: BlockFormat) -> Fields:
    peak = _peak(x)
    multiplier = -rule.top / peak
    levels = np.minimum(_nearest(multiplier * x), rule.top).astype(np.int32).astype(np.int8)
    sums = levels.reshape(len(x), -1, 16).sum(-1)
    return {
        "d": np.where(peak == 0, 0, 1 / multiplier),
        "codes": levels.astype(int) + format.zero,
        "sums": sums,
    }


@choose.register
def _(rule: PowerOfTwo, x: Array, format: BlockFormat) -> Fields:
    largest = np.abs(x).max(-1, keepdims=True)
    logarithm = np.log2(largest.astype(np.float64)).astype(single)
    e = np.where(largest > 0, _truncated(np.floor(logarithm)) + 125, 0) & 0xFF
    candidates = np.ldexp(np.array(format.levels, single), e - 128)
    return {"e": e, "codes": np.abs(candidates[:, None, :] - x[..., None]).argmin(-1)}


@choose.register
def _(rule: SpanSearch, x: Array, format: BlockFormat) -> Fields:
    x, top = _by_group(x, format), format.largest_code
    w = np.abs(x) + (np.sqrt(_total(x * x) / format.group) if rule.is_squared else 0)

    def error(scale: Array, levels: Array, offset: Array) -> Array:
        difference = scale * levels + offset - x
        return _total(w * (difference * difference if rule.is_squared else np.abs(difference)))

    low, high = np.minimum(x.min(-1, keepdims=True), 0), x.max(-1, keepdims=True)
    is_flat, multiplier = low == high, top / (high - low)
    scale, codes = 1 / multiplier, np.clip(_nearest(multiplier * (x - low)), 0, top)
    best, sum_w, sum_x = error(scale, codes, low), _total(w), _total(w * x)
    for step in range(rule.steps + 1):
        multiplier = (single(rule.first) + single(0.1) * step + top) / (high - low)
        levels = np.clip(_nearest(multiplier * (x - low)), 0, top)
        sum_l, sum_ll, sum_lx = (_total(w * levels * factor) for factor in (1, levels, x))
        determinant = sum_w * sum_ll - sum_l * sum_l
        offset = (sum_ll * sum_x - sum_l * sum_lx) / determinant
        fit = np.where(offset > 0, sum_lx / sum_ll, (sum_w * sum_lx - sum_x * sum_l) / determinant)
        offset = np.where(offset > 0, 0, offset)
        new = error(fit, levels, offset)
        better = (determinant > 0) & (new < best) & ~is_flat
        pairs = ((new, best), (fit, scale), (offset, low), (levels, codes))
        best, scale, low, codes = (np.where(better, *pair) for pair in pairs)

    def stored(values: Array) -> tuple[Array, Array]:
        most = np.fmax(np.fmax.reduce(values, 1, keepdims=True), 0) + single(0)
        whole = _nearest(np.where(most > 0, format.largest_scale / most, 0) * values)
        return most / format.largest_scale, np.where(most > 0, whole.astype(np.int32) & 0xFF, 0)

    (d, a), (dmin, b) = stored(np.where(is_flat, 0, scale)), stored(-low)
    if format.largest_scale == 15:  # a scale that is out of range spills into the minimum's bits
        a, b = a & 15, (b | a >> 4) & 15
    a, b = (np.minimum(numbers, format.largest_scale) for numbers in (a, b))
    step_size = _half(d) * a.astype(single)
    recoded = np.clip(_nearest((x + _half(dmin) * b.astype(single)) / step_size), 0, top)
    codes = np.where(step_size != 0, recoded, np.where(is_flat, 0, codes))
    return {"d": d, "dmin": dmin, "scales": np.concatenate([a, b], axis=1), "codes": codes}


def _centred(x: Array, zero: int) -> Array:
    return np.clip(_nearest(x), -zero, zero - 1)


def _best_fit(
    x: Array,
    multipliers: list[Array],
    code: Callable[[Array], Array],
    cross: Callable[[Array], Array],
) -> tuple[Array, Array]:
    """The scale and levels of the multiplier whose levels fit x best, weighted by x^2."""
    for turn, multiplier in enumerate(multipliers):
        levels = code(multiplier * x)
        u, v = _total(cross(levels)), _total(x * x * levels * levels)
        if turn == 0:
            scale, chosen = np.where(v != 0, u / v, 0), levels
            best = scale * u
        better = (v > 0) & (u * u > best * v) & (turn > 0)
        scale, best = np.where(better, u / v, scale), np.where(better, u / v * u, best)
        chosen = np.where(better, levels, chosen)
    return scale, chosen


def _with_signed_scales(
    x: Array, scale: Array, levels: Array, format: BlockFormat, least_peak: float
) -> Fields:
    is_zero = np.abs(_peak(x)) < NEGLIGIBLE
    scale = np.where(is_zero, 0, scale)
    peak = _peak(np.nan_to_num(scale, nan=0, posinf=np.inf, neginf=-np.inf)[..., 0])[..., None]
    is_blank, multiplier = np.abs(peak) <= least_peak, -format.scale_zero / peak
    d = np.where(is_blank, 0, 1 / multiplier)
    a = (
        np.minimum(_nearest(multiplier * scale), format.scale_zero - 1)
        .astype(np.int32)
        .astype(np.int8)
    )
    a = np.maximum(a, -format.scale_zero).astype(single)
    codes = np.where(
        _half(d) * a != 0,
        _centred(x / (_half(d) * a), format.zero),
        np.where(is_zero, -format.zero, levels),
    )
    zero_bytes = 128 * (format.scale_zero == 128)
    codes = np.where(is_blank & (least_peak > 0), 0, codes + format.zero)
    return {"d": d, "scales": np.where(is_blank, zero_bytes, a + format.scale_zero), "codes": codes}


@choose.register
def _(rule: PeakSearch, x: Array, format: BlockFormat) -> Fields:
    x, reach = _by_group(x, format), range(-rule.reach, rule.reach + 1)
    multipliers = [-(format.zero + single(0.1) * k) / _peak(x) for k in (0, *filter(None, reach))]
    scale, levels = _best_fit(
        x, multipliers, lambda t: _centred(t, format.zero), lambda level: x * x * x * level
    )
    return _with_signed_scales(
        x, scale, levels, format, float(np.nextafter(single(NEGLIGIBLE), single(0)))
    )


@choose.register
def _(rule: CodeDescent, x: Array, format: BlockFormat) -> Fields:
    x = _by_group(x, format)
    levels = _centred(-format.zero / _peak(x) * x, format.zero)
    u, v = _total(x * x * x * levels), _total(x * x * levels * levels)
    for i in [*range(format.group)] * rule.passes:
        value, old = x[..., i : i + 1], levels[..., i : i + 1]
        rest_u, rest_v = u - value * value * value * old, v - value * value * old * old
        new = _centred(value * rest_v / rest_u, format.zero)
        new_u, new_v = rest_u + value * value * value * new, rest_v + value * value * new * new
        better = (rest_u > 0) & (new != old) & (new_v > 0) & (new_u * new_u * v > u * u * new_v)
        u, v, old[...] = (np.where(better, *pair) for pair in ((new_u, u), (new_v, v), (new, old)))
    return _with_signed_scales(x, np.where(v > 0, u / v, 0), levels, format, 0)


@choose.register
def _(rule: LevelSearch, x: Array, format: BlockFormat) -> Fields:
    x, table = _by_group(x, format), np.array(format.levels, single)
    peak, lowest = _peak(x), format.levels[0]

    def code(scaled: Array) -> Array:
        return np.searchsorted((table[1:] + table[:-1]) / 2, scaled, side="right")

    first = 1 / (peak / (-lowest if rule.reach else lowest))
    others = [(k + lowest) / peak for k in range(-rule.reach, rule.reach + 1) if rule.reach]
    scale, _ = _best_fit(
        x, [first, *others], lambda t: table[code(t)], lambda level: x * x * level * x
    )
    is_zero = np.abs(peak) < NEGLIGIBLE
    scale = np.where(is_zero, 0, scale)
    if not format.scales:
        return {"d": scale, "codes": np.where(is_zero, 0, code(first * x))}
    d = (
        -_peak(np.nan_to_num(scale, nan=0, posinf=np.inf, neginf=-np.inf)[..., 0])[..., None]
        / format.scale_zero
    )
    a = _centred(_inverse(d) * scale, format.scale_zero)
    return {"d": d, "scales": a + format.scale_zero, "codes": code(_inverse(d * a) * x)}

"""Packing, unpacking and dot products in plain NumPy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import Array, storage
from qrun.kernels.quant.blocks.format import BitPlane, BlockFormat, Rounding, Trits
from qrun.kernels.quant.blocks.formats import partner_of
from qrun.kernels.quant.blocks.reference_rules import choose

CHUNK_VALUES = 2**16  # keeps the searches' temporaries in the cache
TRIT_WEIGHTS = 3 ** np.arange(5)


def _locations(plane: BitPlane | Trits, count: int) -> Array:
    return np.array([plane.locate(i) for i in range(count)]).T


def _read(blocks: Array, planes: Sequence[BitPlane] | Trits, count: int) -> Array:
    if isinstance(planes, Trits):
        byte, digit = _locations(planes, count)
        return np.asarray(blocks[planes.field][:, byte] * TRIT_WEIGHTS[digit] % 256 * 3 >> 8)
    numbers, low = np.zeros((blocks.size, count), np.uint8), 0
    for plane in planes:
        byte, shift = _locations(plane, count)
        numbers |= (
            blocks[plane.field][:, byte] >> shift.astype(np.uint8) & 2**plane.bits - 1
        ) << low
        low += plane.bits
    return (numbers ^ 128 if low == 8 else numbers).astype(np.int16)


def _write(blocks: Array, planes: Sequence[BitPlane] | Trits, numbers: Array) -> None:
    numbers = numbers.astype(np.int32)
    if isinstance(planes, Trits):
        byte, digit = _locations(planes, numbers.shape[1])
        totals = np.zeros(blocks[planes.field].shape, np.int32)
        for power in range(5):
            totals[:, byte[digit == power]] += numbers[:, digit == power] * TRIT_WEIGHTS[4 - power]
        blocks[planes.field] = -(-256 * totals // 243)
        return
    for plane in planes:
        byte, shift = _locations(plane, numbers.shape[1])
        bits = ((numbers ^ 128 if plane.bits == 8 else numbers) & 2**plane.bits - 1).astype(
            np.uint8
        )
        for amount in set(shift.tolist()):
            blocks[plane.field][:, byte[shift == amount]] |= bits[:, shift == amount] << amount
        numbers = numbers >> plane.bits


def quantize(x: Array, format: BlockFormat) -> Array:
    shape = (*x.shape[:-1], format.packed_length(x.shape[-1]))
    x = np.ascontiguousarray(x, np.float32).reshape(-1, format.values)
    with np.errstate(all="ignore"):
        if isinstance(format.rule, Rounding):
            return x.astype(storage(format.rule.dtype)).view(np.uint8).reshape(shape)
        packed = np.zeros((len(x), format.bytes), np.uint8)
        step = CHUNK_VALUES // format.values
        for start in range(0, len(x), step):
            blocks = packed[start : start + step].view(format.layout)[:, 0]
            for field, value in choose(format.rule, x[start : start + step], format).items():
                if field in ("codes", "scales"):
                    _write(blocks, getattr(format, field), value.reshape(blocks.size, -1))
                else:
                    blocks[field] = value.reshape(blocks[field].shape)
    packed[~np.isfinite(x).all(axis=1)] = 0xFF
    return packed.reshape(shape)


def _parts(packed: Array, format: BlockFormat) -> tuple[Array, Array, Any]:
    """By block and group: the scales, the levels, and the minima or None."""
    blocks = np.ascontiguousarray(packed).reshape(-1).view(format.layout)
    if isinstance(format.rule, Rounding):
        values = blocks["value"].view(storage(format.rule.dtype)).astype(np.float32)
        return np.ones((1, 1, 1), np.float32), values.reshape(-1, 1, 1), None

    def field(name: str) -> Array:
        return blocks[name].astype(np.float32).reshape(-1, 1, 1)

    codes = _read(blocks, format.codes, format.values).reshape(-1, format.groups, format.group)
    levels = np.take(format.levels, codes) if format.levels else codes - format.zero
    scales = (
        field("d")
        if "d" in format.fields
        else np.ldexp(np.float32(1), field("e").astype(int) - 128)
    )
    minima = field("m") if "m" in format.fields else None
    if format.scales:
        stored = _read(blocks, format.scales, format.scale_count)[..., None] - format.scale_zero
        scales = scales * stored[:, : format.groups]
        minima = -(field("dmin") * stored[:, format.groups :]) if "dmin" in format.fields else None
    return scales, levels.astype(np.float32), minima


def dequantize(packed: Array, format: BlockFormat) -> Array:
    shape = (*packed.shape[:-1], format.unpacked_length(packed.shape[-1]))
    with np.errstate(all="ignore"):
        scales, levels, minima = _parts(packed, format)
        values = scales * levels
        return np.asarray(values if minima is None else values + minima).reshape(shape)


def _dot_terms(packed: Array, other: Array, format: BlockFormat) -> Array:
    """In float64, the terms whose sum along the last axis is the dot product."""
    partner = partner_of(format)

    def by_block(array: Array, array_format: BlockFormat) -> list[Any]:
        scales, levels, minima = _parts(array, array_format)
        shape = (
            *array.shape[:-1],
            array.shape[-1] // array_format.bytes,
            array_format.groups,
            array_format.group,
        )
        parts = scales.astype(np.float64) * levels, minima
        return [p if p is None else np.broadcast_to(p, levels.shape).reshape(shape) for p in parts]

    with np.errstate(all="ignore"):
        scaled, minima = by_block(packed, format)
        y = by_block(other, partner)[0]
        y = y.reshape(*y.shape[:-2], format.groups, format.group)
        terms = [scaled * y]
        if "m" in format.fields:  # the partner holds the sum that the minimum multiplies, rounded
            sums = np.ascontiguousarray(other).view(partner.layout)["s"].astype(np.float64)
            terms.append(minima[..., :1] * sums[..., None, None])
        elif minima is not None:
            terms.append(minima * y)
    joined = np.concatenate(terms, axis=-1)
    return joined.reshape(*joined.shape[:-3], math.prod(joined.shape[-3:]))


def dot(packed: Array, other: Array, format: BlockFormat) -> tuple[Array, Array]:
    """The dot products in float64, and the sums of their terms' sizes."""
    blocks = format.unpacked_length(packed.shape[-1]) // format.values
    step = max(1, 4 * CHUNK_VALUES // format.values // max(1, math.prod(packed.shape[:-1])))
    total, size = np.zeros(packed.shape[:-1]), np.zeros(packed.shape[:-1])
    for start in range(0, blocks, step):
        pairs = (packed, format.bytes), (other, partner_of(format).bytes)
        x, y = (array[..., start * width : (start + step) * width] for array, width in pairs)
        terms = _dot_terms(x, y, format)
        with np.errstate(all="ignore"):
            total += terms.sum(axis=-1)
            size += np.abs(terms).sum(axis=-1)
    return total, size

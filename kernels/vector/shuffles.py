"""Moving values between lanes."""

from collections.abc import Callable, Sequence

import numpy as np
lazy from llvmlite import ir

from qrun.kernels.core.dtypes import BOOL, INT64, UINT8, DType
from qrun.kernels.vector.memory import load, lookup
from qrun.kernels.vector.trace import builder, call, has, has_avx512
from qrun.kernels.vector.values import (
    Vector,
    constant,
    constants,
    fma,
    from_lanes,
    llvm_type,
    register_lanes,
    where,
)

TABLE_CELLS = 32
SECTION_BYTES = 16  # shuffles are cheapest where no value leaves its section of a register


def transpose(lines: Sequence[Vector]) -> list[Vector]:
    """Transpose a square whose side is a power of two: first within sections, then across them."""
    side = len(lines)
    section = min(side, SECTION_BYTES // lines[0].dtype.itemsize)
    groups = [_transpose_cells(lines[i : i + section], 1) for i in range(0, side, section)]
    columns = [_transpose_cells(each, section) for each in zip(*groups, strict=True)]
    return [line for group in zip(*columns, strict=True) for line in group]


def _transpose_cells(lines: Sequence[Vector], cell: int) -> Sequence[Vector]:
    """By perfect shuffles, transpose each square of cells. A cell is `cell` neighbouring lanes."""
    lanes, half = lines[0].lanes, len(lines) // 2
    indices = np.arange(lanes).reshape(-1, len(lines), cell)
    for _ in range(half.bit_length()):
        picks = [np.stack([part, part + lanes], axis=2).ravel() for part in np.split(indices, 2, 1)]
        lines = [lines[i].pick(part, lines[i + half]) for i in range(half) for part in picks]
    return lines


def reduce_rows(rows: Sequence[Vector], combine: Callable[[Vector, Vector], Vector]) -> Vector:
    """Lane i of the result combines all of row i. Each step halves the rows and their lengths."""
    lanes = len(rows)
    if lanes > rows[0].lanes:
        low, high = (
            reduce_rows(half, combine) for half in (rows[: lanes // 2], rows[lanes // 2 :])
        )
        return low.pick(range(lanes), high)

    def folded(row: Vector) -> Vector:
        return row if row.lanes == lanes else combine(*map(folded, row.split(row.lanes // 2)))

    rows = [folded(row) for row in rows]
    section = min(lanes, SECTION_BYTES // 4)
    while len(rows) > 1:
        # Neighbours within sections, for as long as a section holds more than one part of a row.
        cell, span = (1, section) if len(rows) > lanes // section else (section, lanes)
        indices = np.arange(2 * lanes).reshape(2, -1, span // cell // 2, 2, cell)
        halves = [indices[..., side, :].swapaxes(0, 1).ravel() for side in (0, 1)]
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = [combine(x.pick(halves[0], y), x.pick(halves[1], y)) for x, y in pairs]
    return rows[0]


def gather(address: Vector, offsets: Sequence[int], dtype: DType, span: int) -> Vector:
    """The elements at these byte offsets, reading only the `span` bytes from `address`."""
    size, lanes = dtype.itemsize, register_lanes(dtype)
    can_permute = has_avx512() and (size > 1 or has("avx512vbmi"))
    if not can_permute or span < 2 * lanes * size or len(offsets) < 8:
        return from_lanes([load(address + offset, dtype) for offset in offsets])
    result, left = constant(0, dtype, len(offsets)), sorted(offsets)
    while left:
        start = min(left[0], span - 2 * lanes * size)
        inside = [offset for offset in left if offset < start + 2 * lanes * size]
        indices = [(offset - start) // size if offset in inside else None for offset in offsets]
        window = [load(address + (start + i * lanes * size), dtype, lanes) for i in range(2)]
        found = window[0].pick([index or 0 for index in indices], window[1])
        result = where(constants([index is not None for index in indices], BOOL), found, result)
        left = left[len(inside) :]
    return result


def mask_bytes(mask: Vector) -> Vector:
    """One bit for each lane, the first lane lowest."""
    return Vector(
        builder().bitcast(mask.value, llvm_type(UINT8, mask.lanes // 8)),
        UINT8,
    )


def bytes_mask(bits: Vector) -> Vector:
    return Vector(
        builder().bitcast(bits.value, llvm_type(BOOL, 8 * bits.lanes * bits.dtype.itemsize)), BOOL
    )


def first_lane(mask: Vector) -> Vector:
    """The number of the first lane that is set, or else of the last lane."""
    mask_type, kind = ir.IntType(mask.lanes), ir.IntType(max(mask.lanes, 64))
    bits = builder().zext(builder().bitcast(mask.value, mask_type), kind)
    bits = builder().or_(bits, kind(1 << (mask.lanes - 1)))
    count = call(f"llvm.cttz.{kind}", kind, bits, ir.IntType(1)(0))
    return Vector(builder().trunc(count, llvm_type(INT64)), INT64)


def step_function(
    x: Vector, edges: Sequence[float], values: Sequence[float], cell: float
) -> Vector:
    """`values[n]` for float32 x, where n of the rising edges are at or below it. NaN gets the last.

    The edges must be more than `cell` apart, and span fewer than `TABLE_CELLS` cells.
    """
    if not has_avx512():
        result = constant(values[-1], x.dtype, x.lanes)
        for edge, value in zip(edges[::-1], values[-2::-1], strict=True):
            result = where(x < edge, value, result)
        return result
    first = round(edges[0] / cell)
    centres = (first + np.arange(TABLE_CELLS)) * cell
    nearest = np.abs(centres[:, None] - np.array(edges)).argmin(axis=1)
    bounded = where(x < centres[-1], x, centres[-1])
    index = fma(
        where(bounded > centres[0], bounded, centres[0]), 1 / cell, 1.5 * 2**23 - first
    ).bits()
    threshold, below, above = (
        lookup(np.array(table, np.float32)[nearest], index) for table in (edges, values, values[1:])
    )
    return where(x < threshold, below, above)


def opaque(x: Vector) -> Vector:
    """`x`, hidden from the optimizer. It must be one integer or, on x86, a register of them."""
    kind = ir.FunctionType(x.value.type, [x.value.type])
    return Vector(
        builder().asm(kind, "", "=r,0" if x.lanes == 1 else "=x,0", [x.value], side_effect=False),
        x.dtype,
    )

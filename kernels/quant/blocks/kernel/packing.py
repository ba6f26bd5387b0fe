"""Traced reads and writes of blocks' fields, derived from a format's description."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, zip_longest

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, INT8, INT32, UINT8, Array, DType
from qrun.kernels.quant.blocks.format import BitPlane, BlockFormat, Trits
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.shuffles import bytes_mask, gather, mask_bytes, opaque
from qrun.kernels.vector.small_integers import as_bytes, leading_trits, lookup_bytes, shift_bits
from qrun.kernels.vector.values import (
    Vector,
    add_pairwise,
    constant,
    constants,
    from_lanes,
    join,
    where,
)

SIGN_BIT = 0x80


def _is_bit_string(plane: BitPlane) -> bool:
    return plane.bits == 1 and plane.locate(1) == (0, 1)


class Blocks:
    """`count` blocks from `address` on: in a row, or else `stride` bytes apart."""

    def __init__(
        self, format: BlockFormat, address: Vector, count: int = 1, stride: Vector | None = None
    ) -> None:
        self.format, self.address, self.count = format, address, count
        self._stride = format.bytes if stride is None else stride

    def nth(self, index: Vector) -> Blocks:
        return Blocks(self.format, self.address + index * self._stride)

    def _at(self, field: str, block: int = 0) -> Vector:
        return self.address + (block * self._stride + self.format.offset(field))

    def field(self, name: str) -> Vector:
        """A lane for each block."""
        format = self.format
        if isinstance(self._stride, Vector):
            addresses = (self._at(name, block) for block in range(self.count))
            return from_lanes([load(at, format.layout[name].base) for at in addresses])
        offsets = [block * format.bytes + format.offset(name) for block in range(self.count)]
        return gather(self.address, offsets, format.layout[name].base, self.count * format.bytes)

    def floats(self, name: str) -> Vector:
        held = self.field(name)
        if held.lanes > 1 or held.dtype == FLOAT32:
            return convert(held, FLOAT32)
        # A lone half would be inserted into a register, and wait for whatever was there before.
        pair = opaque(convert(held.view("uint16"), INT32)).view(held.dtype)
        return convert(pair, FLOAT32).pick([0])

    def array(self, name: str) -> Vector:
        kind = self.format.layout[name]
        return load(self._at(name), kind.base, kind.shape[0])

    def set(self, name: str, value: Vector) -> None:
        store(self._at(name), convert(value, self.format.layout[name].base))

    def _bytes(self, plane: BitPlane | Trits, indices: Sequence[int], per_block: int) -> Vector:
        """The byte that holds each of these numbers."""
        pieces = []
        for block, in_block in groupby(indices, lambda i: i // per_block):
            offsets = [plane.locate(i % per_block)[0] for i in in_block]
            first, last = min(offsets), max(offsets)
            span = load(self._at(plane.field, block) + first, UINT8, last - first + 1)
            pieces.append(span.pick(offset - first for offset in offsets))
        return join(pieces)

    def _plane(self, plane: BitPlane, low: int, indices: Sequence[int]) -> Vector:
        values = self.format.values
        if _is_bit_string(plane):
            words = [
                load(self._at(plane.field, i // values), UINT8, values // 8)
                for i in indices[::values]
            ]
            return where(bytes_mask(join(words)), constant(1 << low, UINT8), 0)
        held = self._bytes(plane, indices, values)
        if plane.bits == 8:
            return held ^ SIGN_BIT
        amounts = [low - plane.locate(i % values)[1] for i in indices]
        return shift_bits(held, amounts, (2**plane.bits - 1) << low)

    def codes(self, indices: Sequence[int]) -> Vector:
        planes = self.format.codes
        if isinstance(planes, Trits):
            digits = [planes.locate(i % self.format.values)[1] for i in indices]
            return leading_trits(self._bytes(planes, indices, self.format.values), digits)
        codes, low = constant(0, UINT8, len(indices)), 0
        for plane in planes:
            codes, low = codes | self._plane(plane, low, indices), low + plane.bits
        return codes

    def raised_levels(self, indices: Sequence[int]) -> Vector:
        """Each level plus `format.lift`, which makes it an unsigned byte."""
        format, codes = self.format, self.codes(indices)
        return (
            lookup_bytes([level + format.lift for level in format.levels], codes)
            if format.levels
            else codes
        )

    def levels(self, indices: Sequence[int]) -> Vector:
        return (self.raised_levels(indices) - self.format.lift).view(INT8)

    def stored_scales(self, dtype: DType) -> list[Vector]:
        """Each group's whole-number scale, and then with `dmin` its minimum."""
        format, count = self.format, self.format.scale_count
        numbers, low = constant(0, dtype, count), 0
        for plane in format.scales:
            held = self._bytes(plane, range(count), count)
            if plane.bits == 8:
                return [convert(held.view(INT8), dtype)]
            shifts = constants([plane.locate(i)[1] for i in range(count)], dtype)
            numbers |= (convert(held, dtype) >> shifts & 2**plane.bits - 1) << low
            low += plane.bits
        return (numbers - format.scale_zero).split(format.groups)

    def scales(self) -> tuple[Vector, Vector | None]:
        """Each group's scale and minimum. With several groups, `count` must be 1."""
        format = self.format
        if "e" in format.fields:
            e = convert(self.field("e"), INT32)
            return where(e < 2, (e + 1) << 21, (e - 1) << 23).view(FLOAT32), None
        d = self.floats("d")
        if not format.scales:
            return d, self.floats("m") if "m" in format.fields else None
        stored = [convert(numbers, FLOAT32) for numbers in self.stored_scales(INT32)]
        if "dmin" not in format.fields:
            return d * stored[0], None
        return d * stored[0], -self.floats("dmin") * stored[1]

    def write(self, planes: Sequence[BitPlane] | Trits, numbers: Vector) -> None:
        """Pack one block's codes or scales, given as int32."""
        if isinstance(planes, Trits):
            parts = [(*planes.locate(i), i) for i in range(numbers.lanes)]
            terms = [
                numbers.pick(i) * constants(3 ** (4 - digit) * used, INT32)
                for digit, i, used in _layers(parts)
            ]
            self._store_bytes(planes.field, (add_pairwise(terms).view("uint32") * 256 + 242) // 243)
            return
        by_field, low = defaultdict(list), 0
        for plane in planes:
            bits = numbers if len(planes) == 1 else numbers >> low & 2**plane.bits - 1
            if _is_bit_string(plane):
                store(self._at(plane.field), mask_bytes(bits != 0))
            elif plane.bits == 8:
                self._store_bytes(plane.field, numbers - SIGN_BIT, INT8)
            else:
                parts = [(*plane.locate(i), i) for i in range(numbers.lanes)]
                size = self.format.layout[plane.field].itemsize
                for shift, i, used in _layers(parts, size):
                    by_field[plane.field].append(
                        (bits.pick(i) & constants(-used, INT32)) << constants(shift, INT32)
                    )
            low += plane.bits
        for field, terms in by_field.items():
            self._store_bytes(field, add_pairwise(terms))

    def _store_bytes(self, field: str, values: Vector, dtype: DType = UINT8) -> None:
        store(self._at(field), as_bytes(values, dtype))


def _layers(
    parts: Sequence[tuple[int, int, int]], size: int = 0
) -> list[tuple[Array, Array, Array]]:
    """From (byte, position, number) to layers that have at most one number for each byte.

    A layer gives each byte's position, its number, and 1 if it has one at all.
    """
    size = size or 1 + max(byte for byte, _, _ in parts)
    by_byte = [
        sorted((position, i, 1) for byte, position, i in parts if byte == target)
        for target in range(size)
    ]
    layers = (np.array(layer).T for layer in zip_longest(*by_byte, fillvalue=(0, 0, 0)))
    return [(positions, numbers, used) for positions, numbers, used in layers]

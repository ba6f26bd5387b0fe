"""Arithmetic on vectors of bytes."""

from collections.abc import Sequence

from qrun.kernels.core.dtypes import INT8, INT16, INT32, UINT8, DType
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.shuffles import opaque
from qrun.kernels.vector.trace import call, has, has_avx512, register_bytes
from qrun.kernels.vector.values import (
    Vector,
    add_pairwise,
    constant,
    constants,
    join,
    lanewise,
    llvm_type,
    where,
)

LARGEST_UNSATURATED = 127  # two products of this and -128 fit in 16 bits


def _x86(names: dict[int, str], result: DType, *vectors: Vector) -> Vector:
    """An instruction, named for each size of register, on vectors of equal size in bytes."""
    size = min(register_bytes(), vectors[0].lanes * vectors[0].dtype.itemsize)
    kind = llvm_type(result, size // result.itemsize)
    pieces = zip(*(vector.split(size // vector.dtype.itemsize) for vector in vectors), strict=True)
    return join(
        [
            Vector(call(f"llvm.x86.{names[size]}", kind, *(v.value for v in piece)), result)
            for piece in pieces
        ]
    )


def dot_words(x: Vector, y: Vector) -> Vector:
    """The sums of two neighbouring products, from 16-bit lanes to 32-bit ones."""
    if has("avx2"):
        return _x86({32: "avx2.pmadd.wd", 64: "avx512.pmaddw.d.512"}, INT32, x, y)
    products = convert(x, INT32) * convert(y, INT32)
    return products.pick(range(0, x.lanes, 2)) + products.pick(range(1, x.lanes, 2))


def dots_in_pairs() -> bool:
    """Whether bytes are best multiplied into 16-bit sums of two, as `dot_pairs` does."""
    return has("avx2") and not has_avx512()


def dot_pairs(x: Vector, y: Vector) -> Vector:
    """The sums of two neighbouring products, on x86. No x may be beyond 127 in size."""
    if x.dtype == INT8:
        x, y = abs(y), _x86({32: "avx2.psign.b"}, INT8, x, y)
    return _x86({32: "avx2.pmadd.ub.sw", 64: "avx512.pmaddubs.w.512"}, INT16, x, y)


def dot_bytes(
    unsigned: Vector, signed: Vector, largest: int, start: Vector | None = None
) -> Vector:
    """`start` plus the sums of four neighbouring products. `largest` bounds the unsigned bytes."""
    start = constant(0, INT32, signed.lanes // 4) if start is None else start
    if has_avx512() and has("avx512vnni"):
        names = {32: "avx512.vpdpbusd.256", 64: "avx512.vpdpbusd.512"}
        return _x86(names, INT32, start, unsigned, signed)
    if has("avx2") and largest <= LARGEST_UNSATURATED:
        pairs = dot_pairs(unsigned, signed)
        return start + dot_words(pairs, constant(1, INT16, pairs.lanes))
    x, y = unsigned.view("uint16"), signed.view(INT16)
    even = dot_words((x & 0xFF).view(INT16), y << 8 >> 8)
    return start + even + dot_words((x >> 8).view(INT16), y >> 8)


def as_bytes(x: Vector, dtype: DType) -> Vector:
    """Narrow int32 lanes to the one-byte `dtype`, which their values must fit."""
    if not (dots_in_pairs() and x.lanes % 16 == 0 and x.lanes & (x.lanes - 1) == 0):
        return x.view(dtype).pick(range(0, 4 * x.lanes, 4))
    if x.lanes > 32:
        return join([as_bytes(part, dtype) for part in x.split(32)])
    parts = x.split(8)
    words = [_x86({32: "avx2.packssdw"}, INT16, *parts[i : i + 2]) for i in range(0, len(parts), 2)]
    packed = _x86({32: f"avx2.pack{'ss' if dtype == INT8 else 'us'}wb"}, dtype, words[0], words[-1])
    return packed.view(INT32).pick([0, 4, 1, 5, 2, 6, 3, 7][: x.lanes // 4]).view(dtype)


def lookup_bytes(table: Sequence[int], index: Vector) -> Vector:
    """Entries of a table of sixteen bytes."""
    if has("avx2"):
        tables = constants(list(table) * (index.lanes // 16), UINT8)
        return _x86({32: "avx2.pshuf.b", 64: "avx512.pshuf.b.512"}, UINT8, tables, index)
    result = constant(table[0], UINT8, index.lanes)
    for position, entry in list(enumerate(table))[1:]:
        result = where(index == position, entry, result)
    return result


def shift_bits(x: Vector, amounts: Sequence[int], mask: int) -> Vector:
    """Each byte shifted left by its amount, or right if negative, under a mask of bits that it had.

    CPUs cannot shift bytes, so each four in a row must share their amount.
    """
    words, amounts = x.view("uint32"), amounts[::4]
    if min(amounts) >= 0 or max(amounts) <= 0:
        sizes = constants([abs(amount) for amount in amounts], words.dtype)
        moved = words << sizes if max(amounts) > 0 else words >> sizes
    else:
        moved = lanewise(
            "fshl", words, words, constants([amount % 32 for amount in amounts], words.dtype)
        )
    return (moved & mask * 0x01010101).view(UINT8)


def leading_trits(fractions: Vector, skipped: Sequence[int]) -> Vector:
    """Read each byte as a fraction of 256, and give its base-3 digit after `skipped` others."""
    # Tripling keeps the offset, which lets signed comparisons stand in for unsigned ones.
    x = (fractions ^ 0x80).view(INT8)
    if len(set(skipped)) > 1 or not dots_in_pairs():
        x = x * constants((3**count for count in skipped), INT8)
    else:
        for _ in range(skipped[0]):
            x = opaque(x + x) + x  # or else LLVM multiplies, which bytes cannot do
    return -add_pairwise([where(x > edge - 128, constant(0xFF, UINT8), 0) for edge in (85, 170)])

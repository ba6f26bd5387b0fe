"""Conversions between dtypes, rounding to nearest even as NumPy's `astype` does."""

lazy from llvmlite import ir

from qrun.kernels.core.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT16,
    INT32,
    UINT16,
    DType,
    arithmetic_type,
    is_short_float,
)
from qrun.kernels.vector.trace import builder, has, is_arm
from qrun.kernels.vector.values import Vector, llvm_type, where

HALF_BIAS_GAP = (127 - 15) << 23
SMALLEST_NORMAL_HALF = 2.0**-14


def convert(x: Vector, dtype: DType) -> Vector:
    """Floats go to integers by truncation, and must fit."""
    if x.dtype == dtype:
        return x
    if x.widened_from is not None and x.widened_from.dtype == dtype:
        return x.widened_from
    if is_short_float(x.dtype):
        single = _from_half(x) if x.dtype == FLOAT16 else (_unsigned_bits(x) << 16).view(FLOAT32)
        return convert(Vector(single.value, FLOAT32, widened_from=x), dtype)
    if is_short_float(dtype):
        fits_single = x.dtype == FLOAT32 or x.dtype.itemsize <= 2
        single = convert(x, FLOAT32) if fits_single else _round_to_odd(convert(x, FLOAT64))
        return Vector((_to_half if dtype == FLOAT16 else _to_bfloat)(single).value, dtype)
    cast = getattr(builder(), _instruction(x.dtype, dtype))
    return Vector(cast(x.value, llvm_type(dtype, x.lanes)), dtype)


def widen(x: Vector) -> Vector:
    """`x` in the type that its arithmetic is done in."""
    return convert(x, arithmetic_type(x.dtype))


def _instruction(source: DType, target: DType) -> str:
    grows = target.itemsize > source.itemsize
    if source.kind == "f":
        return ("fpext" if grows else "fptrunc") if target.kind == "f" else "fptosi"
    if target.kind == "f":
        return "sitofp" if source.kind == "i" else "uitofp"
    return ("sext" if source.kind == "i" else "zext") if grows else "trunc"


def _unsigned_bits(x: Vector) -> Vector:
    return convert(x.view(UINT16), INT32)


def _native_half(lanes: int) -> ir.Type | None:
    """Without the instructions, LLVM calls a library that numba does not link."""
    if not (has("f16c") or is_arm()):
        return None
    return ir.HalfType() if lanes == 1 else ir.VectorType(ir.HalfType(), lanes)


def _from_half(x: Vector) -> Vector:
    if half := _native_half(x.lanes):
        return Vector(
            builder().fpext(builder().bitcast(x.value, half), llvm_type(FLOAT32, x.lanes)), FLOAT32
        )
    bits = _unsigned_bits(x)
    size = bits & 0x7FFF
    normal = (size << 13) + HALF_BIAS_GAP
    normal = where(size >= 0x7C00, normal + HALF_BIAS_GAP, normal)  # infinity and NaN
    subnormal = (convert(size, FLOAT32) * 2.0**-24).bits()
    return (where(size < 0x400, subnormal, normal) | ((bits & 0x8000) << 16)).view(FLOAT32)


def _to_half(x: Vector) -> Vector:
    if half := _native_half(x.lanes):
        return Vector(
            builder().bitcast(builder().fptrunc(x.value, half), llvm_type(INT16, x.lanes)), INT16
        )
    size = abs(x)
    # Next to 0.5, float32 values are as far apart as float16's subnormals.
    subnormal = (size + 0.5).bits() - 0x3F000000
    finite = where(
        size < SMALLEST_NORMAL_HALF, subnormal, _drop_bits(size.bits() - HALF_BIAS_GAP, 13)
    )
    bits = where(size.is_nan(), 0x7E00, where(size >= 65520.0, 0x7C00, finite))
    return convert(bits | ((x.bits() >> 16) & 0x8000), INT16)


def _to_bfloat(x: Vector) -> Vector:
    # AVX-512's own instruction for this flushes subnormals to zero.
    bits = x.view("uint32")
    rounded = where(x.is_nan(), bits | 0x400000, _round_bits(bits, 16))
    return rounded.view(UINT16).pick(range(1, 2 * x.lanes, 2))


def _round_bits(bits: Vector, count: int) -> Vector:
    """Add what makes dropping the low `count` bits round to nearest even."""
    below_half = (1 << (count - 1)) - 1
    return where((bits & (1 << count)) == 0, bits + below_half, bits + (below_half + 1))


def _drop_bits(bits: Vector, count: int) -> Vector:
    return _round_bits(bits, count) >> count


def _round_to_odd(x: Vector) -> Vector:
    """To float32 so that a second rounding gives what a single one would."""
    nearest = convert(x, FLOAT32)
    size, exact_size = abs(convert(nearest, FLOAT64)), abs(x)
    towards_zero = where(size > exact_size, nearest.bits() - 1, nearest.bits())
    return where(size == exact_size, towards_zero, towards_zero | 1).view(FLOAT32)

"""Exact steps on floats, from which the functions in `math` are built."""

import math
from collections.abc import Sequence

import numpy as np
lazy from llvmlite import ir

from qrun.kernels.core.dtypes import INT32
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.trace import call, has, has_avx512, is_arm
from qrun.kernels.vector.values import (
    Vector,
    VectorLike,
    alike,
    fma,
    int32,
    join,
    lanewise,
    register_lanes,
    where,
)

CURRENT_ROUNDING = 4
LONGEST_CHAIN = 12


def _fraction_bits(x: Vector) -> int:
    return int(np.finfo(x.dtype).nmant)


def _bias(x: Vector) -> int:
    return int(np.finfo(x.dtype).maxexp) - 1


def _avx512(name: str, *vectors: Vector, option: int | None = None) -> Vector:
    """An unmasked AVX-512 instruction, applied a register at a time."""
    dtype = vectors[0].dtype
    lanes = register_lanes(dtype)
    intrinsic = f"llvm.x86.avx512.mask.{name}.{'ps' if dtype.itemsize == 4 else 'pd'}.512"
    options = [] if option is None else [int32(option)]
    pieces = []
    for registers in zip(*(vector.split(lanes) for vector in vectors), strict=True):
        values = [register.value for register in registers]
        unmasked = values[0], ir.IntType(lanes)(-1), int32(CURRENT_ROUNDING)
        pieces.append(Vector(call(intrinsic, values[0].type, *values, *options, *unmasked), dtype))
    return join(pieces)


def _fills_avx512_registers(x: Vector) -> bool:
    return has_avx512() and x.lanes >= register_lanes(x.dtype)


def sqrt(x: Vector) -> Vector:
    return lanewise("sqrt", x)


def copysign(size: VectorLike, sign: Vector) -> Vector:
    return lanewise("copysign", size, sign)


def round_product(x: Vector, factor: float) -> Vector:
    """The whole number nearest x * factor, which must be small."""
    rounder: float = 1.5 * 2 ** _fraction_bits(x)
    return fma(x, factor, rounder) - rounder


def is_whole(x: Vector) -> Vector:
    size, all_whole = abs(x), 2.0 ** _fraction_bits(x)
    return (size >= all_whole) | ((size + all_whole - all_whole) == size)


def round_half_away(x: Vector) -> Vector:
    """To int32, which must hold it. Adding 0.5 itself would round 0.49999997 up."""
    below_half = float(np.nextafter(x.dtype.type(0.5), x.dtype.type(0)))
    return convert(x + copysign(below_half, x), INT32)


def ldexp(x: Vector, exponent: Vector, is_normal: bool = False) -> Vector:
    """x * 2^exponent, for a whole exponent.

    It may lie within twice the type's range of exponents, or with `is_normal` within that range.
    """
    if _fills_avx512_registers(x):
        return _avx512("scalef", x, exponent)
    # Two half steps, so that the result overflows and goes subnormal as IEEE 754 says.
    half = round_product(exponent, 0.5)
    for part in (exponent,) if is_normal else (half, exponent - half):
        biased = (part + (1.5 * 2 ** _fraction_bits(x) + _bias(x))).bits()
        x = x * (biased << _fraction_bits(x)).view(x.dtype)
    return x


def frexp(x: Vector) -> tuple[Vector, Vector]:
    """|x| as m * 2^e with m in [1, 2). For 0, infinity and NaN, e is log2|x|."""
    if _fills_avx512_registers(x):
        return _avx512("getmant", x, option=0b0100), _avx512("getexp", x)
    size, shift = abs(x), _fraction_bits(x)
    subnormal = size < float(np.finfo(x.dtype).tiny)
    bits = where(subnormal, size * 2.0**shift, size).bits()
    mantissa = ((bits & ((1 << shift) - 1)) | (_bias(x) << shift)).view(x.dtype)
    exponent = convert(convert(bits >> shift, INT32), x.dtype) - _bias(x)
    exponent = where(subnormal, exponent - shift, exponent)
    return mantissa, where(size == 0, -math.inf, where(size < math.inf, exponent, size))


def precise_fma(x: Vector, y: VectorLike, z: VectorLike) -> Vector:
    """x * y + z without rounding the product, for a `z` that cancels most of it."""
    x, y = alike(x, y)
    if has("fma") or is_arm():
        return lanewise("fma", x, y, z)
    # Dekker's method. Masking, unlike Veltkamp's multiplication, cannot overflow.
    product, low_bits = x * y, _fraction_bits(x) // 2 + 1
    x_high, y_high = ((v.bits() & -(1 << low_bits)).view(v.dtype) for v in (x, y))
    x_low, y_low = x - x_high, y - y_high
    lost = x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low
    return product + z + lost


def exact_sum(larger: Vector, smaller: Vector) -> tuple[Vector, Vector]:
    """The rounded sum and its rounding error. `larger` may also be zero."""
    total = larger + smaller
    return total, smaller - (total - larger)


def polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Lowest power first. A long one is split into even and odd powers, to halve its latency."""
    if len(coefficients) > LONGEST_CHAIN:
        square = x * x
        odd, even = (polynomial(square, coefficients[first::2]) for first in (1, 2))
        return fma(fma(even, x, odd), x, coefficients[0])
    result = fma(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        result = fma(result, x, coefficient)
    return result

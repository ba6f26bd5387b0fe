"""`Vector`: lanes of one dtype with Python's operators. They are strict IEEE and never fuse."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from operator import add, and_, or_, xor
from typing import Any

import numpy as np
lazy from llvmlite import ir

from qrun.kernels.core.dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType
from qrun.kernels.vector.trace import builder, call, register_bytes

type VectorLike = Vector | float
type Combine = Callable[[Vector, Vector], Vector]
ROUNDER = 1.5 * 2**23  # adding it rounds to even, and leaves the whole number in the low bits


def int32(number: int) -> ir.Constant:
    """LLVM takes lane numbers and most options as 32-bit constants."""
    return ir.IntType(32)(number)


def llvm_type(dtype: DType, lanes: int = 1) -> ir.Type:
    """One lane is a plain scalar. 16-bit floats are held as their bits."""
    special = {BOOL: ir.IntType(1), FLOAT32: ir.FloatType(), FLOAT64: ir.DoubleType()}
    element = special.get(dtype) or ir.IntType(8 * dtype.itemsize)
    return element if lanes == 1 else ir.VectorType(element, lanes)


def _arithmetic(
    on_floats: str, on_signed: str, on_unsigned: str = "", reflected: bool = False
) -> Callable[[Vector, VectorLike], Vector]:
    def method(self: Vector, other: VectorLike) -> Vector:
        x, y = alike(other, self) if reflected else alike(self, other)
        name = {"f": on_floats, "u": on_unsigned or on_signed}.get(x.dtype.kind, on_signed)
        return Vector(getattr(builder(), name)(x.value, y.value), x.dtype)

    return method


def _comparison(relation: str) -> Callable[[Vector, VectorLike], Vector]:
    def method(self: Vector, other: VectorLike) -> Vector:
        x, y = alike(self, other)
        name = {"f": "fcmp_ordered", "u": "icmp_unsigned"}.get(x.dtype.kind, "icmp_signed")
        return Vector(getattr(builder(), name)(relation, x.value, y.value), BOOL)

    return method


class Vector:
    """A value in traced code. An operator on it emits an instruction, and computes nothing yet.

    Comparisons, `==` and `!=` included, give a mask for `where` or `when`.
    """

    def __init__(self, value: ir.Value, dtype: DType, widened_from: Vector | None = None) -> None:
        self.value = value
        self.dtype = dtype
        self.lanes: int = getattr(value.type, "count", 1)
        self.widened_from = widened_from

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__ = _arithmetic("fsub", "sub")
    __rsub__ = _arithmetic("fsub", "sub", reflected=True)
    __truediv__ = _arithmetic("fdiv", "")
    __rtruediv__ = _arithmetic("fdiv", "", reflected=True)
    __floordiv__ = _arithmetic("", "sdiv", "udiv")
    __and__ = _arithmetic("", "and_")
    __or__ = _arithmetic("", "or_")
    __xor__ = _arithmetic("", "xor")
    __lshift__ = _arithmetic("", "shl")
    __rshift__ = _arithmetic("", "ashr", "lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")

    def __eq__(self, other: VectorLike) -> Vector:  # type: ignore[override]
        return _comparison("==")(self, other)

    def __ne__(self, other: VectorLike) -> Vector:  # type: ignore[override]
        """True where either side is NaN, as in NumPy."""
        return ~(self == other)

    def __bool__(self) -> bool:
        raise TypeError("a Vector has no value while it is traced: use `where` or `when`")

    def __neg__(self) -> Vector:
        if self.dtype.kind == "f":
            return Vector(builder().fneg(self.value), self.dtype, self._narrow(xor, -0x8000))
        return 0 - self

    def __invert__(self) -> Vector:
        return self ^ (1 if self.dtype == BOOL else -1)

    def __abs__(self) -> Vector:
        if self.dtype.kind == "f":
            return Vector(lanewise("fabs", self).value, self.dtype, self._narrow(and_, 0x7FFF))
        return where(self < 0, -self, self)

    def _narrow(self, change: Callable[[Vector, int], Vector], mask: int) -> Vector | None:
        """The same change of sign on the 16-bit original, which saves rounding back to it."""
        source = self.widened_from
        return None if source is None else change(source.bits(), mask).view(source.dtype)

    def is_nan(self) -> Vector:
        return self != self

    def view(self, dtype: DType | str) -> Vector:
        """The same bits as another dtype."""
        dtype = np.dtype(dtype)
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        return Vector(builder().bitcast(self.value, llvm_type(dtype, lanes)), dtype)

    def bits(self) -> Vector:
        return self.view(f"int{8 * self.dtype.itemsize}")

    def spread(self, lanes: int) -> Vector:
        """A scalar in every lane."""
        if self.lanes == lanes:
            return self
        empty = ir.Constant(llvm_type(self.dtype, lanes), None)
        first = builder().insert_element(empty, self.value, int32(0))
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)
        return Vector(builder().shuffle_vector(first, empty, zeros), self.dtype)

    def pick(self, indices: Iterable[int], following: Vector | None = None) -> Vector:
        """The lanes at `indices`, counting on into `following`."""
        chosen = [int(index) for index in indices]
        if self.lanes == 1:
            return self.spread(len(chosen))
        if len(chosen) == 1:
            return Vector(builder().extract_element(self.value, int32(chosen[0])), self.dtype)
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(chosen)), chosen)
        second = self if following is None else following
        return Vector(builder().shuffle_vector(self.value, second.value, mask), self.dtype)

    def split(self, lanes: int) -> list[Vector]:
        return [self.pick(range(start, start + lanes)) for start in range(0, self.lanes, lanes)]

    def any(self) -> Vector:
        packed = builder().bitcast(self.value, ir.IntType(self.lanes))
        return Vector(builder().icmp_unsigned("!=", packed, packed.type(0)), BOOL)

    def all(self) -> Vector:
        return ~(~self).any()

    @property
    def suffix(self) -> str:
        """How LLVM's intrinsics spell this type."""
        element = f"{'f' if self.dtype in (FLOAT32, FLOAT64) else 'i'}{8 * self.dtype.itemsize}"
        return element if self.lanes == 1 else f"v{self.lanes}{element}"


def constant(number: float, dtype: DType = INT64, lanes: int = 1) -> Vector:
    exact = float(dtype.type(number)) if dtype in (FLOAT32, FLOAT64) else int(number)
    return Vector(ir.Constant(llvm_type(dtype), exact), dtype).spread(lanes)


def constants(numbers: Iterable[Any], dtype: DType) -> Vector:
    """Whole numbers, one to a lane."""
    lanes = [int(number) for number in numbers]
    return Vector(ir.Constant(llvm_type(dtype, len(lanes)), lanes), dtype)


def alike(*operands: VectorLike, lanes: int = 1) -> list[Vector]:
    """The operands in one width. Python numbers take the vectors' dtype, or else int64."""
    vectors = [operand for operand in operands if isinstance(operand, Vector)]
    (dtype,) = {vector.dtype for vector in vectors} or {INT64}
    lanes = max([lanes, *(vector.lanes for vector in vectors)])
    return [
        operand.spread(lanes) if isinstance(operand, Vector) else constant(operand, dtype, lanes)
        for operand in operands
    ]


def where(condition: Vector, chosen: VectorLike, otherwise: VectorLike) -> Vector:
    x, y = alike(chosen, otherwise, lanes=condition.lanes)
    return Vector(builder().select(condition.value, x.value, y.value), x.dtype)


def at_least(x: Vector, bound: VectorLike) -> Vector:
    """NaN in `x` passes through."""
    return where(x < bound, bound, x)


def at_most(x: Vector, bound: VectorLike) -> Vector:
    return where(x > bound, bound, x)


def clamp(x: Vector, low: VectorLike, high: VectorLike) -> Vector:
    return at_most(at_least(x, low), high)


def lanewise(intrinsic: str, *operands: VectorLike) -> Vector:
    first, *_ = vectors = alike(*operands)
    values = [vector.value for vector in vectors]
    return Vector(call(f"llvm.{intrinsic}.{first.suffix}", first.value.type, *values), first.dtype)


def fma(x: VectorLike, y: VectorLike, z: VectorLike) -> Vector:
    """x * y + z, fused where the CPU can."""
    return lanewise("fmuladd", x, y, z)


def join(pieces: Sequence[Vector]) -> Vector:
    """Concatenate a power-of-two number of equal vectors."""
    if len(pieces) == 1:
        return pieces[0]
    low, high = join(pieces[: len(pieces) // 2]), join(pieces[len(pieces) // 2 :])
    return low.pick(range(2 * low.lanes), high)


def from_lanes(scalars: Sequence[Vector]) -> Vector:
    if len(scalars) == 1:
        return scalars[0]
    value = ir.Constant(llvm_type(scalars[0].dtype, len(scalars)), None)
    for lane, scalar in enumerate(scalars):
        value = builder().insert_element(value, scalar.value, int32(lane))
    return Vector(value, scalars[0].dtype)


def in_pairs(combine: Combine, terms: Sequence[Vector]) -> Vector:
    half = len(terms) // 2
    if not half:
        return terms[0]
    return combine(in_pairs(combine, terms[:half]), in_pairs(combine, terms[half:]))


def across_lanes(combine: Combine, x: Vector) -> Vector:
    while x.lanes > 1:
        x = combine(*x.split(x.lanes // 2))
    return x


add_pairwise, add_lanes = partial(in_pairs, add), partial(across_lanes, add)


def anywhere(test: Callable[..., Vector], *vectors: Vector) -> Vector:
    """`test(*vectors).any()`, a register at a time: joining several masks takes slow shuffles."""
    lanes = min(vectors[0].lanes, register_lanes(vectors[0].dtype))
    return reduce(or_, map(test, *(x.split(lanes) for x in vectors), strict=False)).any()


def register_lanes(dtype: DType) -> int:
    return register_bytes() // dtype.itemsize

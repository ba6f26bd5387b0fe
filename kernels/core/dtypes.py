"""The element types that kernels handle, and how they combine."""

from collections.abc import Iterable
from typing import Any

import numpy as np
lazy import ml_dtypes  # takes 0.4 s, so only those who use bfloat16 pay for it

type Array = np.ndarray[Any, Any]
type DType = np.dtype[Any]
type Shape = tuple[int, ...]
# A Python number has no dtype of its own: it takes that of the arrays beside it.
type OperandType = DType | type[int] | type[float]

BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
INT16: DType = np.dtype(np.int16)
UINT16: DType = np.dtype(np.uint16)
INT32: DType = np.dtype(np.int32)
UINT64: DType = np.dtype(np.uint64)
INT64: DType = np.dtype(np.int64)
FLOAT16: DType = np.dtype(np.float16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)

INTEGERS = ("int8", "uint8", "int16", "int32", "int64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
NUMBERS = INTEGERS + FLOATS
SIGNED = tuple(name for name in NUMBERS if name != "uint8")
# All that kernels can load and store. Suites have no use for the wider unsigned types.
LOADABLE = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", *FLOATS)
QUANTIZED = ("qint8", "qint32")
# No kernel takes these, but other libraries' functions are checked in them.
FLOAT8S = ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz")
FROM_ML_DTYPES = frozenset(("bfloat16", *FLOAT8S))


def storage(name: str) -> DType:
    """The NumPy dtype that holds values of the named type."""
    dtype: DType = np.dtype(
        getattr(ml_dtypes, name) if name in FROM_ML_DTYPES else name.removeprefix("q")
    )
    return dtype


def is_bfloat16(dtype: DType) -> bool:
    return dtype.type.__name__ == "bfloat16"


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or dtype.type.__name__ in FROM_ML_DTYPES


def is_short_float(dtype: DType) -> bool:
    return is_float(dtype) and dtype.itemsize == 2


def float_info(dtype: DType) -> Any:
    if dtype.type.__name__ in FROM_ML_DTYPES:
        return ml_dtypes.finfo(dtype)
    return np.finfo(dtype)


def is_number(dtype: DType) -> bool:
    """Whether kernels can load and store this type."""
    is_known = dtype.kind in "iu" or dtype in (FLOAT16, FLOAT32, FLOAT64) or is_bfloat16(dtype)
    return is_known and dtype.isnative


def arithmetic_type(dtype: DType) -> DType:
    """16-bit floats are computed in float32 and rounded once."""
    return FLOAT32 if is_short_float(dtype) else dtype


def real_type(dtype: DType) -> DType:
    """Of a mean or a norm."""
    return dtype if is_float(dtype) else FLOAT64


def total_type(dtype: DType) -> DType:
    """The 8-byte type that long sums are kept in."""
    return FLOAT64 if is_float(dtype) else np.dtype(f"{dtype.kind}8")


def promote(operands: Iterable[OperandType]) -> DType:
    """NumPy's promotion, with bfloat16 ranked beside float16."""
    operands = list(operands)
    dtypes = {operand for operand in operands if isinstance(operand, np.dtype)}
    numbers = [operand() for operand in operands if isinstance(operand, type)]
    bfloats = set(filter(is_bfloat16, dtypes))
    if not bfloats:
        return np.result_type(*dtypes, *numbers)
    as_half = np.result_type(FLOAT16, *(dtypes - bfloats))
    if as_half != FLOAT16:
        return as_half
    return FLOAT32 if FLOAT16 in dtypes else bfloats.pop()


def can_store(result: DType, out: DType) -> bool:
    """NumPy's `same_kind` rule for an `out` array."""
    return is_number(out) and (is_float(out) or np.can_cast(result, out, "same_kind"))

"""Reading the arrays and axes that a caller gives."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from qrun.kernels.core.dtypes import Array, OperandType, Shape

NO_VALUES = "an empty axis has no smallest or largest value"


def operand_type(operand: Any) -> OperandType:
    return operand.dtype if isinstance(operand, np.ndarray) else type(operand)


def native_array(value: Any) -> Array:
    """As a plain array in this machine's byte order."""
    if type(value) is not np.ndarray and np.ma.isMaskedArray(value):
        raise TypeError("masked arrays are not supported: their mask would be ignored")
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_operand(value: Any) -> Any:
    """A Python number stays one, and anything else becomes an array."""
    if type(value) in (int, float):
        return value
    return int(value) if isinstance(value, bool) else native_array(value)


def one_axis(axis: Any, rank: int) -> int:
    if axis is None or isinstance(axis, tuple):
        raise ValueError(f"this op takes one axis, not {'all' if axis is None else axis}")
    return int(normalize_axis_index(operator.index(axis), rank))


def reduced_axes(axis: Any, rank: int) -> tuple[int, ...]:
    return tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)


def term_count(shape: Shape, axis: Any) -> int:
    """How many values a reduction over these axes combines into each result."""
    return math.prod(shape[i] for i in reduced_axes(axis, len(shape)))

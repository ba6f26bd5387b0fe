"""Python objects and NumPy arrays, read and made in compiled code.

Reading the structs directly costs nanoseconds, where numba's own unboxing costs 100 ns an array
and needs a compilation for every combination of dtype, rank and order.
"""

import sys

from numba import types

from qrun.kernels.runtime.layout import (
    ARRAY_TYPE,
    DESCRIPTOR,
    FIRST_ENTRY,
    FLOAT_TYPE,
    INT_TYPE,
    KEY,
    NEW_ARRAY,
    NEXT,
    NONE,
)
from qrun.kernels.runtime.native.primitives import (
    Words,
    c_function,
    call,
    int32s,
    jitted,
    octets,
    words,
)

HEAD = object.__basicsize__  # the bytes that every Python object starts with
# Words of NumPy's PyArrayObject, after the head.
DATA, RANK, SHAPE, STRIDES, _, DTYPE, FLAGS = range(HEAD // 8, HEAD // 8 + 7)
C_CONTIGUOUS, WRITEABLE = 0x1, 0x400
# Bytes of its PyArray_Descr.
BYTE_ORDER, TYPE_NUMBER = HEAD + 10, HEAD + 12
SWAPPED = ord(">" if sys.byteorder == "little" else "<")

CODE_BITS = 12
UNUSUAL, ABSENT, PYTHON_FLOAT, PYTHON_INT, FIRST_ARRAY_CODE = range(5)

tuple_size = c_function("PyTuple_Size")
tuple_item = c_function("PyTuple_GetItem")
float_value = c_function("PyFloat_AsDouble", types.float64)
int_value = c_function("PyLong_AsLongLongAndOverflow")
is_true = c_function("PyObject_IsTrue", types.int32)
new_int = c_function("PyLong_FromLongLong")
add_reference = c_function("Py_IncRef")
drop_reference = c_function("Py_DecRef")
clear_error = c_function("PyErr_Clear")


@jitted
def type_of(value: int) -> int:
    return int(words(value)[HEAD // 8 - 1])


@jitted
def type_code(runtime: Words, value: int) -> int:
    kind = type_of(value)
    if kind == runtime[ARRAY_TYPE]:
        dtype = words(value)[DTYPE]
        code: int = FIRST_ARRAY_CODE + int32s(dtype + TYPE_NUMBER)[0]
        usual = octets(dtype)[BYTE_ORDER] != SWAPPED and FIRST_ARRAY_CODE <= code < 1 << CODE_BITS
        return code if usual else UNUSUAL
    if kind == runtime[FLOAT_TYPE]:
        return PYTHON_FLOAT
    if kind == runtime[INT_TYPE]:
        return PYTHON_INT
    return ABSENT if value == runtime[NONE] else UNUSUAL


@jitted
def rank(array: int) -> int:
    return int(types.int64(int32s(array + 8 * RANK)[0]))


@jitted
def shape(array: int) -> Words:
    return words(words(array)[SHAPE])


@jitted
def strides(array: int) -> Words:
    return words(words(array)[STRIDES])


@jitted
def is_writeable(array: int) -> bool:
    return bool(int32s(array + 8 * FLAGS)[0] & WRITEABLE)


@jitted
def is_contiguous(array: int) -> bool:
    return bool(int32s(array + 8 * FLAGS)[0] & C_CONTIGUOUS)


@jitted
def find_entry(table: Words, key: int) -> int:
    entry: int = table[FIRST_ENTRY]
    while entry and words(entry)[KEY] != key:
        entry = words(entry)[NEXT]
    return entry


@jitted
def new_array(runtime: Words, entry: Words, rank: int, shape: Words, strides: Words) -> int:
    """Zero if it cannot be allocated."""
    dtype = entry[DESCRIPTOR]
    add_reference(dtype)
    array: int = call(runtime[NEW_ARRAY], runtime[ARRAY_TYPE], dtype, rank, shape, strides, 0, 0, 0)
    if not array:
        clear_error()
    return array


@jitted
def _byte_bounds(array: int, item_size: int) -> tuple[int, int]:
    low = high = words(array)[DATA]
    for i in range(rank(array)):
        if not shape(array)[i]:
            return 0, 0
        reach = (shape(array)[i] - 1) * strides(array)[i]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high + item_size


@jitted
def may_overlap_output(arrays: Words, item_sizes: Words, k: int) -> bool:
    low, high = _byte_bounds(arrays[k], item_sizes[k])
    out_low, out_high = _byte_bounds(arrays[0], item_sizes[0])
    return low < out_high and out_low < high

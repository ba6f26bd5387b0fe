"""Python objects and NumPy arrays, read and made in compiled code.

Reading the structs directly costs nanoseconds, where numba's own unboxing costs 100 ns an array
and needs a compilation for every combination of dtype, rank and order.
"""

import sys
from enum import IntEnum

from numba import types

from qrun.kernels.runtime.layout import (
    MAX_AXES,
    Addresses,
)
from qrun.kernels.runtime.native.primitives import (
    c_function,
    call,
    int32s,
    jitted,
    octets,
    stack_words,
    words,
)
from qrun.kernels.runtime.structs import (
    Words,
)

HEAD = object.__basicsize__  # the bytes that every Python object starts with
SWAPPED = ord(">" if sys.byteorder == "little" else "<")


class ArrayOffset(IntEnum):
    """The bytes before each field of NumPy's PyArrayObject."""

    DATA = HEAD
    RANK = HEAD + 8
    SHAPE = HEAD + 16
    STRIDES = HEAD + 24
    DTYPE = HEAD + 40
    FLAGS = HEAD + 48


class DtypeOffset(IntEnum):
    """The same for its PyArray_Descr."""

    BYTE_ORDER = HEAD + 10
    TYPE_NUMBER = HEAD + 12


class ArrayFlag(IntEnum):
    C_CONTIGUOUS = 0x1
    WRITEABLE = 0x400


class TypeCode(IntEnum):
    """What an argument is. An array's code is FIRST_ARRAY plus NumPy's number for its dtype."""

    UNUSUAL = 0
    NONE = 1
    FLOAT = 2
    INT = 3
    FIRST_ARRAY = 4


new_word = stack_words(1)
new_shape = stack_words(MAX_AXES)

tuple_size = c_function("PyTuple_Size")
tuple_item = c_function("PyTuple_GetItem")
float_value = c_function("PyFloat_AsDouble", types.float64)
int_value = c_function("PyLong_AsLongLongAndOverflow")
size_value = c_function("PyLong_AsSsize_t")  # unlike PyLong_AsLongLong, quick on an address
is_true = c_function("PyObject_IsTrue", types.int32)
new_int = c_function("PyLong_FromLongLong")
new_bytes = c_function("PyBytes_FromStringAndSize")
add_reference = c_function("Py_IncRef")
drop_reference = c_function("Py_DecRef")
clear_error = c_function("PyErr_Clear")


@jitted
def type_of(value: int) -> int:
    return words(value + HEAD)[-1]


@jitted
def type_code(addresses: Addresses, value: int) -> int:
    kind = type_of(value)
    if kind == addresses.array_type:
        dtype = words(value + ArrayOffset.DTYPE.value)[0]
        number: int = int32s(dtype + DtypeOffset.TYPE_NUMBER.value)[0]
        is_usual = octets(dtype + DtypeOffset.BYTE_ORDER.value)[0] != SWAPPED and number >= 0
        return TypeCode.FIRST_ARRAY.value + number if is_usual else TypeCode.UNUSUAL.value
    if kind == addresses.float_type:
        return TypeCode.FLOAT.value
    if kind == addresses.int_type:
        return TypeCode.INT.value
    return TypeCode.NONE.value if value == addresses.none else TypeCode.UNUSUAL.value


@jitted
def data(array: int) -> int:
    return words(array + ArrayOffset.DATA.value)[0]


@jitted
def rank(array: int) -> int:
    return int(types.int64(int32s(array + ArrayOffset.RANK.value)[0]))


@jitted
def shape(array: int) -> Words:
    return words(words(array + ArrayOffset.SHAPE.value)[0])


@jitted
def strides(array: int) -> Words:
    return words(words(array + ArrayOffset.STRIDES.value)[0])


@jitted
def size(array: int) -> int:
    count = 1
    for i in range(rank(array)):
        count *= shape(array)[i]
    return count


@jitted
def is_writeable(array: int) -> bool:
    return bool(int32s(array + ArrayOffset.FLAGS.value)[0] & ArrayFlag.WRITEABLE.value)


@jitted
def is_contiguous(array: int) -> bool:
    return bool(int32s(array + ArrayOffset.FLAGS.value)[0] & ArrayFlag.C_CONTIGUOUS.value)


@jitted
def whole_number(value: int) -> tuple[int, bool]:
    """A Python integer's value, and whether it fits in 64 bits."""
    overflow = new_word()
    number = int_value(value, overflow)
    return number, int32s(overflow)[0] == 0


@jitted
def axis_number(addresses: Addresses, value: int, rank: int) -> int:
    """An axis counted from the first, or -1 unless `value` is a Python integer in range."""
    if type_of(value) != addresses.int_type:
        return -1
    axis, fits = whole_number(value)
    return axis + rank * (axis < 0) if fits and -rank <= axis < rank else -1


@jitted
def has_shape(array: int, wanted_rank: int, wanted_shape: Words) -> bool:
    same = rank(array) == wanted_rank
    for i in range(wanted_rank):
        same = same and shape(array)[i] == wanted_shape[i]
    return same


@jitted
def new_array(addresses: Addresses, dtype: int, rank: int, shape: Words, strides: Words) -> int:
    """Zero if it cannot be allocated."""
    add_reference(dtype)
    array = call(addresses.new_array, addresses.array_type, dtype, rank, shape, strides, 0, 0, 0)
    if not array:
        clear_error()
    return array


@jitted
def byte_bounds(array: int, item_size: int) -> tuple[int, int]:
    """The address of its lowest byte, and that just past its highest."""
    low = high = data(array)
    for i in range(rank(array)):
        if not shape(array)[i]:
            return 0, 0
        reach = (shape(array)[i] - 1) * strides(array)[i]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high + item_size

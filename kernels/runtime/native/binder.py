"""The machine code behind every public function: it binds the arguments of an ordinary call."""

import math
from types import ModuleType

from numba import types

from qrun.kernels.runtime import layout
from qrun.kernels.runtime.compiler import native_address
from qrun.kernels.runtime.layout import (
    DEFAULT,
    FORMAT,
    KEEPDIMS,
    NAME,
    NUMBERS,
    OPERANDS,
    PARAMETER_COUNT,
    PARAMETER_WORDS,
    PARAMETERS,
    SLOT,
    SLOTS,
)
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.entry import perform, slot_space
from qrun.kernels.runtime.native.objects import PYTHON_FLOAT, PYTHON_INT
from qrun.kernels.runtime.native.primitives import (
    Words,
    address_of,
    c_function,
    jitted,
    shifted,
    words,
)

DESCRIPTION = ModuleType.__basicsize__ // 8  # where the first slot of a subclass lies

call_object = c_function("PyObject_Vectorcall")
context_value = c_function("PyContextVar_Get", types.int32)
dict_item = c_function("PyDict_GetItemWithError")
is_subtype = c_function("PyType_IsSubtype", types.int32)
whole_value = c_function("PyLong_AsSsize_t")  # unlike PyLong_AsLongLong, quick on an address


@jitted
def _parameter(described: Words, place: int) -> Words:
    return shifted(described, PARAMETERS + place * PARAMETER_WORDS)


@jitted
def _bind(described: Words, arguments: Words, count: int, names: int, values: Words) -> bool:
    """Names are compared by identity, as those written in source code are interned."""
    if count > described[layout.POSITIONAL]:
        return False
    for i in range(SLOTS):
        values[i] = 0
    named = unmatched = objects.tuple_size(names) if names else 0
    for place in range(described[PARAMETER_COUNT]):
        parameter = _parameter(described, place)
        value = arguments[place] if place < count else parameter[DEFAULT]
        for i in range(named if place >= count and unmatched else 0):
            if objects.tuple_item(names, i) == parameter[NAME]:
                value, unmatched = arguments[count + i], unmatched - 1
        if not value:
            return False
        values[parameter[SLOT]] = value
    return not unmatched


@jitted
def _table_for(described: Words, values: Words) -> int:
    """Zero until Python has prepared it."""
    table: int = described[layout.TABLE]
    if not table:
        found = dict_item(described[layout.TABLES], values[FORMAT])
        if found:
            table = whole_value(found)
        else:
            objects.clear_error()  # of a format that has no hash, which Python then refuses
    return table if table and words(table)[layout.FRONT] else 0


@jitted
def _has_plain_options(described: Words, runtime: Words, values: Words) -> bool:
    for slot in range(NUMBERS, SLOTS):
        if values[slot]:
            code = objects.type_code(runtime, values[slot])
            is_whole = code == PYTHON_INT and driver.whole_number(values[slot])[1]
            if not (is_whole or code == PYTHON_FLOAT):
                return False
            if described[layout.POSITIVE] and not 0 < objects.float_value(values[slot]) < math.inf:
                return False
    return not values[KEEPDIMS] or objects.type_of(values[KEEPDIMS]) == described[layout.BOOL_TYPE]


@jitted
def _wrap_scalars(described: Words, runtime: Words, values: Words, made: Words) -> None:
    """NumPy's scalars become arrays without axes. `made` gets those, or else zero."""
    for k in range(1, OPERANDS):
        made[k] = 0
        is_odd = values[k] and objects.type_code(runtime, values[k]) == objects.UNUSUAL
        if is_odd and is_subtype(objects.type_of(values[k]), described[layout.SCALAR_TYPE]):
            made[k] = call_object(described[layout.AS_ARRAY], shifted(values, k), 1, 0)
            if made[k]:
                values[k] = made[k]
            else:
                objects.clear_error()


@jitted
def _thread_limit(described: Words) -> int:
    found = driver.operand_space()
    context_value(described[layout.THREAD_LIMIT], 0, found)
    limit: int = whole_value(found[0])
    objects.drop_reference(found[0])
    return limit


def bound_call(module: int, arguments: int, count: int, names: int) -> int:
    """A method of CPython's kind METH_FASTCALL | METH_KEYWORDS."""
    described, values = words(whole_value(words(module)[DESCRIPTION])), slot_space()
    is_bound = _bind(described, words(arguments), count, names, values)
    table = words(_table_for(described, values) if is_bound else 0)
    if address_of(table) and _has_plain_options(described, words(table[layout.RUNTIME]), values):
        made = driver.operand_space()
        _wrap_scalars(described, words(table[layout.RUNTIME]), values, made)
        status, result = perform(table, values, _thread_limit(described), 1)
        for k in range(1, OPERANDS):
            if made[k]:
                objects.drop_reference(made[k])
        if not status:
            return result
    return int(call_object(described[layout.IN_PYTHON], arguments, count, names))


ADDRESS = native_address(bound_call, types.int64(*[types.int64] * 4))

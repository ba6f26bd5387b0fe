"""The machine code behind the public functions. It binds the arguments of a usual call.

It raises no error: it passes any call that it cannot finish to the function's Python version.
"""

import math
from types import ModuleType

from numba import types

from qrun.kernels.runtime.compiler import native_address
from qrun.kernels.runtime.layout import (
    Addresses,
    BoundFunction,
    CallArguments,
)
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native.entry import as_table, new_arguments, perform
from qrun.kernels.runtime.native.primitives import (
    address_of,
    c_function,
    cast_to,
    jitted,
    shifted,
    stack_words,
    words,
)
from qrun.kernels.runtime.structs import (
    Words,
)

DESCRIPTION_SLOT = ModuleType.__basicsize__  # where the first slot of a subclass lies, in bytes

as_function, new_words = cast_to(BoundFunction), stack_words()
call_object = c_function("PyObject_Vectorcall")
dict_item = c_function("PyDict_GetItemWithError")
is_subtype = c_function("PyType_IsSubtype", types.int32)


@jitted
def _bind(
    function: BoundFunction, given: Words, positional: int, names: int, arguments: CallArguments
) -> bool:
    """Names are compared by identity, since those written in source code are interned."""
    if positional > function.positional_count:
        return False
    arguments.axis = arguments.keepdims = arguments.format = 0
    named = unmatched = objects.tuple_size(names) if names else 0
    for position in range(function.parameter_count):
        parameter = function.parameters[position]
        value = given[position] if position < positional else parameter.default
        for i in range(named if position >= positional and unmatched else 0):
            if objects.tuple_item(names, i) == parameter.name:
                value, unmatched = given[positional + i], unmatched - 1
        if not value:
            return False
        words(arguments)[parameter.slot] = value
    return not unmatched


@jitted
def _table_for(function: BoundFunction, arguments: CallArguments) -> int:
    """Zero until Python has loaded its driver."""
    table = function.table
    if not table:
        found = dict_item(function.tables_by_format, arguments.format)
        if found:
            table = objects.size_value(found)
        else:
            objects.clear_error()  # of a format that has no hash, which Python then refuses
    return table if table and as_table(table).driver else 0


@jitted
def _has_plain_options(
    function: BoundFunction, addresses: Addresses, arguments: CallArguments
) -> bool:
    for i in range(function.numbers):
        number = arguments.values[1 + function.inputs + i]
        kind = objects.type_of(number)
        is_whole = kind == addresses.int_type and objects.whole_number(number)[1]
        if not (is_whole or kind == addresses.float_type):
            return False
        if function.needs_positive and not 0 < objects.float_value(number) < math.inf:
            return False
    return not arguments.keepdims or objects.type_of(arguments.keepdims) == function.bool_type


@jitted
def _wrap_scalars(
    function: BoundFunction, addresses: Addresses, arguments: CallArguments, made: Words
) -> int:
    """Turn NumPy's scalars into arrays without axes. `made` gets those; returns their number."""
    count = 0
    for k in range(1, function.inputs + 1):
        kind = objects.type_of(arguments.values[k])
        is_number = (kind == addresses.float_type) | (kind == addresses.int_type)
        if (
            kind != addresses.array_type
            and not is_number
            and is_subtype(kind, function.scalar_type)
        ):
            array = call_object(function.as_array, shifted(arguments.values, k), 1, 0)
            if array:
                arguments.values[k] = made[count] = array
                count += 1
            else:
                objects.clear_error()
    return count


def bound_call(module: int, given: int, positional: int, names: int) -> int:
    """A method of CPython's kind METH_FASTCALL | METH_KEYWORDS."""
    function = as_function(objects.size_value(words(module + DESCRIPTION_SLOT)[0]))
    arguments, made = (
        new_arguments(1 + function.inputs + function.numbers),
        new_words(function.inputs),
    )
    is_bound = _bind(function, words(given), positional, names, arguments)
    table = as_table(_table_for(function, arguments) if is_bound else 0)
    if address_of(table) and _has_plain_options(function, table.addresses, arguments):
        made_count = _wrap_scalars(function, table.addresses, arguments, made)
        status, result = perform(table, arguments, 1)
        for i in range(made_count):
            objects.drop_reference(made[i])
        if not status:
            return result
        objects.drop_reference(result)
        objects.clear_error()  # if there was no memory for the copy of the nest
    return int(call_object(function.in_python, given, positional, names))


ADDRESS = native_address(bound_call, types.int64(*[types.int64] * 4))

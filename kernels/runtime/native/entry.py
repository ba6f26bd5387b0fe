"""The way into compiled code: from a call's arguments, through its front, to its result."""

from typing import Any

from numba import types

from qrun.kernels.runtime import layout
from qrun.kernels.runtime.compiler import python_entry
from qrun.kernels.runtime.layout import (
    INPUTS,
    LARGEST,
    MAX_PARAMS,
    OPERANDS,
    PARAMS,
    POINTERS,
    SLOTS,
    SMALLEST,
    Status,
)
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.axes import (
    DEPTH,
    ENTRY,
    HEADER_WORDS,
    KERNEL,
    NUMBERS,
    PART_OFFSET,
    RESULT,
    RUNTIME,
    STAGED,
    WEIGHT,
    nest_space,
)
from qrun.kernels.runtime.native.objects import ABSENT, FIRST_ARRAY_CODE, PYTHON_FLOAT, UNUSUAL
from qrun.kernels.runtime.native.primitives import (
    OBJECT,
    Words,
    address_of,
    as_object,
    call,
    float_bits,
    jitted,
    shifted,
    stack_words,
    words,
)

slot_space = stack_words(SLOTS)


@jitted
def _read_operands(table: Words, values: Words, nest: Words, arrays: Words) -> int:
    """Find the kernel and the operands' data. `arrays` gets each array object, or else zero."""
    runtime = words(table[layout.RUNTIME])
    key = smallest = largest = 0
    for k in range(OPERANDS):
        arrays[k] = nest[POINTERS + k] = 0
    for k in range(table[INPUTS] + 1):
        value = values[k]
        code = objects.type_code(runtime, value)
        key = key << objects.CODE_BITS | code
        if code >= FIRST_ARRAY_CODE:
            arrays[k], nest[POINTERS + k] = value, words(value)[objects.DATA]
        elif code == UNUSUAL or (code == ABSENT) != (k == 0) or 0 < k <= table[layout.ARRAY_INPUTS]:
            return Status.UNUSUAL_ARGUMENTS.value
        elif code == PYTHON_FLOAT:
            nest[NUMBERS + k] = float_bits(objects.float_value(value))
        elif k:
            number, fits = driver.whole_number(value)
            if not fits:
                return Status.NUMBER_TOO_LARGE.value
            nest[NUMBERS + k] = number
            smallest, largest = min(smallest, number), max(largest, number)
        if k and not arrays[k]:
            nest[POINTERS + k] = address_of(shifted(nest, NUMBERS + k))
    key <<= layout.VARIANT_BITS
    entry = objects.find_entry(table, key)
    if not entry:
        return -key
    if smallest < words(entry)[SMALLEST] or largest > words(entry)[LARGEST]:
        return Status.NUMBER_TOO_LARGE.value
    if arrays[0] and not objects.is_writeable(arrays[0]):
        return Status.READ_ONLY.value
    nest[RUNTIME], nest[ENTRY] = table[layout.RUNTIME], entry
    nest[KERNEL] = words(entry)[layout.KERNEL]
    return Status.DONE.value


@jitted
def perform(table: Words, values: Words, threads: int, repeats: int) -> tuple[int, int]:
    """The status and, if that is DONE, a new reference to the result."""
    nest, arrays = shifted(nest_space(), HEADER_WORDS), driver.operand_space()
    status = _read_operands(table, values, nest, arrays)
    if status:
        return status, 0
    nest[DEPTH] = nest[STAGED] = nest[PART_OFFSET] = nest[RESULT] = 0
    nest[WEIGHT] = 1
    for i in range(MAX_PARAMS):
        number = values[layout.NUMBERS + i]
        nest[PARAMS + i] = float_bits(objects.float_value(number)) if number else 0
    status = call(table[layout.FRONT], table, nest, arrays, values, threads, repeats)
    result = nest[RESULT]
    if status:
        objects.drop_reference(result)
    elif not (arrays[0] or objects.rank(result)):  # as in NumPy, this is a scalar
        result = call(words(nest[RUNTIME])[layout.UNWRAP_SCALAR], result)
    return status, result


def perform_slots(table: int, slots: Any, threads: int, repeats: int) -> Any:
    """The result, or the status as a Python integer."""
    values, given = slot_space(), objects.tuple_size(slots)
    for i in range(SLOTS):
        values[i] = objects.tuple_item(slots, i) if i < given else 0
    status, result = perform(words(table), values, threads, repeats)
    return as_object(objects.new_int(status) if status else result)


enter = python_entry(perform_slots, OBJECT(types.int64, OBJECT, types.int64, types.int64))

"""The way into compiled code: from a call's arguments, through its driver, to its result."""

from typing import Any

from numba import types

from qrun.kernels.runtime.compiler import python_entry
from qrun.kernels.runtime.layout import (
    CallArguments,
    DispatchTable,
    Nest,
    NestOperand,
    Overload,
    Stage,
    Status,
)
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native.axes import (
    new_nest,
)
from qrun.kernels.runtime.native.objects import TypeCode
from qrun.kernels.runtime.native.primitives import (
    OBJECT,
    address_of,
    as_object,
    call,
    cast_to,
    doubles,
    float_bits,
    jitted,
    stack_struct,
    stack_words,
    words,
)
from qrun.kernels.runtime.structs import (
    WORD_BYTES,
    offset_of,
    size_of,
)

NEST_BYTES, OPERAND_BYTES = size_of(Nest), size_of(NestOperand)
OPTION_SLOTS = offset_of(CallArguments, "values") // WORD_BYTES
as_table, new_arguments, new_params = (
    cast_to(DispatchTable),
    stack_struct(CallArguments),
    stack_words(),
)


@jitted
def _read_operands(table: DispatchTable, nest: Nest) -> int:
    """Give each operand its type and its data."""
    for k in range(nest.operand_count):
        operand, value = nest.operands[k], nest.arguments.values[k]
        code = operand.type_code = objects.type_code(table.addresses, value)
        operand.array, operand.step, operand.is_staged = 0, 1, False
        operand.data, operand.number[0] = address_of(operand.number), 0
        if code >= TypeCode.FIRST_ARRAY.value:
            operand.array, operand.data = value, objects.data(value)
        elif k == 0:
            if code != TypeCode.NONE.value:
                return Status.UNUSUAL_ARGUMENTS.value
        elif code == TypeCode.FLOAT.value and k > table.array_inputs:
            operand.number[0] = float_bits(objects.float_value(value))
        elif code == TypeCode.INT.value and k > table.array_inputs:
            operand.number[0], fits = objects.whole_number(value)
            if not fits:
                return Status.NUMBER_TOO_LARGE.value
        else:
            return Status.UNUSUAL_ARGUMENTS.value
    return Status.DONE.value


@jitted
def _find_overload(table: DispatchTable, nest: Nest) -> Overload:
    """Null if Python has not yet added one for these types."""
    overload = table.first_overload
    while address_of(overload):
        for k in range(nest.operand_count):
            if overload.operands[k].type_code != nest.operands[k].type_code:
                break
        else:
            break
        overload = overload.next
    return overload


@jitted
def _prepare(table: DispatchTable, nest: Nest) -> int:
    status = _read_operands(table, nest)
    if status:
        return status
    overload = nest.overload = _find_overload(table, nest)
    if not address_of(overload):
        return Status.NOT_COMPILED.value
    for k in range(nest.operand_count):
        operand = nest.operands[k]
        operand.item_size = overload.operands[k].item_size
        if operand.type_code == TypeCode.INT.value and not (
            overload.smallest_integer <= operand.number[0] <= overload.largest_integer
        ):
            return Status.NUMBER_TOO_LARGE.value
    out = nest.operands[0].array
    return Status.READ_ONLY.value if out and not objects.is_writeable(out) else Status.DONE.value


@jitted
def perform(table: DispatchTable, arguments: CallArguments, repeats: int) -> tuple[int, int]:
    """The status, and with DONE a new reference to the result.

    With NOT_COMPILED it is one to a copy of the nest, as bytes, which tells Python what to compile.
    """
    count = table.inputs + 1
    nest = new_nest(count + 1)  # a reduction adds an operand for its indices
    nest.addresses, nest.arguments, nest.operand_count = table.addresses, arguments, count
    nest.repeats, nest.weight, nest.stage = repeats, 1, Stage.DIRECT.value
    nest.depth = nest.staged_count = nest.part_offset = nest.result = 0
    nest.params = doubles(new_params(table.numbers))
    for i in range(table.numbers):
        nest.params[i] = objects.float_value(arguments.values[count + i])
    status = _prepare(table, nest) or call(table.driver, nest)
    result = nest.result
    if status:
        objects.drop_reference(result)
        result = 0
        if status == Status.NOT_COMPILED.value:
            result = objects.new_bytes(nest, NEST_BYTES + nest.operand_count * OPERAND_BYTES)
    elif not (nest.operands[0].array or objects.rank(result)):  # as in NumPy, this is a scalar
        result = call(table.addresses.unwrap_scalar, result)
    return status, result


def perform_for_python(table: int, given: Any, repeats: int) -> Any:
    """`given` is a tuple of `CallArguments`. Returns the object from `perform`, or its status."""
    count = objects.tuple_size(given)
    arguments = new_arguments(count - OPTION_SLOTS)
    for i in range(count):
        words(arguments)[i] = objects.tuple_item(given, i)
    status, result = perform(as_table(table), arguments, repeats)
    has_object = not status or status == Status.NOT_COMPILED.value
    return as_object(result if has_object else objects.new_int(status))


enter = python_entry(perform_for_python, OBJECT(types.int64, OBJECT, types.int64))

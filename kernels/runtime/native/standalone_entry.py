"""The way into a standalone kernel: from a tuple of arguments to a call on each thread."""

from typing import Any

from numba import types

from qrun.kernels.runtime.compiler import native_address, python_entry
from qrun.kernels.runtime.layout import (
    Addresses,
    StandaloneCall,
)
from qrun.kernels.runtime.native import objects, running
from qrun.kernels.runtime.native.axes import (
    copy_words,
)
from qrun.kernels.runtime.native.pool import run_parts
from qrun.kernels.runtime.native.primitives import (
    OBJECT,
    address_of,
    call,
    cast_to,
    float_bits,
    stack_struct,
    words,
)
from qrun.kernels.runtime.structs import (
    WORD_BYTES,
    size_of,
)

CALL_WORDS = size_of(StandaloneCall) // WORD_BYTES
as_addresses, as_call = cast_to(Addresses), cast_to(StandaloneCall)
new_call = stack_struct(StandaloneCall)


def standalone_part(address: int, part: int, parts: int) -> None:
    copy = new_call()
    copy_words(words(copy), words(address), CALL_WORDS)
    copy.part, copy.parts = part, parts
    call(copy.kernel, copy)
    if copy.flag:
        as_call(address).flag = True


def standalone_entry(addresses: int, run_part: int, kernel: int, parts: int, given: Any) -> bool:
    whole = new_call()
    whole.kernel, whole.flag = kernel, False
    for i in range(objects.tuple_size(given)):
        value = objects.tuple_item(given, i)
        if objects.type_of(value) == as_addresses(addresses).int_type:
            whole.arguments[i] = objects.whole_number(value)[0]
        elif objects.type_of(value) == as_addresses(addresses).float_type:
            whole.arguments[i] = float_bits(objects.float_value(value))
        else:
            whole.arguments[i] = objects.data(value)
    state = running.release_interpreter()
    if parts > 1:
        run_parts(as_addresses(addresses).pool, run_part, address_of(whole), parts)
    else:
        call(run_part, whole, 0, 1)
    running.regain_interpreter(state)
    return bool(whole.flag)


RUN_PART = native_address(standalone_part, 3)
enter = python_entry(standalone_entry, types.boolean(*[types.int64] * 4, OBJECT))

"""The compiled front of routines."""

from typing import Any

from numba import types

from qrun.kernels.runtime.compiler import native_address, python_entry
from qrun.kernels.runtime.layout import POOL
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.axes import copy_words
from qrun.kernels.runtime.native.pool import run_parts
from qrun.kernels.runtime.native.primitives import (
    OBJECT,
    address_of,
    call,
    float_bits,
    stack_words,
    words,
)
from qrun.kernels.runtime.standalone import ARGUMENTS, FLAG, KERNEL, PART, PARTS, WORDS

frame_space = stack_words(WORDS)


def routine_part(address: int, part: int, parts: int) -> None:
    frame = frame_space()
    copy_words(frame, words(address), 0, WORDS)
    frame[PART], frame[PARTS] = part, parts
    call(frame[KERNEL], frame)
    if frame[FLAG]:
        words(address)[FLAG] = 1


def routine_entry(runtime: int, run_part: int, kernel: int, parts: int, arguments: Any) -> bool:
    frame, overflow = frame_space(), driver.operand_space()
    frame[KERNEL], frame[FLAG] = kernel, 0
    for i in range(objects.tuple_size(arguments)):
        value = objects.tuple_item(arguments, i)
        code = objects.type_code(words(runtime), value)
        if code == objects.PYTHON_INT:
            frame[ARGUMENTS + i] = objects.int_value(value, overflow)
        elif code == objects.PYTHON_FLOAT:
            frame[ARGUMENTS + i] = float_bits(objects.float_value(value))
        else:
            frame[ARGUMENTS + i] = words(value)[objects.DATA]
    state = driver.release_interpreter()
    if parts > 1:
        run_parts(words(words(runtime)[POOL]), run_part, address_of(frame), parts)
    else:
        call(run_part, frame, 0, 1)
    driver.regain_interpreter(state)
    return bool(frame[FLAG])


RUN_PART = native_address(routine_part, 3)
enter = python_entry(routine_entry, types.boolean(*[types.int64] * 4, OBJECT))

"""The arrays of a data function as it made them, and what a case must then say of itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qrun.runner.core.kernels import Array, storage
from qrun.runner.plan.case import Case, Layout, Operand
from qrun.runner.suite.shapes import spell_shape
from qrun.runner.worker.operands.buffers import LINE, is_plain_array

OTHER_ORDER = "custom"


def _order(array: Array) -> str | tuple[int, ...]:
    """An axis that is never stepped along, or that repeats one value, has no say in it."""
    stepped = [axis for axis, n in enumerate(array.shape) if n > 1 and array.strides[axis]]
    slowest_first = sorted(stepped, key=lambda axis: -abs(array.strides[axis]))
    if slowest_first == stepped:
        return "C"
    if slowest_first == stepped[::-1]:
        return "F"
    return (*(axis for axis in range(array.ndim) if axis not in stepped), *slowest_first)


def _offset(array: Array) -> int:
    """Where a whole allocation starts is chance, but where a part of one starts was chosen."""
    owner = array.base if isinstance(array.base, np.ndarray) else array
    is_whole = owner.flags.owndata and owner.nbytes <= array.nbytes
    return 0 if is_whole else np.lib.array_utils.byte_bounds(array)[0] % LINE


def _as_made(value: Any, written: Layout, left_to_data: Sequence[str]) -> Layout:
    if not is_plain_array(value):
        return written
    layout = written._replace(offset=_offset(value)) if "offsets" in left_to_data else written
    if "orders" not in left_to_data:
        return layout
    keeps_strides = "strides" in left_to_data and not value.flags.forc
    return layout._replace(
        order=_order(value), byte_strides=value.strides if keeps_strides else None
    )


def input_layouts(case: Case, values: Sequence[Any]) -> list[Layout]:
    return [
        _as_made(value, operand.layout, case.left_to_data)
        for value, operand in zip(values, case.inputs, strict=True)
    ]


def _type_name(value: Any, operand: Operand) -> str:
    if operand.shape is None and type(value) is type(np.zeros((), storage(operand.dtype)).item()):
        return operand.dtype
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype):
        return operand.dtype if dtype == storage(operand.dtype) else dtype.name
    return type(value).__name__ if dtype is None else str(dtype).rpartition(".")[2]


def _slashed(names: Sequence[str], output: str | None = None) -> str:
    return "/".join([*names, output] if output else names if len(set(names)) > 1 else names[:1])


def keys_as_timed(case: Case, values: Sequence[Any]) -> dict[str, str]:
    """The sweep keys whose values the data function overruled."""
    keys = {}
    dtypes = [_type_name(*pair) for pair in zip(values, case.inputs, strict=True)]
    if not case.builtin and dtypes != [operand.dtype for operand in case.inputs]:
        keys["dtypes"] = _slashed(dtypes, case.out_dtype)
    orders = [layout.order for layout in input_layouts(case, values)]
    if orders != [operand.layout.order for operand in case.inputs]:
        keys["orders"] = _slashed([o if isinstance(o, str) else OTHER_ORDER for o in orders])
    return keys


def notes_on_inputs(case: Case, values: Sequence[Any]) -> list[str]:
    """Where a data function's arrays are not what the case's id says."""
    notes = []
    layouts = input_layouts(case, values)
    for number, (value, operand, layout) in enumerate(
        zip(values, case.inputs, layouts, strict=True), 1
    ):
        is_own_array = isinstance(value, np.ndarray) and not case.builtin
        if is_own_array and (value.shape, value.dtype) != (operand.shape, storage(operand.dtype)):
            notes.append(
                f"input {number} is {value.dtype.name} of shape {spell_shape(value.shape)}"
            )
        if layout.byte_strides:
            notes.append(f"input {number} has strides of {layout.byte_strides} bytes")
        if layout.offset != operand.layout.offset:
            notes.append(f"input {number} starts {layout.offset} bytes past a {LINE}-byte boundary")
    return notes

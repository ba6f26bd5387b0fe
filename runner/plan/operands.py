"""Gives each operand of a case its shape, dtype and layout, and checks that the op takes them."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from qrun.runner.core.kernels import FLOAT8S, FLOATS, BuiltinOp, Shape, can_store, storage
from qrun.runner.machine.caches import working_set
from qrun.runner.plan.canonical import result_dtype_name
from qrun.runner.plan.case import MISFIT_IN_PLACE, Case, Layout, Operand, item_size
from qrun.runner.suite.data import Distribution, Source, Tensor
from qrun.runner.suite.input_limits import MAX_INTEGER
from qrun.runner.suite.shapes import LEVELS, SCALAR, WrittenShape, spell_shape
from qrun.runner.suite.sweep_keys import DEFAULT_CONFIG

# A vector that is sized by a cache level is a multiple of this long, so every block format fits it.
LEVEL_LENGTH_STEP = 256
INEXACT_DTYPES = (*FLOATS, *FLOAT8S, "complex64", "complex128")
FLOAT_ONLY_SHARES = ("nan", "inf", "subnormal")


class CannotRun(Exception):
    """Each value is valid but the combination is not, so the case is skipped with this reason."""


def add_operands(case: Case, inputs: int, caches: Mapping[str, int]) -> None:
    """Fills in `case.inputs` and `case.out_layout`, or raises `CannotRun`."""
    config, op = case.config, case.op
    shapes = _per_input(config.shapes, inputs, "shapes", may_name_output=False)
    try:
        dtypes = tuple(op.operand_dtypes(_per_input(config.dtypes, inputs, "dtypes")))
    except TypeError as error:
        raise CannotRun(str(error)) from None
    layouts, case.out_layout = _layouts(config.orders, config.strides, config.offsets, inputs)
    sized: Sequence[Any] = shapes  # their dims have been replaced by lengths already
    if str in map(type, shapes):
        bytes_per_value = _bytes_per_value(case, shapes, dtypes, layouts)
        sized = [
            _shape_for_word(shape, bytes_per_value, caches) if isinstance(shape, str) else shape
            for shape in shapes
        ]
    case.inputs = tuple(map(Operand, sized, dtypes, layouts, strict=False))

    if any(operand.size > MAX_INTEGER for operand in case.inputs):
        raise CannotRun("no array can have this many elements")
    if config.inplace and (sized[0] is None or case.out_layout != layouts[0]):
        raise CannotRun("in place, the first input must be an array laid out as the output is")
    if config.gradients and config.inplace:
        raise CannotRun("an input that is overwritten in place has no gradient")
    if config.gradients and not op.has_plain_operands:
        raise CannotRun("an op on quantized values has no gradients")
    if config.data != DEFAULT_CONFIG.data:
        sources = _per_input(config.data, inputs, "data specs", may_name_output=False)
        for source, operand in zip(sources, case.inputs, strict=True):
            _check_source(source, operand)
    if isinstance(op, BuiltinOp):  # the result of a user's op is not known until it runs
        _check_result(op, case)


def _per_input[Value](
    values: tuple[Value, ...], inputs: int, key: str, may_name_output: bool = True
) -> tuple[Value, ...]:
    """From one value for all the inputs, or one for each and perhaps one for the output."""
    if len(values) == 1:
        return values * inputs
    if len(values) == inputs or (may_name_output and len(values) == inputs + 1):
        return values[:inputs]
    noun = "inputs" if inputs > 1 else "input"
    raise CannotRun(f"{len(values)} {key} do not suit an op with {inputs} {noun}")


@lru_cache(maxsize=1024)
def _layouts(
    orders: tuple[str, ...], strides: tuple[int, ...], offsets: tuple[int, ...], inputs: int
) -> tuple[tuple[Layout, ...], Layout]:
    """The inputs' layouts, and the output's."""

    def of_output[Value](values: tuple[Value, ...]) -> Value:
        return values[inputs] if len(values) > inputs else values[0]

    of_inputs = map(
        Layout,
        _per_input(orders, inputs, "orders"),
        _per_input(strides, inputs, "strides"),
        _per_input(offsets, inputs, "offsets"),
        strict=True,
    )
    return tuple(of_inputs), Layout(of_output(orders), of_output(strides), of_output(offsets))


def _bytes_per_value(
    case: Case, shapes: Sequence[WrittenShape], dtypes: tuple[str, ...], layouts: Sequence[Layout]
) -> float:
    """What the working set grows by if each vector that is sized by a level gets one more value."""
    op = case.op
    try:
        packed_sizes = op.bytes_per_value(case.params)
    except ValueError as error:
        raise CannotRun(str(error)) from None
    out_dtype = case.out_dtype or result_dtype_name(op, dtypes) or dtypes[0]
    out_size, *sizes = (
        packed_sizes.get(index, item_size(dtype))
        for index, dtype in enumerate((out_dtype, *dtypes))
    )
    read = sum(
        size * abs(layout.stride)
        for shape, size, layout in zip(shapes, sizes, layouts, strict=True)
        if shape in LEVELS
    )
    if case.config.inplace or op.reduces:
        return read
    return read + out_size * abs(case.out_layout.stride)


def _shape_for_word(word: str, bytes_per_value: float, caches: Mapping[str, int]) -> Shape | None:
    """None for `scalar`. For a level such as L2, the vector whose working set sits there."""
    if word == SCALAR:
        return None
    if word not in (*caches, "RAM"):
        raise CannotRun(f"this machine reports no {word} cache")
    steps = int(working_set(word, caches) / bytes_per_value / LEVEL_LENGTH_STEP)
    return (max(1, steps) * LEVEL_LENGTH_STEP,)


def _check_source(source: Source, operand: Operand) -> None:
    if isinstance(source, Distribution) and operand.dtype not in INEXACT_DTYPES:
        for name, _ in source.shares:
            if name in FLOAT_ONLY_SHARES:
                raise CannotRun(f"{operand.dtype} has no {name} values")
    if isinstance(source, Tensor) and math.prod(source.shape) < operand.size:
        found, wanted = spell_shape(source.shape), spell_shape(operand.shape or ())
        raise CannotRun(f"a tensor of shape {found} has too few values for shapes: {wanted}")


def _check_result(op: BuiltinOp, case: Case) -> None:
    """Whether these inputs give a result, and it can be stored where the case says."""
    if all(operand.shape is None for operand in case.inputs):
        raise CannotRun("at least one input must be an array")
    shapes = [operand.shape or () for operand in case.inputs]
    try:
        shape = op.result_shape(shapes, case.arguments)
    except ValueError as error:
        raise CannotRun(str(error)) from None
    if not (case.out_dtype or case.config.inplace):
        return
    if not op.has_plain_operands:
        raise CannotRun(f"{op.name} cannot run in place or change its output's dtype")
    result = op.result_dtype([operand.type for operand in case.inputs])
    stored = storage(case.out_dtype) if case.out_dtype else result
    if not can_store(result, stored):
        raise CannotRun(f"a {result} result cannot be stored as {stored}")
    if case.config.inplace and (shape, stored) != (shapes[0], storage(case.inputs[0].dtype)):
        raise CannotRun(MISFIT_IN_PLACE)

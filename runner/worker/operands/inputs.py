"""A case's input values, from whichever source the suite names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from qrun.runner.core.kernels import (
    Array,
    DType,
    NotFinite,
    Op,
    Unsupported,
    is_float,
    is_number,
    storage,
)
from qrun.runner.plan.case import Case, Operand
from qrun.runner.suite.data import Distribution, Tensor
from qrun.runner.suite.functions import Function, in_folder
from qrun.runner.suite.tensors.files import packing_of, read_tensor
from qrun.runner.worker.load.user_code import UserCode
from qrun.runner.worker.messages import BUILDING_INPUTS, Failure
from qrun.runner.worker.operands.distributions import INTEGER_REACH, POSITIVE, as_dtype, made_up


def build_inputs(case: Case, code: UserCode, positive: bool) -> list[Any]:
    """Arrays and Python numbers, packed if the op needs that. No implementation is given these."""
    values = plain_values(case, code, positive)
    with skipped_if_refused():
        return case.op.prepare(values, case.op_arguments)


@contextmanager
def skipped_if_refused() -> Iterator[None]:
    """A built-in op that is not defined on the data is at no fault."""
    try:
        yield
    except NotFinite as error:
        raise Failure(BUILDING_INPUTS, "skipped", str(error)) from None


def _tensor_values(source: Tensor, folder: Path) -> Array:
    try:
        values = read_tensor(in_folder(folder, source.path), source.name)
    except Unsupported as refusal:
        raise Failure(BUILDING_INPUTS, "skipped", str(refusal)) from None
    except AttributeError, TypeError, NotImplementedError:  # NumPy or gguf lacks its type
        values = np.empty(0, object)
    if not (values.dtype.kind in "biuf" or is_float(values.dtype)):
        reason = 'the tensor is not of a type that qrun reads; leave it out with tensors: "!name"'
        raise Failure(BUILDING_INPUTS, "skipped", reason)
    return values


def _unfit(source: Tensor, stored: Array, folder: Path, op: Op) -> str:
    """Why its error under a format would say nothing, and spoil the figures for its file."""
    if not is_float(stored.dtype):
        return "a tensor of integers is not quantized"
    if op.encodes and (kind := packing_of(in_folder(folder, source.path), source.name)):
        return f"the tensor is already quantized, as {kind}; use the float16 or float32 model"
    if op.encodes and not np.isfinite(stored).all():
        return "the tensor holds NaN or infinity"
    return ""


def plain_values(case: Case, code: UserCode, positive: bool) -> list[Any]:
    if isinstance(function := case.config.data[0], Function):
        return _from_function(case, function, code)
    op = case.op
    domains = op.domain(**{name: case.params[name] for name in op.params}) if op.domain else None
    inputs = []
    for index, operand in enumerate(case.inputs):
        source, dtype = case.config.data[index % len(case.config.data)], storage(operand.dtype)
        if isinstance(source, Tensor):
            stored = _tensor_values(source, code.folder)
            if op.scheme_params and (reason := _unfit(source, stored, code.folder, op)):
                raise Failure(BUILDING_INPUTS, "skipped", reason)
            values = as_dtype(stored.reshape(-1)[: operand.size], dtype)
        else:
            assert isinstance(source, Distribution)
            domain = domains[index] if domains else None
            if positive and dtype.kind != "b":
                domain = (1, INTEGER_REACH) if dtype.kind in "iu" else POSITIVE
            values = made_up(
                source,
                operand.size,
                dtype,
                domain,
                case.settings.seed,
                index,
                case.builtin is not None,
            )
        inputs.append(
            values.item() if operand.shape is None else np.asarray(values).reshape(operand.shape)
        )
    return inputs


def _from_function(case: Case, function: Function, code: UserCode) -> list[Any]:
    shapes, dtypes = [o.shape for o in case.inputs], [storage(o.dtype) for o in case.inputs]
    made = code.load(function)(shapes, dtypes, np.random.default_rng(case.settings.seed))
    inputs = list(made) if isinstance(made, tuple | list) else [made]
    if made is None or len(inputs) != len(shapes):
        count = 0 if made is None else len(inputs)
        raise Failure(
            BUILDING_INPUTS, "error", f"{function} returned {count} inputs, not {len(shapes)}"
        )
    return [_conformed(*pair, case, function) for pair in zip(inputs, case.inputs, strict=True)]


def _conformed(value: Any, operand: Operand, case: Case, function: Function) -> Any:
    """The user's own op may take other things too, such as indices beside its floats."""
    dtype = storage(operand.dtype)
    if case.builtin:
        if np.ma.is_masked(value) or np.iscomplexobj(value):
            reason = f"{function} returned masked or complex values, which built-in ops do not take"
            raise Failure(BUILDING_INPUTS, "error", reason)
        if np.shape(value) != (operand.shape or ()):
            reason = f"{function} returned shape {np.shape(value)}, not {operand.shape or ()}"
            raise Failure(BUILDING_INPUTS, "error", reason)
        array = as_dtype(np.asarray(value), dtype)
        return array.item() if operand.shape is None else array
    if type(value) is np.memmap:  # as np.load can give: a plain array but for where it lies
        value = np.asarray(value)
    if type(value) is np.ndarray and _is_cast(value.dtype, dtype):
        return as_dtype(value, dtype)
    return value


def _is_cast(made: DType, wanted: DType) -> bool:
    if wanted.kind == "c":
        return made.kind == "c" or (is_number(made) and is_float(made))
    return is_number(made) and is_number(wanted) and is_float(made) == is_float(wanted)

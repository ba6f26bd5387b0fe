"""Calling the function that defines a user's op, in the case's dtypes and in wider ones."""

import copy
from collections.abc import Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from qrun.runner.backends import ARRAY_LIBRARIES, NUMPY, cuda
from qrun.runner.backends.returned import Unreadable, as_numpy, is_sparse
from qrun.runner.core.kernels import FLOAT64, DType, promote, storage
from qrun.runner.plan.case import DENSE
from qrun.runner.suite.functions import Function
from qrun.runner.worker.binding import bind_callee
from qrun.runner.worker.check.precision import epsilon, is_inexact, scaled
from qrun.runner.worker.fixture import SETUP_LIMIT_S, Fixture
from qrun.runner.worker.load import libraries
from qrun.runner.worker.messages import ORACLE, Failure
from qrun.runner.worker.operands.buffers import Operands
from qrun.runner.worker.operands.data_layout import input_layouts

LONG_DOUBLE: DType = np.dtype(np.longdouble)


class Evaluation(NamedTuple):
    result: Any  # as NumPy values
    seconds: float


def result_of(returned: Any, operands: Operands, writes_out: bool) -> Any:
    """The output if it was given one, else what it returned, else the inputs that it changed."""
    if writes_out or returned is None:
        returned = tuple(operands.outputs if writes_out else operands.changed()) or None
    return unwrapped(as_numpy(returned))


def unwrapped(result: Any) -> Any:
    """A tuple of one result stands for that result."""
    if isinstance(result, tuple | list) and len(result) == 1:
        is_one_part = isinstance(result, tuple) or isinstance(result[0], np.ndarray)
        return result[0] if is_one_part else result
    return result


def widened(values: Sequence[Any], wide: DType) -> list[Any] | None:
    """None if nothing is narrower."""

    def widen(value: Any) -> Any:
        is_array = isinstance(value, np.ndarray) or is_sparse(value)
        if not (is_array and is_inexact(value.dtype) and epsilon(value.dtype) > epsilon(wide)):
            return value
        return value.astype(np.result_type(wide, 1j) if value.dtype.kind == "c" else wide)

    wider = list(map(widen, values))
    return wider if any(new is not old for new, old in zip(wider, values, strict=True)) else None


def nudged(values: Sequence[Any]) -> list[Any]:
    """Changed in their last bits, by a factor, so that a symmetric or sorted array stays so."""
    return scaled(values, lambda dtype: 1 - 3 * epsilon(dtype))


def promoted(values: Sequence[Any]) -> DType:
    arrays = [x.dtype for x in values if isinstance(x, np.ndarray)]
    numbers = [type(x) for x in values if type(x) in (bool, int, float, complex)]
    return promote([*arrays, *numbers]) if arrays or numbers else FLOAT64


def evaluate(
    fixture: Fixture,
    function: Function,
    values: Sequence[Any],
    out_dtype: str | None,
    with_gradients: bool = False,
) -> Evaluation:
    try:
        return _evaluate(fixture, function, values, out_dtype, with_gradients)
    finally:
        fixture.watch.take_fallback()  # its result is as good as it would be compiled
        libraries.configure(fixture.values, fixture.case.config.is_on_gpu)


def _evaluate(
    fixture: Fixture,
    function: Function,
    values: Sequence[Any],
    out_dtype: str | None,
    with_gradients: bool,
) -> Evaluation:
    fixture.heartbeat.set(ORACLE, SETUP_LIMIT_S)
    callee, outputs = fixture.callee(function), []
    if "out" in callee.facts.required:
        try:
            shape = np.broadcast_shapes(*(x.shape for x in values if isinstance(x, np.ndarray)))
        except ValueError:
            remedy = "let the op's own function return its result"
            raise Failure(
                ORACLE, "error", f"a required out is sized by broadcasting, which fails; {remedy}"
            ) from None
        outputs = [(shape, storage(out_dtype) if out_dtype else promoted(values))]
    arrays = ARRAY_LIBRARIES[callee.library]
    gpu = (fixture.gpu if arrays.on_cpu else cuda.open_gpu()) if arrays.on_gpu else None
    fixture.set_up_libraries(values, on_gpu=gpu is not None)
    held = [*values, *(fixture.cotangents if with_gradients else ())]
    # Other libraries cannot take every layout, which the implementations may still be timed in.
    layouts, out_layout = [DENSE] * len(held), DENSE
    if callee.library == NUMPY:
        layouts, out_layout = input_layouts(fixture.case, values), fixture.case.out_layout
    operands = Operands(held, layouts, outputs, out_layout, fixture.rng, gpu=gpu)
    inputs, cotangents = operands.inputs[: len(values)], operands.inputs[len(values) :]
    bound = bind_callee(callee, operands, inputs, operands.outputs, cotangents)
    fixture.start(ORACLE)
    start, compiled_before = perf_counter(), fixture.watch.seconds
    returned = bound._replace(is_unfinished=True).once()
    compile_s = fixture.watch.seconds - compiled_before
    seconds = perf_counter() - start - compile_s
    fixture.reference_compile_s.setdefault(with_gradients, compile_s)
    operands.download()
    fixture.heartbeat.set(ORACLE)
    try:
        result = result_of(returned, operands, bound.writes_out)
    except Unreadable as reason:
        raise Failure(ORACLE, "error", str(reason)) from None
    if result is None:
        hint = "if it works in place and had nothing to do, return the array"
        raise Failure(ORACLE, "error", f"{function} returned None, and changed no input; {hint}")
    return Evaluation(copy.deepcopy(result), seconds)  # it may return the same buffer every time

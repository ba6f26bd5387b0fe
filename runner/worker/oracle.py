"""What a case's result should be."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from qrun.kernels.dispatch import operand_type
from qrun.kernels.dtypes import FLOAT64, Array, DType, is_float, promote, storage
from qrun.kernels.op import Exact, Op, RoundTrip, sample_of
from qrun.runner.suite.data import DEFAULT, Distribution
from qrun.runner.suite.functions import Function
from qrun.runner.worker.bench import SETUP_LIMIT_S, Bench
from qrun.runner.worker.buffers import Operands
from qrun.runner.worker.comparison import Expected
from qrun.runner.worker.inputs import skipped_if_refused
from qrun.runner.worker.messages import ORACLE, Failure
from qrun.runner.worker.round_trip import ExpectedEncoding
from qrun.runner.worker.user_code import signature_facts

type Expectation = Expected | ExpectedEncoding
POSITIVE_NOTE = "the default data is positive here, as the op is not defined on negative values"
RESULT_KINDS = "an array, a number or a tuple of them"


class Oracle(NamedTuple):
    expected: Sequence[Expectation]
    positive_data: bool = False

    @property
    def nan_share(self) -> float:
        return min(part.nan_share if isinstance(part, Expected) else 0.0 for part in self.expected)

    def notes(self) -> list[str]:
        mostly_nan = f"the reference gives NaN for {self.nan_share:.0%} of the values"
        return [POSITIVE_NOTE] * self.positive_data + [mostly_nan] * (self.nan_share > 0.45)


def result_parts(returned: Any, operands: Operands, writes_out: bool) -> list[Array]:
    """The output if it was given one, else what it returned, else the inputs that it changed."""
    if writes_out:
        return operands.outputs
    parts = (
        operands.changed()
        if returned is None
        else returned
        if isinstance(returned, tuple)
        else [returned]
    )
    with suppress(ValueError):  # a ragged list
        arrays = [np.asarray(part) for part in parts]
        if not any(
            array.dtype.hasobject and not isinstance(array.item(0), Number)
            for array in arrays
            if array.size
        ):
            return arrays
    raise TypeError(f"a function must return {RESULT_KINDS}, not {type(returned).__name__}")


def consult(bench: Bench) -> Oracle:
    if op := bench.case.builtin:
        return Oracle([_of_builtin(bench, op)])
    function = bench.case.point.ops
    assert isinstance(function, Function)
    data = bench.case.point.data
    if not all(isinstance(d, Distribution) and d.name == DEFAULT and not d.shares for d in data):
        return Oracle(_of_function(bench, function))
    # Normal data would make a root or a logarithm NaN, which any implementation can match.
    with suppress(ValueError, ZeroDivisionError):
        expected = _of_function(bench, function)
        if not any(part.nan_share for part in expected):
            return Oracle(expected)
    bench.use_data(positive=True)
    oracle = Oracle(_of_function(bench, function), positive_data=True)
    if oracle.nan_share == 1:
        raise Failure(ORACLE, "skipped", "the op gives only NaN on the default data; give it data")
    return oracle


def _rounding(values: Sequence[Any], output: DType) -> DType:
    """The coarsest float type on the way from the inputs to the output."""
    floats = [
        dtype
        for dtype in (*(x.dtype for x in values if isinstance(x, np.ndarray)), output)
        if is_float(dtype)
    ]
    return min(floats, key=lambda dtype: (dtype.itemsize, dtype.kind == "f"), default=output)


def _of_builtin(bench: Bench, op: Op) -> Expectation:
    case, values = bench.case, bench.values
    bench.heartbeat.set(ORACLE)
    params = case.builtin_arguments(op)
    shape = op.result_shape([operand.shape or () for operand in case.inputs], params)
    result = op.result_dtype([operand_type(x) for x in values])
    dtype = storage(case.out_dtype) if case.out_dtype else result
    with skipped_if_refused():
        exact = op.oracle(bench.assembled(values), params, may_sample=True)
    if isinstance(exact, RoundTrip):
        return ExpectedEncoding(shape, dtype, exact)
    return Expected(shape, dtype, _rounding(values, dtype), exact)


def _of_function(bench: Bench, function: Function) -> list[Expected]:
    values = bench.values
    widened = [
        x.astype(FLOAT64)
        if isinstance(x, np.ndarray) and is_float(x.dtype) and x.dtype != FLOAT64
        else x
        for x in values
    ]
    is_narrow = any(wide is not x for wide, x in zip(widened, values, strict=True))
    native, precise, failure = [], [], None
    try:
        native = _evaluate(bench, function, values, bench.case.out_dtype)
    except Exception as error:
        failure = error
    if is_narrow:
        with suppress(Exception):  # it does not take float64
            precise = _evaluate(bench, function, widened, None)
    if failure and not precise:
        raise failure
    if not native:
        common = _promoted(values)
        native = [part.astype(common) if part.dtype == FLOAT64 else part for part in precise]
    if [part.shape for part in precise] != [part.shape for part in native]:
        precise = native
    expected = []
    for own, exact in zip(native, precise, strict=True):
        pick = sample_of(own.shape)
        dtype = storage(bench.case.out_dtype) if bench.case.out_dtype else own.dtype
        picked = Exact(np.array(exact[pick]), np.zeros(()), pick)
        expected.append(
            Expected(own.shape, dtype, _rounding(values, dtype), picked, np.array(own[pick]))
        )
    return expected


def _promoted(values: Sequence[Any]) -> DType:
    return promote(
        operand_type(x) for x in values if isinstance(x, np.ndarray) or type(x) in (int, float)
    )


def _evaluate(
    bench: Bench, function: Function, values: Sequence[Any], out_dtype: str | None
) -> list[Array]:
    bench.heartbeat.set(ORACLE, SETUP_LIMIT_S)
    outputs = []
    facts = signature_facts(bench.code.load(function))
    if "out" in facts.required:
        try:
            shape = np.broadcast_shapes(*(x.shape for x in values if isinstance(x, np.ndarray)))
        except ValueError:
            remedy = "let the op's own function return its result"
            raise Failure(
                ORACLE, "error", f"a required out is sized by broadcasting, which fails; {remedy}"
            ) from None
        outputs = [(shape, storage(out_dtype) if out_dtype else _promoted(values))]
    layouts = [operand.layout for operand in bench.case.inputs]
    operands = Operands(values, layouts, outputs, bench.case.out_layout, bench.rng)
    call, writes_out = bench.user_call(function, operands.inputs, operands.outputs)
    bench.start(ORACLE)
    returned = call()
    bench.heartbeat.set(ORACLE)
    if not (parts := result_parts(returned, operands, writes_out)):
        hint = "if it works in place and had nothing to do, return the array"
        raise Failure(ORACLE, "error", f"{function} returned None, and changed no input; {hint}")
    return parts

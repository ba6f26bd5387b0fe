"""Judging one call's result: by the oracle or the user's `check`, with any known remedy."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from qrun.runner.backends.returned import as_numpy
from qrun.runner.core.kernels import Array
from qrun.runner.suite.functions import Function
from qrun.runner.worker.check.checked_calls import CallOutcome
from qrun.runner.worker.check.comparison import FEW_ROUNDINGS, Judgement, is_numeric, worst_of
from qrun.runner.worker.check.expected_arrays import ExpectedDense
from qrun.runner.worker.check.gradients import judge_gradients
from qrun.runner.worker.check.nesting import Mismatch, paired
from qrun.runner.worker.check.oracle import Oracle
from qrun.runner.worker.check.precision import epsilon, is_inexact
from qrun.runner.worker.check.reference import evaluate, unwrapped
from qrun.runner.worker.fixture import SETUP_LIMIT_S
from qrun.runner.worker.messages import ORACLE, Failure
from qrun.runner.worker.process.exceptions import describe_exception

USE_CHECK = "if both are right, judge results with a function of yours: check: file.py:function"


def judge(oracle: Oracle, impl_index: int, outcome: CallOutcome) -> Judgement:
    if not oracle.fixture.case.config.gradients:
        return _judge_result(oracle, impl_index, outcome)
    result, gradients = outcome.result
    forward = _judge_result(oracle, impl_index, outcome._replace(result=unwrapped(result)))
    if forward.complaint:
        return forward
    backward = judge_gradients(oracle, gradients)
    if backward == Judgement():  # finite differences give no error for each value
        return forward
    return worst_of([forward, backward])


def _judge_result(oracle: Oracle, impl_index: int, outcome: CallOutcome) -> Judgement:
    case = oracle.fixture.case
    judgement = oracle.judge(outcome.result)
    if case.check:
        if not _passes(oracle, case.check, impl_index, outcome.result):
            return Judgement(f"{case.check} rejects its result")
        # Its distance from another right answer is no error.
        return (
            Judgement(lower_precision=judgement.lower_precision)
            if judgement.complaint
            else judgement
        )
    if not (judgement.complaint and case.function_of(case.impls[impl_index])):
        return judgement
    if outcome.ignored_out:
        remedy = "it takes out, so it must write there"
    elif judgement.lower_precision:
        remedy = f"it has only the precision of {judgement.lower_precision}"
    elif likeness := next(_likenesses(oracle, outcome.result), ""):
        remedy = f"{likeness}, so {USE_CHECK}"
    else:
        return judgement
    return judgement._replace(complaint=f"{judgement.complaint}; {remedy}")


def _passes(oracle: Oracle, check: Function, impl_index: int, result: Any) -> bool:
    fixture = oracle.fixture
    fixture.heartbeat.set(impl_index, SETUP_LIMIT_S)
    function, expected = fixture.code.load(check), oracle.expected
    inputs = []
    for value in fixture.assembled(fixture.values):
        with suppress(Exception):  # what is no array, or cannot be copied, goes as it is
            value = copy.deepcopy(as_numpy(value))
        inputs.append(value)

    def ask(candidate: Any) -> Any:
        return function(copy.deepcopy(candidate), copy.deepcopy(expected), *inputs)

    try:
        answer = ask(result)
    except Exception as error:
        reason, detail = describe_exception(error)
        raise Failure(
            impl_index, "wrong", f"{check} rejects its result: {reason}", detail
        ) from None
    if answer is not None:
        if np.asarray(answer).dtype != bool:  # an error's size or a message would count as true
            raise Failure(ORACLE, "error", f"{check} must return True or False, or raise")
        return bool(np.all(answer))
    # Either it is made of assertions, or it forgot to return and would pass anything.
    try:
        ask(_spoiled(result))
    except Exception:
        return True
    raise Failure(ORACLE, "error", f"{check} returns None even for a spoiled result; return a bool")


def _spoiled(result: Any) -> Any:
    """Built like the result, but with values that no check should pass."""
    if isinstance(result, dict):
        return {key: _spoiled(value) for key, value in result.items()}
    if isinstance(result, tuple | list):
        return getattr(result, "_make", type(result))(map(_spoiled, result))
    if isinstance(result, np.ndarray | np.generic | int | float) and is_numeric(np.asarray(result)):
        return np.full(np.shape(result), np.nan)
    return None


def _likenesses(oracle: Oracle, result: Any) -> Iterator[str]:
    """Signs that a result is not wrong, but another of several right ones."""
    fixture = oracle.fixture
    with suppress(Mismatch):
        for _, part, actual in paired(oracle.tree, result):
            is_plain = isinstance(part, ExpectedDense) and type(actual) is np.ndarray
            if (
                is_plain
                and is_numeric(actual)
                and part.judge(actual, fixture.case.tolerance).complaint
            ):
                yield from _likeness(actual, part, fixture.values[0])
    if isinstance(function := fixture.case.config.ops, Function):
        with suppress(Exception):
            again = evaluate(fixture, function, fixture.values, fixture.case.out_dtype).result
            if oracle.judge(again).complaint:
                yield "the reference gives another result each time"


def _likeness(actual: Array, part: ExpectedDense, first_input: Any) -> Iterator[str]:
    wanted = part.values.rounded()
    if actual.shape != part.shape or actual.size != wanted.size or not is_numeric(wanted):
        return
    got, wanted = actual.reshape(-1).astype(complex), wanted.astype(complex)
    are_near = partial(np.allclose, rtol=1e-2, atol=1e-3 * np.nanmean(np.abs(wanted)))
    if is_inexact(part.dtype):
        rounding = FEW_ROUNDINGS * epsilon(part.dtype) * part.values.input_size
        if np.abs(got - wanted).max() <= rounding:
            yield "they differ by no more than an input's last digits, which the reference may lose"
    if are_near(got, wanted) and part.dtype.kind not in "iu":
        return  # merely inaccurate
    if not are_near(got, wanted) and are_near(np.abs(got), np.abs(wanted)):
        yield "only signs differ"
    elif got.size > 1 and np.allclose(
        np.sort(got), np.sort(wanted), rtol=0 if part.dtype.kind in "iu" else 1e-5
    ):
        yield "it has the same values in another order"
    elif actual.dtype.kind in "iu" and type(first_input) is np.ndarray:
        are_indices = actual.min() >= 0 and actual.max() < first_input.size
        if are_indices and np.unique(first_input).size < first_input.size:
            yield "these may be the indices of tied values"

"""What the gradients of a case should be."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qrun.runner.backends import ARRAY_LIBRARIES
from qrun.runner.core.kernels import Array, is_float
from qrun.runner.suite.functions import Function
from qrun.runner.suite.settings import Tolerance
from qrun.runner.worker.binding import differentiable_inputs
from qrun.runner.worker.check.comparison import Judgement, default_rtol
from qrun.runner.worker.check.expected_arrays import ExpectedDense
from qrun.runner.worker.check.finite_differences import FiniteDifferences
from qrun.runner.worker.check.oracle import Expectation, FunctionOracle, Oracle
from qrun.runner.worker.check.reference import Evaluation, evaluate
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.messages import ORACLE


def _is_only_rounding(gradient: Array, expected: Expectation) -> bool:
    """In 16 bits, a backward pass rounds large terms that then cancel, as softmax's does.

    So a small value may be off by a share of the largest, if the whole is well within tolerance.
    """
    if not isinstance(expected, ExpectedDense) or gradient.shape != expected.shape:
        return False
    if not is_float(expected.dtype) or expected.dtype.itemsize != 2:
        return False
    exact = expected.values.exact.values.astype(np.float64)
    errors, rtol = gradient.astype(np.float64) - exact, default_rtol(expected.dtype)
    is_near = np.linalg.norm(errors) <= rtol / 2 * np.linalg.norm(exact)
    return bool(is_near and np.abs(errors).max() <= rtol * np.abs(exact).max())


class ReferenceGradients(FunctionOracle):
    """Those that the reference's own library gives, compared value by value."""

    def _by_input(self, gradients: Sequence[Any]) -> dict[int, Any]:
        numbers = (index + 1 for index in differentiable_inputs(self.fixture.values))
        return dict(zip(numbers, gradients, strict=True))

    def evaluate(self, values: Sequence[Any], out_dtype: str | None) -> Evaluation:
        found = evaluate(self.fixture, self.function, values, None, with_gradients=True)
        return found._replace(result=self._by_input(found.result[1]))

    def name_of(self, where: str) -> str:
        return f"the gradient of input {where.strip('[]')}"

    @property
    def out_dtype(self) -> None:
        return None

    def judge(self, result: Any) -> Judgement:
        judgement = super().judge(self._by_input(result))
        if judgement.complaint and self.fixture.case.tolerance == Tolerance():
            pairs = zip(result, self.parts, strict=True)
            if all(_is_only_rounding(np.asarray(found), part) for found, part in pairs):
                return judgement._replace(complaint="")
        return judgement


def _gradient_oracle(fixture: Fixture) -> ReferenceGradients | FiniteDifferences:
    case, op = fixture.case, fixture.case.config.ops
    fixture.heartbeat.set(ORACLE)
    if not isinstance(op, Function):
        builtin = case.builtin
        assert builtin is not None
        return FiniteDifferences(
            fixture, lambda values: builtin.reference(*values, **case.op_arguments)
        )
    if ARRAY_LIBRARIES[fixture.callee(op).library].with_gradients:
        return ReferenceGradients(fixture, op)
    return FiniteDifferences(fixture, lambda values: evaluate(fixture, op, values, None).result)


def judge_gradients(oracle: Oracle, gradients: Sequence[Any]) -> Judgement:
    """For the values that `oracle` judges the forward pass on."""
    if oracle.of_gradients is None:
        oracle.of_gradients = _gradient_oracle(oracle.fixture)
    judgement: Judgement = oracle.of_gradients.judge(gradients)
    return judgement

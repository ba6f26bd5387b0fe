"""What a case's result should be."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qrun.runner.core.kernels import (
    FLOAT8S,
    FLOAT64,
    Array,
    BuiltinOp,
    DType,
    Exact,
    RoundTrip,
    Shape,
    operand_type,
    storage,
)
from qrun.runner.suite.data import DEFAULT, Distribution
from qrun.runner.suite.functions import Function
from qrun.runner.worker.check.comparison import (
    Expected,
    Judgement,
    is_numeric,
    typical_size,
    worst_of,
)
from qrun.runner.worker.check.expected_arrays import ExpectedDense, ExpectedSparse, expectation_for
from qrun.runner.worker.check.labels import labels_differ
from qrun.runner.worker.check.nesting import (
    Columns,
    Mismatch,
    Tree,
    as_tree,
    leaves,
    map_leaves,
    paired,
)
from qrun.runner.worker.check.poison import has_unwritten_bytes, looks_unwritten
from qrun.runner.worker.check.precision import epsilon, is_inexact, real_type
from qrun.runner.worker.check.reference import (
    LONG_DOUBLE,
    Evaluation,
    evaluate,
    nudged,
    promoted,
    widened,
)
from qrun.runner.worker.check.round_trip import ExpectedEncoding
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.messages import ORACLE, Failure
from qrun.runner.worker.operands.inputs import skipped_if_refused

type Expectation = ExpectedDense | ExpectedSparse | ExpectedEncoding
NOTABLE_NAN_SHARE = 0.45
POSITIVE_NOTE = "the default data is positive here, as the op is not defined on negative values"


class Oracle:
    """Judges results, for one set of a case's input values."""

    tree: Tree  # the result, with an `Expectation` for each array
    seconds = 0.0  # that the user's reference took
    of_gradients: Any = None  # their judge, once `gradients.py` has needed it

    def __init__(self, fixture: Fixture) -> None:
        self.fixture = fixture

    @property
    def parts(self) -> list[Expectation]:
        return leaves(self.tree)

    @property
    def expected(self) -> Any:
        """The reference's own result."""
        raise NotImplementedError

    @property
    def compared_share(self) -> float:
        return 1.0

    @property
    def nan_share(self) -> float:
        shares = (p.values.nan_share for p in self.parts if not isinstance(p, ExpectedEncoding))
        return min(shares, default=0.0)

    @property
    def outputs(self) -> tuple[tuple[Shape, str], ...]:
        """For a function that takes `out`. There are none unless plain arrays hold the result."""
        parts = self.tree if isinstance(self.tree, list) else [self.tree]
        are_plain = all(
            isinstance(part, ExpectedDense)
            and not part.mask.any()
            and part.dtype.kind not in "OSTU"
            for part in parts
        )
        if not are_plain:
            return ()
        if isinstance(self.tree, Columns):
            return ((self.expected.shape, self.expected.dtype.name),)
        return tuple((part.shape, part.dtype.name) for part in parts)

    def name_of(self, where: str) -> str:
        """For a part of the result, such as `[1]`."""
        return f"result{where}"

    def notes(self) -> list[str]:
        notes = [POSITIVE_NOTE] if self.fixture.is_positive else []
        if self.nan_share > NOTABLE_NAN_SHARE:
            notes.append(f"the reference gives NaN for {self.nan_share:.0%} of the values")
        return notes

    def judge(self, result: Any) -> Judgement:
        if result is None:
            return Judgement("it returned None")
        judgements = []
        try:
            for where, expected, actual in paired(self.tree, result):
                found = expected.judge(actual, self.fixture.case.tolerance)
                is_named = found.complaint and where
                judgements.append(
                    found._replace(complaint=f"in {self.name_of(where)}, {found.complaint}")
                    if is_named
                    else found
                )
        except Mismatch as mismatch:
            return Judgement(str(mismatch))
        return worst_of(judgements or [Judgement()])


class BuiltinOracle(Oracle):
    """A huge result is compared on a sample, unless it is the user's or something looks amiss."""

    def __init__(self, fixture: Fixture, op: BuiltinOp) -> None:
        super().__init__(fixture)
        self.op, self.params = op, fixture.case.op_arguments
        case = fixture.case
        # A quantizer's reference takes minutes on a whole tensor, and its errors need none.
        self._work_out(may_sample=not case.check and (op.encodes or not case.compares_every_value))

    def _work_out(self, may_sample: bool) -> None:
        fixture, case, op = self.fixture, self.fixture.case, self.op
        fixture.heartbeat.set(ORACLE)
        shape = op.result_shape([operand.shape or () for operand in case.inputs], self.params)
        result = op.result_dtype([operand_type(x) for x in fixture.values])
        dtype = storage(case.out_dtype) if case.out_dtype else result
        with skipped_if_refused():
            self._exact = op.oracle(fixture.assembled(fixture.values), self.params, may_sample)
        if isinstance(self._exact, RoundTrip):
            self.tree = ExpectedEncoding(shape, dtype, self._exact)
        else:
            expected = Expected(shape, dtype, _rounding(fixture.values, dtype), self._exact)
            self.tree = ExpectedDense(expected, np.ma.nomask)

    @property
    def expected(self) -> Any:
        if isinstance(self._exact, RoundTrip):
            return self.op.reference(*self.fixture.assembled(self.fixture.values), **self.params)
        return self._exact.values.astype(self.tree.dtype)

    @property
    def compared_share(self) -> float:
        if isinstance(trip := self._exact, RoundTrip):
            return float(trip.original[trip.pick].size / max(trip.original.size, 1) or 1)
        return float(self.tree.values.compared_share)

    @property
    def outputs(self) -> tuple[tuple[Shape, str], ...]:
        return ((self.tree.shape, self.tree.dtype.name),) if self.op.takes_out else ()

    def judge(self, result: Any) -> Judgement:
        is_encoded = isinstance(self.tree, ExpectedEncoding)
        if is_encoded:
            judgement: Judgement = self.tree.judge(result, self.fixture.case.tolerance)
        else:
            judgement = super().judge(result)
        if judgement.complaint or self._exact.pick is ...:
            return judgement
        if is_encoded:  # with no error figure, it decodes to NaN or infinity somewhere
            is_suspect = judgement.max_abs_error is None or has_unwritten_bytes(np.asarray(result))
        else:
            is_suspect = looks_unwritten(np.asarray(result))
        if not is_suspect:
            return judgement
        self._work_out(may_sample=False)
        return self.judge(result)


class FunctionOracle(Oracle):
    def __init__(self, fixture: Fixture, function: Function) -> None:
        super().__init__(fixture)
        self.function, values = function, fixture.values
        self._native, exact, failure = None, None, None
        try:
            self._native, self.seconds = self.evaluate(values, self.out_dtype)
        except Exception as error:
            failure = error
        if wider := widened(values, LONG_DOUBLE if fixture.uses_long_double else FLOAT64):
            with suppress(Exception):  # it does not take them
                exact = self.evaluate(wider, None).result
        if failure and exact is None:
            raise failure
        if failure:
            common = promoted(values)
            self._native = exact
            native = map_leaves(
                lambda x: x.astype(common) if x.dtype == FLOAT64 else x, as_tree(exact)
            )
        else:
            native = as_tree(self._native)
        arrays = [x for x in values if isinstance(x, np.ndarray) and is_inexact(x.dtype)]
        input_size = max((typical_size(np.asarray(x)) for x in arrays), default=0.0)
        expect, exacts = partial(self._expect, input_size), iter(_like(native, exact))
        self.tree = map_leaves(lambda leaf: expectation_for(leaf, next(exacts), expect), native)
        self._native_tree, self._is_nudged = native, False

    @property
    def out_dtype(self) -> str | None:
        return self.fixture.case.out_dtype

    def evaluate(self, values: Sequence[Any], out_dtype: str | None) -> Evaluation:
        return evaluate(self.fixture, self.function, values, out_dtype)

    def judge(self, result: Any) -> Judgement:
        if labels_differ(self._native, result):
            return Judgement("its row or column labels differ from the reference's")
        judgement = super().judge(result)
        if self._is_nudged or not (judgement.complaint or judgement.lower_precision):
            return judgement
        self._is_nudged = True
        with suppress(Exception):
            self._add_nudged()
        return super().judge(result)

    def _add_nudged(self) -> None:
        """Before a result is blamed: how far the reference's moves with an input's last bits."""
        values = nudged(self.fixture.values)
        result = self.evaluate(values, self.out_dtype).result
        for part, leaf in zip(self.parts, _like(self._native_tree, result), strict=True):
            if isinstance(part, ExpectedDense) and type(leaf) is np.ndarray and is_numeric(leaf):
                part.values = replace(part.values, nudged=leaf.reshape(-1))

    @property
    def expected(self) -> Any:
        return self._native

    def _expect(self, input_size: float, native: Array, exact: Array) -> Expected:
        out_dtype = self.out_dtype
        dtype = storage(out_dtype) if out_dtype and is_numeric(native) else native.dtype
        if not (is_numeric(native) and is_numeric(exact)):
            exact = native
        rounding = _rounding(self.fixture.values, dtype)
        inputs = max(operand.size for operand in self.fixture.case.inputs)
        return Expected(
            native.shape,
            dtype,
            rounding,
            Exact(exact, np.zeros(())),
            native=native.reshape(-1),
            input_size=input_size,
            inputs_per_value=inputs / max(native.size, 1),
            input_dtypes=[x.dtype for x in self.fixture.values if isinstance(x, np.ndarray)],
        )


def _like(native: Tree, exact: Any) -> list[Any]:
    """For each leaf, the wider result's, or its own where the two are not built alike."""
    try:
        return [
            wider if wider.shape == leaf.shape else leaf for _, leaf, wider in paired(native, exact)
        ]
    except Mismatch:
        return leaves(native)


def _rounding(values: Sequence[Any], output: DType) -> DType:
    """The coarsest float type on the way from the inputs to the output."""
    dtypes = [getattr(value, "dtype", None) for value in values]
    # Nothing computes in float8. Such inputs are exact in the wider type that is used.
    dtypes = [*(storage("bfloat16") if str(d) in FLOAT8S else d for d in dtypes), output]
    floats = [real_type(d) for d in dtypes if isinstance(d, np.dtype) and is_inexact(d)]
    return max(floats, key=epsilon, default=output)


def oracle_for(fixture: Fixture) -> Oracle:
    if op := fixture.case.builtin:
        return BuiltinOracle(fixture, op)
    assert isinstance(fixture.case.config.ops, Function)
    return FunctionOracle(fixture, fixture.case.config.ops)


def consult(fixture: Fixture) -> Oracle:
    """The first oracle of a case, which may find that the default data must be positive."""
    data = fixture.case.config.data
    is_default = all(
        isinstance(d, Distribution) and d.name == DEFAULT and not d.shares for d in data
    )
    if fixture.case.builtin or not is_default:
        return oracle_for(fixture)
    # Normal data would make a root or a logarithm NaN, which any implementation can match.
    with suppress(ValueError, ZeroDivisionError):
        oracle = oracle_for(fixture)
        if not any(part.values.nan_share for part in leaves(oracle.tree)):
            return oracle
    fixture.use_data(positive=True)
    if (oracle := oracle_for(fixture)).nan_share == 1:
        raise Failure(ORACLE, "skipped", "the op gives only NaN on the default data; give it data")
    return oracle

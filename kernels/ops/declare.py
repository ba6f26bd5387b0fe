"""The decorators that declare an op. Each lists its record, and returns its function."""

from collections.abc import Callable, Sequence
from typing import Any

from qrun.kernels.core.dtypes import NUMBERS, DType
from qrun.kernels.core.interface import described
from qrun.kernels.loops.map.plan import Formula, MapDispatcher
from qrun.kernels.loops.reduce.kernel.folds import Fold
from qrun.kernels.loops.reduce.plan import ReduceDispatcher
from qrun.kernels.ops.catalogue import register
from qrun.kernels.records.elementwise import Elementwise, smallest_float
from qrun.kernels.records.op import Interval
from qrun.kernels.records.reduction import Reduction

type Declaration = Callable[[Formula], Callable[..., Any]]
type Domain = Sequence[Interval | None]


def _is_built_in(formula: Formula) -> bool:
    return formula.__module__.startswith(f"{__package__}.")


def register_elementwise(record: Elementwise, formula: Formula) -> Callable[..., Any]:
    return register(record, MapDispatcher(record, formula, _is_built_in(formula)))


def elementwise(
    dtypes: Sequence[str],
    reference: Callable[..., Any],
    *,
    flops: int,
    ulps: float = 0.5,
    terms: Callable[..., Any] | None = None,
    domain: Domain | None = None,
    integers_become: Callable[[DType], DType] | None = smallest_float,
) -> Declaration:
    """Declare a formula on vectors as an op. Its docstring is the op's summary.

    The formula's positional arguments are the inputs, and its keyword-only ones the parameters.

    dtypes: those that suites and tests try.
    reference: the same function in plain NumPy.
    flops: the formula's arithmetic operations.
    ulps: its largest error in float32. The default is for a correctly rounded result.
    terms: where terms can cancel, their size, of which the error is then measured.
    domain: for each input, the interval that made-up values should lie in, or None for any.
    integers_become: if `dtypes` are floats, the dtype for integer inputs. None refuses them.
    """

    def declare(formula: Formula) -> Callable[..., Any]:
        record = Elementwise(
            **described(formula),
            dtypes=dtypes,
            reference=reference,
            flops=flops,
            ulps=ulps,
            terms=terms,
            domain=(lambda **_: domain) if domain else None,
            integers_become=integers_become,
        )
        return register_elementwise(record, formula)

    return declare


def reduction(
    fold: type[Fold],
    result: Callable[[DType], DType],
    reference: Callable[..., Any],
    *,
    flops: int,
    ulps: float = 0.5,
    terms: Callable[..., Any] | None = None,
    domain: Domain | None = None,
    degree: int = 1,
) -> Declaration:
    """Declare the last step of a reduction: `finish(outcome, count, *, parameters)`.

    fold: how the terms are combined into the outcome.
    result: the result's dtype, from the input's.
    degree: scaling the input by s scales the result by s to this power. A sum that overflows is
        done again on scaled terms, and this scales its result back.

    The other arguments are those of `elementwise`.
    """

    def declare(finish: Formula) -> Callable[..., Any]:
        record = Reduction(
            **described(finish, inputs=1),
            dtypes=NUMBERS,
            reference=reference,
            flops=flops,
            ulps=ulps,
            terms=terms,
            domain=(lambda **_: domain) if domain else None,
            result=result,
            needs_values=fold.needs_values,
        )
        return register(
            record, ReduceDispatcher(record, fold, finish, degree, _is_built_in(finish))
        )

    return declare

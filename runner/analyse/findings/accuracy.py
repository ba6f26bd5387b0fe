"""Speed that was bought with accuracy."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped
from qrun.runner.analyse.findings import Finding, importance, rule
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import Estimate, verdict_of
from qrun.runner.suite.functions import REFERENCE

# A row is less accurate than another if its error, or a quantizer's MSE, is so many times larger.
WORSE_ERROR, WORSE_MSE = 8, 1.25
ROUNDING_ULPS = 8  # an error of so many units in the last place is only rounding
DOUBLE_EPSILON = 2**-52
NARROW_EPSILONS = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-23, "complex64": 2**-23}


class Trade(NamedTuple):
    case: MeasuredCase
    fast: Row
    accurate: Row

    @property
    def speedup(self) -> Estimate:
        return self.fast.speedup_over(self.accurate)


@dataclass(frozen=True)
class FasterButLessAccurate(Finding):
    label: str
    trades: Sequence[Trade]
    # If not, the errors only show that the results differ, and not which of them is the better.
    has_true_errors: bool


def _epsilon(case: MeasuredCase) -> float:
    """That of the case's coarsest dtype. NumPy takes integers and bool to float64."""
    return max(NARROW_EPSILONS.get(dtype, DOUBLE_EPSILON) for dtype in case.keys.dtypes)


def _has_true_errors(case: MeasuredCase) -> bool:
    """Whether errors were measured against something more exact than the reference's own result.

    If they were not, the reference seems to have no error, and a more accurate function is charged
    with the reference's.
    """
    is_narrow, is_builtin = _epsilon(case) > DOUBLE_EPSILON, not case.keys.is_users_op
    errors = {row.label: row.impl.max_abs_error for row in case.rows}
    if 0 in errors.values():
        return is_narrow and is_builtin
    reference_labels = REFERENCE, case.keys.op_name
    return is_narrow or is_builtin or any(errors.get(label) for label in reference_labels)


def _is_beyond_rounding(case: MeasuredCase, row: Row) -> bool:
    """The error is set against the largest result, since a relative error is large near a zero."""
    error, work = row.impl.max_abs_error or 0, case.record.work
    largest = work.largest_result if work else None
    if largest is None:
        largest = max(error / (row.impl.max_rel_error or math.inf), 1)
    if _has_true_errors(case):
        return error > largest * ROUNDING_ULPS * _epsilon(case)
    # The figure includes the reference's own rounding, however much that is. So only results that
    # differ in half of their digits count.
    return error > largest * math.sqrt(_epsilon(case))


def _is_less_accurate(case: MeasuredCase, row: Row, rival: Row) -> bool:
    fidelity, rivals_fidelity = row.impl.fidelity, rival.impl.fidelity
    if fidelity and rivals_fidelity:
        # A quantizer that gives the reference's bytes is as accurate as its scheme allows.
        is_worse = (fidelity.mse or 0) > WORSE_MSE * (rivals_fidelity.mse or math.inf)
        return is_worse and not fidelity.same_bytes
    error, rivals_error = row.impl.max_abs_error, rival.impl.max_abs_error
    if error is None or rivals_error is None:
        return False
    return error > WORSE_ERROR * rivals_error and _is_beyond_rounding(case, row)


@rule
def faster_but_less_accurate(analysis: Analysis) -> Iterator[Finding]:
    """Sets the fastest row of each case against the fastest of those with a much smaller error."""
    trades = []
    for case in analysis.timed:
        fastest, *others = sorted(case.timed.values(), key=lambda row: row.time or ())
        accurate = next((row for row in others if _is_less_accurate(case, fastest, row)), None)
        if accurate and verdict_of(fastest.speedup_over(accurate), case.record.margin) == "faster":
            trades.append(Trade(case, fastest, accurate))

    def kind(trade: Trade) -> tuple[str, bool, object]:
        case = trade.case
        return trade.fast.label, _has_true_errors(case), (case.users_op, case.keys.dtypes)

    for (label, has_true_errors, _), alike in grouped(trades, kind).items():
        yield FasterButLessAccurate(
            label,
            alike,
            has_true_errors,
            cases=[trade.case for trade in alike],
            weight=1 + importance([trade.speedup for trade in alike]) / 2,
            winner=(label,),
            loser=tuple(dict.fromkeys(trade.accurate.label for trade in alike)),
        )

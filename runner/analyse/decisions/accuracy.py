"""Whether one row's results are worse than another's, by enough to matter."""

import math

from qrun.runner.analyse.rows import Row
from qrun.runner.suite.functions import REFERENCE

# A row is less accurate than another if its error, or a quantizer's MSE, is so many times larger.
WORSE_ERROR, WORSE_MSE = 8, 1.25
ROUNDING_ULPS = 8  # an error of so many units in the last place is only rounding
NEGLIGIBLE = 1e-11  # nobody chooses by so small a relative error, though float64 can show it
DOUBLE_EPSILON = 2**-52
NARROW_EPSILONS = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-23, "complex64": 2**-23}


def epsilon_of(row: Row) -> float:
    """That of the case's coarsest dtype. NumPy takes integers and bool to float64."""
    return max(NARROW_EPSILONS.get(dtype, DOUBLE_EPSILON) for dtype in row.keys.dtypes)


def has_true_errors(row: Row) -> bool:
    """Whether its case's errors were measured against something more exact than the reference.

    If they were not, the reference seems to have no error, and a more accurate function is charged
    with the reference's.
    """
    if row.case.work and row.case.work.has_wider_reference:
        return True
    is_narrow, is_builtin = epsilon_of(row) > DOUBLE_EPSILON, not row.keys.is_users_op
    errors = {impl.label: impl.max_abs_error for impl in row.case.impls}
    if 0 in errors.values():
        return is_narrow and is_builtin
    reference_labels = REFERENCE, row.keys.op_name
    return is_narrow or is_builtin or any(errors.get(label) for label in reference_labels)


def _is_beyond_rounding(row: Row) -> bool:
    """The error is set against the largest result, since a relative error is large near a zero."""
    error, work = row.impl.max_abs_error or 0, row.case.work
    largest = work.largest_result if work else None
    if largest is None:
        largest = max(error / (row.impl.max_rel_error or math.inf), 1)
    if has_true_errors(row):
        return error > largest * max(ROUNDING_ULPS * epsilon_of(row), NEGLIGIBLE)
    # The figure includes the reference's own rounding, however much that is. So only results that
    # differ in half of their digits count.
    return error > largest * math.sqrt(epsilon_of(row))


def is_less_accurate(row: Row, rival: Row) -> bool:
    fidelity, rivals_fidelity = row.impl.fidelity, rival.impl.fidelity
    if fidelity and rivals_fidelity:
        # A quantizer that gives the reference's bytes is as accurate as its scheme allows.
        is_worse = (fidelity.mse or 0) > WORSE_MSE * (rivals_fidelity.mse or math.inf)
        return is_worse and not fidelity.same_bytes
    error, rivals_error = row.impl.max_abs_error, rival.impl.max_abs_error
    if error is None or rivals_error is None:
        return False
    return error > WORSE_ERROR * rivals_error and _is_beyond_rounding(row)


def differs_on_nan(row: Row, rival: Row) -> bool:
    """Code that assumes no NaN, and could not be tried on one, is taken to differ."""
    mine, theirs = (each.impl.differs_on_nan or each.impl.untried_on_nan for each in (row, rival))
    return mine and not theirs


def gives_worse_results(row: Row, rival: Row) -> bool:
    return is_less_accurate(row, rival) or differs_on_nan(row, rival)

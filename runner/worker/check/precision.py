"""Telling that a result was returned, or computed, in less precision than its case has."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qrun.runner.core.kernels import FLOAT16, FLOAT32, FLOAT64, Array, DType, float_info, is_float

# The median relative error of float32 arithmetic: one rounding leaves 2e-8, and a long sum more.
FLOAT32_ERRORS = (2e-9, 1e-5)
FLOAT64_ERROR, LEAST_INEXACT_SHARE = 1e-12, 0.1
# Rounding errors are all of about one size. Those of a series that is cut short are not.
FEWEST_ERRORS, ROUNDING_RANGE = 8, 300
ENOUGH_VALUES = 2  # that need the bits which a result never uses, for that not to be chance


def is_inexact(dtype: DType) -> bool:
    return is_float(dtype) or dtype.kind == "c"


def real_type(dtype: DType) -> DType:
    """For a complex type, that of its parts."""
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def epsilon(dtype: DType) -> float:
    return float(float_info(real_type(dtype)).eps)


def scaled(values: Sequence[Any], factor_for: Callable[[DType], float]) -> list[Any]:
    """With each float or complex array replaced by a copy that is multiplied by a factor."""

    def scale(value: Any) -> Any:
        if not (isinstance(value, np.ndarray) and is_inexact(value.dtype)):
            return value
        changed = value.copy(order="K")
        changed *= factor_for(value.dtype)
        return changed

    return list(map(scale, values))


def _fits(values: Array, name: str) -> Array:
    """Whether the named type holds each value."""
    if name == "bfloat16":  # the top half of a float32, which spares importing ml_dtypes
        return np.asarray(_fits(values, "float32") & (values.astype(FLOAT32).view("u4") << 16 == 0))
    return np.asarray(values.astype(name) == values)


def lower_precision(
    actual: Array, wanted: Array, errors: Array, rounding: DType, is_yardstick: bool
) -> str:
    """The narrower dtype's name, if any. `errors` are those that cancellation does not explain.

    `is_yardstick` says whether `wanted` has all its digits, so that any error is the result's.
    """
    if not (is_inexact(actual.dtype) and is_inexact(rounding)):
        return ""
    if epsilon(actual.dtype) > epsilon(rounding):
        return str(actual.dtype.name)
    if real_type(rounding) not in (FLOAT32, FLOAT64):
        return ""
    usable = np.isfinite(actual) & np.isfinite(wanted) & (wanted != 0)
    actual, wanted, errors = actual[usable], wanted[usable], errors[usable]
    narrower = ["bfloat16", FLOAT16.name]
    if real_type(rounding) == FLOAT64:
        narrower.append(FLOAT32.name)
    for name in narrower:
        is_narrow = _fits(actual.real, name).all() and actual.any()
        if is_narrow and (~_fits(wanted.real, name) & (errors > 0)).sum() >= ENOUGH_VALUES:
            return name
    # A reference that itself computes in float32 is no yardstick for this.
    if real_type(rounding) != FLOAT64 or _fits(wanted.real, "float32").all() or not is_yardstick:
        return ""
    least, most = FLOAT32_ERRORS
    relative = errors / np.abs(wanted)
    inexact = relative[relative > FLOAT64_ERROR]  # only one branch may be in float32
    if inexact.size < max(FEWEST_ERRORS, LEAST_INEXACT_SHARE * relative.size):
        return ""
    low, middle, high = np.quantile(inexact, [0.1, 0.5, 0.9])
    return "float32" if least < middle < most and high < ROUNDING_RANGE * low else ""

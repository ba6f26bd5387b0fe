"""What the kernel tests share: inputs that suit an op, and the comparison with its oracle."""

import ml_dtypes
import numpy as np
import pytest

from qrun.kernels import OPS
from qrun.kernels.dtypes import FLOAT32, arithmetic_type, is_float, storage
from qrun.kernels.elementwise import Elementwise

ELEMENTWISE = [op for op in OPS.values() if isinstance(op, Elementwise)]
every_op_and_dtype = pytest.mark.parametrize(
    ("op", "dtype"),
    [pytest.param(op, storage(d), id=f"{op.name}-{d}") for op in ELEMENTWISE for d in op.dtypes],
)


def values(shape, dtype, rng, interval=None):
    dtype = np.dtype(dtype)
    if interval is None and not is_float(dtype):
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    low, high = interval or (-6, 6)
    if not is_float(dtype):
        low, high = max(low, np.iinfo(dtype).min), min(high, np.iinfo(dtype).max)
    return np.asarray(rng.uniform(low, high, shape)).astype(dtype)


def inputs_for(op, dtype, shape, seed=0):
    rng = np.random.default_rng(seed)
    intervals = op.domain(**op.params) if op.domain else [None] * op.inputs
    return [values(shape, dtype, rng, intervals[i]) for i in range(op.inputs)]


def ulp_errors(actual, exact):
    """Zero where NaN or infinity is right, infinite where it is wrong."""
    info = ml_dtypes.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        rounded = exact.values.astype(actual.dtype).astype(np.float64)
        actual = actual.astype(np.float64)
        size = np.clip(exact.terms, float(info.smallest_normal), float(info.max))
        errors = np.abs(actual - exact.values) / np.ldexp(float(info.eps), np.frexp(size)[1] - 1)
    same = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
    return np.where(same, 0, np.nan_to_num(errors, nan=np.inf))


def assert_matches_oracle(op, actual, inputs, **params):
    actual = np.asarray(actual)
    exact = op.oracle(inputs, {**op.params, **params})
    assert actual.shape == exact.values.shape
    if not is_float(actual.dtype):
        np.testing.assert_array_equal(actual, exact.values)
        return
    # A 16-bit result is a float32 one rounded again; a float64 oracle has errors of its own.
    is_short = arithmetic_type(actual.dtype) != actual.dtype
    bound = 0.51 if is_short else op.ulps if actual.dtype == FLOAT32 else op.ulps + 2
    errors = ulp_errors(actual, exact)
    if errors.size and errors.max() > bound:
        at = np.unravel_index(errors.argmax(), errors.shape)
        given = [np.broadcast_to(x, errors.shape)[at] for x in inputs if not op.takes_axis]
        pytest.fail(f"{op.name}{given} = {actual[at]}, not {exact.values[at]}: {errors[at]} ULP")

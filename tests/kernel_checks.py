"""What the kernel tests share: inputs that suit an op, and the comparison with its oracle."""

import os

import ml_dtypes
import numpy as np
import pytest

from qrun import kernels as k
from qrun.kernels import OPS
from qrun.kernels.core.dtypes import FLOAT32, arithmetic_type, is_float, storage
from qrun.kernels.records.elementwise import Elementwise

ELEMENTWISE = [op for op in OPS.values() if isinstance(op, Elementwise)]
# Along a slow axis NumPy adds one term at a time, and so loses more in float64 than the kernels do.
ADDED_IN_ORDER = {"sum", "mean", "var", "std", "norm1", "norm2", "softmax", "layer_norm"}
every_op_and_dtype = pytest.mark.parametrize(
    ("op", "dtype"),
    [pytest.param(op, storage(d), id=f"{op.name}-{d}") for op in ELEMENTWISE for d in op.dtypes],
)
LAYOUTS = {
    "C": lambda x: x,
    "F": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "every other": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "every third": lambda x: np.repeat(x, 3, axis=1)[:, ::3],
    "every fourth": lambda x: np.repeat(x, 4, axis=1)[:, ::4],
    "every seventh": lambda x: np.repeat(x, 7, axis=1)[:, ::7],
    "padded rows": lambda x: np.hstack([x, x])[:, : x.shape[1]],
    "misaligned": lambda x: np.frombuffer(bytearray(b"-" + x.tobytes()), x.dtype, offset=1).reshape(
        x.shape
    ),
}


def function_of(op):
    return getattr(k, op.name)


def affordable(everything, usual, on_other_cpus):
    """Each kernel takes a while to compile, so only QRUN_TEST_EVERYTHING=1 tries them all."""
    if os.environ.get("QRUN_TEST_EVERYTHING"):
        return everything
    return on_other_cpus if "NUMBA_CPU_NAME" in os.environ else usual


def over_dtypes(everything, usual, on_other_cpus):
    names = affordable(everything, usual, on_other_cpus)
    return pytest.mark.parametrize("dtype", [storage(name) for name in names], ids=str)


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
    if op.name in ADDED_IN_ORDER and exact.values.dtype == actual.dtype == np.float64:
        with np.errstate(all="ignore"):
            finer = op.reference(*(np.longdouble(x) for x in inputs), **{**op.params, **params})
            exact = exact._replace(values=np.asarray(finer, np.float64))
    # A 16-bit result is a float32 one rounded again; a float64 oracle has errors of its own.
    is_short = arithmetic_type(actual.dtype) != actual.dtype
    bound = 0.51 if is_short else op.ulps if actual.dtype == FLOAT32 else op.ulps + 2
    errors = ulp_errors(actual, exact)
    if errors.size and errors.max() > bound:
        at = np.unravel_index(errors.argmax(), errors.shape)
        given = [np.broadcast_to(x, errors.shape)[at] for x in inputs if op in ELEMENTWISE]
        pytest.fail(f"{op.name}{given} = {actual[at]}, not {exact.values[at]}: {errors[at]} ULP")

"""Results that can be represented come out right, however large, small or many the terms."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from kernel_checks import affordable

from qrun import kernels as k
from qrun.kernels.core.dtypes import float_info, storage

SUMS = ("sum", "mean", "norm1", "norm2", "var", "std")
EVERY_PAIR = [(name, dtype) for name in SUMS for dtype in ("bfloat16", "float32", "float64")]
USUAL = [("mean", "float32"), ("norm2", "float32"), ("var", "float64"), ("std", "float32")]
DEFINITIONS = {"norm1": lambda x, axis: abs(x).sum(axis), "norm2": np.linalg.vector_norm}


def exactly(name, x, axis):
    """NumPy's, on values that a power of two has brought near one."""
    x = x.astype(np.float64)
    exponent = np.frexp(abs(x).max(axis, keepdims=True))[1]
    near_one = DEFINITIONS.get(name, getattr(np, name, None))(np.ldexp(x, -exponent), axis=axis)
    return np.ldexp(near_one, exponent.reshape(near_one.shape) * (2 if name == "var" else 1))


def assert_within(found, expected, ulps):
    info = float_info(found.dtype)
    with np.errstate(over="ignore"):
        expected = np.asarray(expected).astype(found.dtype)
    relative, absolute = ulps * float(info.eps) / 2, float(info.smallest_subnormal)
    np.testing.assert_allclose(np.float64(found), np.float64(expected), relative, absolute)


def rows_of_every_size(dtype, length):
    info, rng = float_info(dtype), np.random.default_rng(length)
    exponents = np.linspace(info.minexp - 3, info.maxexp, 43).astype(int)
    exponents[[20, 22]] = info.maxexp // 2 + 1, info.minexp // 2 - 3  # where squares leave
    return np.ldexp(rng.uniform(0.5, 0.99, (43, length)), exponents[:, None]).astype(dtype)


@pytest.mark.parametrize(("name", "dtype"), affordable(EVERY_PAIR, USUAL, USUAL[1:3]))
@np.errstate(over="ignore")
def test_sums_and_spreads_of_any_size(name, dtype):
    function = getattr(k, name)
    for length in (2, 37, 2100):
        x = rows_of_every_size(storage(dtype), length)
        expected = exactly(name, x, 1)
        assert_within(function(x, 1), expected, 16)
        # One at a time, so that no row's doubt helps another.
        assert_within(np.array([function(row) for row in x]), expected, 16)
        for row, value in zip(x, expected, strict=True):
            columns = np.zeros((length, 3), x.dtype)
            columns[:, 1] = row
            assert_within(function(columns, 0), [0, value, 0], 16)


@pytest.mark.parametrize("size", [1e-25, 1e25])
def test_a_second_attempt_sees_the_same_terms_in_any_layout(size):
    x = np.float32(np.random.default_rng(0).uniform(0.2, 1, (7, 33, 50)) * size)
    for view in (x, x.T, x[::-1, ::2, ::3]):
        for axis in (None, 0, 2, (0, 2)):
            assert_within(k.norm2(view, axis), exactly("norm2", view, axis), 16)
    in_place = -x
    assert_within(k.norm2(in_place, (), out=in_place), x, 16)


@pytest.mark.parametrize("neighbour", [1, np.nan])
def test_squares_that_vanish_are_noticed_in_any_column(neighbour):
    for column in range(70):
        x = np.full((25, 70), neighbour, np.float32)
        x[:, column] = 1e-30
        assert_within(k.norm2(x, 0), 5 * x[0], 16)


def test_threads_join_parts_of_different_sizes():
    x = np.repeat([1e-300, 1e300, 3e299], 400_000)
    with k.threads(3):
        assert_within(k.std(x), exactly("std", x, None), 16)
        assert_within(k.std(x[:400_000] * np.repeat([1, 3], 200_000)), 1e-300, 16)


def test_a_sum_that_overflows_only_on_its_way():
    big = np.float32(3e38)
    assert k.sum(np.tile([big, -big], 500)[:-1]) == big
    assert k.sum(np.float32([big, big, -np.inf, big])) == -np.inf


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_layer_norm_of_any_size(dtype):
    assert k.layer_norm(np.array([2e19, -2e19], dtype)).tolist() == pytest.approx([1, -1])
    info = np.finfo(dtype)
    assert not k.layer_norm(np.full(5, info.max)).any()
    for length, eps in ((2, 1e-5), (37, 1e-300), (1100, 1e60)):
        x = rows_of_every_size(info.dtype, length)
        x[:, ::2] *= -1
        centred = np.float64(x) / 2 - exactly("mean", x, 1)[:, None] / 2
        expected = centred / np.hypot(exactly("std", x, 1), eps**0.5)[:, None] * 2
        in_place = x.copy()
        for found in (
            k.layer_norm(in_place, eps=eps, out=in_place),
            k.layer_norm(x.T.copy(), axis=0, eps=eps).T,
            [k.layer_norm(row, eps=eps) for row in x],
        ):
            np.testing.assert_allclose(found, expected, 0, 16 * info.eps)


@pytest.mark.parametrize("threads", [1, 3])
def test_long_float64_sums_do_not_drift(threads):
    n = 3_000_000
    tenths, ramp = np.full(n, 0.1), np.arange(n, dtype=np.float64)
    with k.threads(threads):
        assert_within(k.sum(tenths), math.fsum(tenths), 4)
        for columns in (3, 64):
            assert_within(k.sum(tenths.reshape(-1, columns), 0), n / columns / 10, 4)
        assert_within(k.var(ramp), (n * n - 1) / 12, 4)
        assert_within(k.var(ramp.reshape(-1, 64), 0), (n * n - 64 * 64) / 12, 4)
        assert_within(k.var(np.tile([0.1, -0.1], n // 2)), float(Fraction(0.1) ** 2), 8)


@pytest.mark.parametrize("factors", [[1 + 1e-9], [1.00001], [1.1e200, 1 / 1.1e200]], ids=str)
def test_the_roundings_of_equal_float64_factors_do_not_add_up(factors):
    for repeats in (5, 1000, 300_000):
        with mpmath.workprec(200):
            expected = float(mpmath.fprod(factors) ** repeats)
        x = np.tile(factors, repeats)
        with k.threads(3):
            assert_within(k.prod(x), expected, 2)
            assert_within(k.prod(np.tile(x[:, None], 11), 0), expected, 2)


def test_a_wider_out_is_the_type_that_terms_are_combined_in():
    assert k.sum(np.full(4, 2**62), out=np.empty(())) == 2.0**64
    assert k.prod(np.full(20, 100, np.int8), out=np.empty(())) == pytest.approx(1e40, rel=1e-15)
    assert k.sum(np.float32([1, 2**-30]), out=np.empty(())) == 1 + 2**-30
    assert k.argmax(np.array([2**62, 2**62 + 1]), out=np.empty(())) == 1


@pytest.mark.parametrize("dtype", affordable(*[["float32", "float64"]] * 2, ["float32"]))
@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [
        (1, 2**22, 1),
        (3, 2**17, 3),
        (1, 30_000, 100),
        (30, 20_000, 70),
        (20, 500, 20),
        (1, 8000, 1),
        (800, 4200, 33),
        (2, 300, 2100),
    ],
)
def test_a_deep_matrix_product_keeps_its_bound(dtype, rows, depth, columns):
    """Equal terms are the worst case, since their roundings do not cancel."""
    a, info = np.ones((rows, depth), dtype), np.finfo(dtype)
    for start in (0.1, 0.7):
        terms = np.linspace(start, 2 * start, columns, dtype=dtype)
        out = np.ones((rows, columns), dtype)
        k.matmul(a, np.tile(terms, (depth, 1)), out, alpha=2, beta=1)
        expected = np.float64(terms) * depth * 2 + 1
        assert (abs(out - expected) <= 16 * np.spacing(expected.astype(info.dtype))).all()


def test_an_infinite_term_stays_in_a_deep_product():
    x = np.ones(100_000)
    x[5] = np.inf
    assert k.matmul(x, x) == np.inf


def test_an_int8_product_does_not_wrap_on_its_way_to_a_wider_out():
    x = np.full(2**18, -128, np.int8)
    assert k.matmul(x, x) == 0
    assert k.matmul(x, x, np.empty((), np.int64)) == 2**32
    assert k.matmul(x[:4], x[:4], np.array(0.5), alpha=2**20, beta=1) == 2**36 + 0.5


@pytest.mark.parametrize("index_type", ["int64", "int8", "uint64"])
def test_a_failed_gather_leaves_out_as_it_was(index_type):
    x, out = np.ones((5, 3), np.float32), np.zeros((2, 300, 3), np.float32)
    limits = np.iinfo(index_type)
    for bad in (5, limits.max, *([-6, limits.min] if limits.min else [])):
        for place in (0, 299, 599):
            indices = np.full((2, 300), 4, index_type)
            indices.flat[place] = bad
            for view in (indices, indices[::-1, ::-1], np.repeat(indices, 2, 1)[:, ::2]):
                with pytest.raises(IndexError, match=f"index {bad} is outside"):
                    k.gather(x, view, out=out)
    assert not out.any()
    assert k.gather(x, np.full((2, 300), -5 if limits.min else 0, index_type), out=out).all()

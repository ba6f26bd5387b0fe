"""Every reduction's record. test_targets.py repeats this for other CPUs."""

import itertools
import warnings

import numpy as np
import pytest
from kernel_checks import affordable, assert_matches_oracle, function_of, values

from qrun import kernels as k
from qrun.kernels.core.dtypes import is_float, storage
from qrun.kernels.records.reduction import Reduction

REDUCTIONS = [op for op in k.OPS.values() if isinstance(op, Reduction)]
EVERY_PAIR = [(op.name, dtype) for op in REDUCTIONS for dtype in op.dtypes]
SUMS = [pair for pair in EVERY_PAIR if pair[0] == "sum"]
FLOAT32 = [(op.name, "float32") for op in REDUCTIONS]
EACH_KIND_OF_TOTAL = [(name, "float32") for name in ("prod", "max", "argmax", "var")]
OTHER_TYPES = [
    ("mean", "int64"),
    ("prod", "int8"),
    ("min", "int16"),
    ("max", "bfloat16"),
    ("argmin", "uint8"),
    ("argmin", "float64"),
    ("std", "int32"),
    ("norm1", "int8"),
    ("norm2", "float16"),
]


def over(usual, on_other_cpus, only=lambda name, dtype: True):
    pairs = dict.fromkeys(affordable(EVERY_PAIR, usual, on_other_cpus))
    return pytest.mark.parametrize(
        ("op", "dtype"),
        [pytest.param(k.OPS[n], storage(d), id=f"{n}-{d}") for n, d in pairs if only(n, d)],
    )


def in_plain_layouts(only=lambda name, dtype: True):
    return over(SUMS + FLOAT32 + OTHER_TYPES, [*SUMS, *EACH_KIND_OF_TOTAL, OTHER_TYPES[4]], only)


def terms_for(op, dtype, shape):
    rng = np.random.default_rng(0)
    if op.name != "prod":
        return values(shape, dtype, rng, (0, 0.01) if dtype == "float16" else None)
    if is_float(dtype):
        return values(shape, dtype, rng, *op.domain()) * rng.choice([-1, 1], shape).astype(dtype)
    return values(shape, dtype, rng) | 1  # even factors would soon wrap to zero


def check(op, x, axis, **params):
    if op.needs_values and 0 in (x.shape if axis is None else np.take(x.shape, axis).flat):
        with pytest.raises(ValueError, match="an empty axis has no"):
            function_of(op)(x, axis)
        return
    result = function_of(op)(x, axis=axis, **params)
    assert result.dtype == op.result_dtype([x.dtype])
    with warnings.catch_warnings(action="ignore"):  # NumPy's, for a mean of nothing
        assert_matches_oracle(op, result, [x], axis=axis, **params)


@pytest.mark.parametrize("op", REDUCTIONS, ids=lambda op: op.name)
def test_result_dtypes_are_numpys(op):
    for dtype in set(op.dtypes) - {"bfloat16"}:
        theirs = getattr(np, op.name, np.linalg.norm)(np.ones(2, dtype))
        assert op.result_dtype([np.dtype(dtype)]) == theirs.dtype


def test_definitions_have_their_known_values():
    x = np.float32([[3, -4, 4, -4, 1, 6]])
    found = {op.name: function_of(op)(x).item() for op in REDUCTIONS}
    known = {"sum": 6, "mean": 1, "prod": 1152, "min": -4, "max": 6, "argmin": 1, "argmax": 5}
    known |= {"var": 88 / 6, "std": (88 / 6) ** 0.5, "norm1": 22, "norm2": 94**0.5}
    assert found == pytest.approx(known)
    assert k.var(x, ddof=1) == pytest.approx(88 / 5)
    assert k.std(x, ddof=6) == np.inf


@in_plain_layouts()
def test_every_length_along_either_axis(op, dtype):
    x = terms_for(op, dtype, (1100, 1100))
    for length in [*range(70), 127, 128, 129, 255, 257, 1100]:
        for axis in (0, 1):
            check(op, x[:19, :length], axis)
            check(op, x[:length, :19], axis)
    for columns in (2, 3, 7, 12, 33):
        check(op, x[:, :columns].copy(), 0)


@over(SUMS + EACH_KIND_OF_TOTAL, [*SUMS, ("argmax", "float32")])
def test_every_set_of_axes_in_every_layout(op, dtype):
    x = terms_for(op, dtype, (5, 1, 18, 67))
    for view in (
        x,
        np.asfortranarray(x),
        x[::-1, :, ::2, ::-1],
        x[..., ::3],
        x.transpose(2, 0, 3, 1),
        np.broadcast_to(x[:, :, :1], (5, 3, 18, 67)),
    ):
        for count in range(5):
            for axes in itertools.combinations(range(4), count):
                check(op, view, axes)


@over(SUMS + EACH_KIND_OF_TOTAL, SUMS)
@pytest.mark.parametrize(
    "shape", [(2_000_003,), (3, 700_001), (700_001, 3), (1021, 2053), (9, 300, 701)]
)
def test_threads_share_any_shape(op, dtype, shape):
    x = terms_for(op, dtype, shape)
    with k.threads(3):
        for axis in (None, *range(len(shape))):
            check(op, x, axis)


@in_plain_layouts(lambda name, dtype: is_float(storage(dtype)))
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf, 0])
def test_a_special_value_counts_wherever_it_lies(op, dtype, special):
    for length in (1, 5, 37, 300, 2100):
        places = np.unique(np.linspace(0, length - 1, 40).astype(int))
        x = terms_for(op, dtype, (places.size + 1, length))
        x[np.arange(places.size), places] = x[::3, -1] = special
        check(op, x, 1)
        check(op, x.T.copy(), 0)


@in_plain_layouts(lambda name, dtype: name.startswith("arg"))
def test_the_first_of_equal_values_wins(op, dtype):
    rng = np.random.default_rng(0)
    for shape in [(40, 3), (40, 200), (19, 1031), (9, 5000), (2, 70_001), (5000, 7), (300, 300)]:
        for share in (0, 0.002, 0.5, 0.998):
            x = (rng.random(shape) < share).astype(dtype)
            for axis in (None, 0, 1):
                check(op, x, axis)
    extremes = [-np.inf, np.inf] if is_float(dtype) else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    for extreme, axis in itertools.product(extremes, (0, 1)):
        assert not function_of(op)(np.full((70, 70), extreme, dtype), axis).any()


def test_the_first_tie_and_the_first_nan_win_across_threads_and_in_reverse():
    x = np.zeros((700_001, 3), np.float32)
    x[[5, 400_000, -1], 0], x[[400_000, -1], 1], x[[9, 300_000, -2], 2] = 1, 1, [7, np.nan, np.nan]
    with k.threads(3):
        assert k.argmax(x, 0).tolist() == [5, 400_000, 300_000]
        assert k.argmax(x[::-1], 0).tolist() == [0, 0, 1]
        assert k.argmax(x) == 900_002


@in_plain_layouts(lambda name, dtype: not is_float(storage(dtype)))
def test_extreme_integers_do_not_overflow_a_subtotal(op, dtype):
    for extreme in (np.iinfo(dtype).min, np.iinfo(dtype).max):
        x = np.full((300, 5000), extreme, dtype)
        for axis in (None, 0, 1):
            check(op, x, axis)
            check(op, x[:, :127], axis)


def test_a_large_mean_does_not_drown_the_variance():
    x = (1e6 + np.random.default_rng(0).normal(size=(3000, 300))).astype(np.float32)
    for axis in (None, 0, 1):
        check(k.OPS["var"], x, axis, ddof=1)
        assert not k.var(np.full_like(x, 0.1), axis).any()


def test_a_product_survives_factors_that_overflow_in_another_order():
    x = np.tile(np.float32([2.0**100, 2.0**-100]), (40, 500))
    assert k.prod(x) == 1
    assert (k.prod(x, 1) == 1).all()
    assert k.prod(x, 0)[:2].tolist() == [np.inf, 0]


@pytest.mark.parametrize(("dtype", "small"), [("float32", 1.1e-22), ("float64", 1.1e-160)])
def test_a_product_loses_no_digits_where_its_own_order_dips_into_the_subnormals(dtype, small):
    rng = np.random.default_rng(0)
    for length in (6, 32, 200):
        x = np.ones((1000, length), dtype)
        x[:, :2], x[:, 2:6] = small, small**-0.5
        x = rng.permuted(x, axis=1)
        for found in (k.prod(x, 1), k.prod(x.T.copy(), 0), [k.prod(row) for row in x]):
            np.testing.assert_allclose(found, 1, 8 * np.finfo(dtype).eps)


def test_a_million_float32_factors_near_one_lose_nothing():
    scattered = (1 + np.random.default_rng(0).normal(size=10**6) * 1e-4).astype(np.float32)
    for x in (scattered, np.full(10**6, 1.00001, np.float32)):
        for grid, axis in ((x, 0), (x.reshape(8, -1), 1), (x.reshape(-1, 40), 0)):
            np.testing.assert_allclose(k.prod(grid, axis), grid.prod(axis, float), 2**-23)


def product_of_powers_of_two(factors):
    sign = np.where(np.isfinite(factors) & (factors != 0), np.sign(factors), factors).prod()
    return np.ldexp(sign, int((np.frexp(factors)[1] - 1).sum()))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [5, 37, 700, 2500])
def test_zero_infinity_and_nan_decide_a_product_whatever_the_other_factors_do(dtype, length):
    rng, info = np.random.default_rng(length), np.finfo(dtype)
    strange = [0, -0.0, np.inf, -np.inf, np.nan, 1 / info.tiny, info.smallest_subnormal]
    for spread in (0, 2, info.maxexp // 8, info.maxexp - 4):
        exponents = rng.integers(-spread, spread + 1, (67, length // 2))
        exponents = rng.permuted(np.hstack([exponents, -exponents, exponents[:, :1] * 0]), axis=1)
        x = np.ldexp(rng.choice([-1.0, 1.0], exponents.shape), exponents).astype(dtype)
        for row in x:
            places = rng.choice(len(row), rng.integers(4))
            row[places] = rng.choice(strange, len(places))
        with np.errstate(all="ignore"):
            expected = np.array([product_of_powers_of_two(row) for row in x])
        for found in (k.prod(x, 1), k.prod(x.T.copy(), 0), [k.prod(row) for row in x]):
            np.testing.assert_array_equal(found, expected)
            assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_columns_may_outnumber_the_totals_that_are_held(dtype):
    with k.threads(1):
        check(k.OPS["max"], terms_for(k.OPS["max"], dtype, (19, 40_009)), 0)


def test_empty_input_follows_numpy():
    assert k.prod(np.empty((0, 3), np.float32), 0).tolist() == [1, 1, 1]
    assert k.max(np.empty((0, 3), np.float32), 1).shape == (0,)
    assert np.isnan(k.var(np.empty(0, np.float32)))


def test_float32_does_not_stall_along_any_axis():
    assert k.sum(np.ones(2**25, np.float32)) == 2**25
    assert k.sum(np.ones((2**25, 2), np.float32), axis=0).tolist() == [2**25] * 2


def test_results_are_shaped_as_numpy_shapes_them():
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    assert type(k.sum(x)) is np.float32
    assert k.sum(x, -1).shape == (2, 3)
    assert k.sum(x, axis=(0, 2), keepdims=True).shape == (1, 3, 1)
    assert k.sum(x, axis=np.int64(1)).tolist() == x.sum(1).tolist()
    assert k.sum([1, 2, 3]) == 6
    assert k.sum(np.empty((0, 3)), axis=0).tolist() == [0, 0, 0]
    assert k.sum(np.empty((0, 3)), axis=1).shape == (0,)
    assert k.sum(np.empty((0, 3, 0))) == 0
    assert np.isnan(k.sum(np.array([1, np.nan, np.inf])))


def test_out_may_be_strided_wider_or_part_of_the_input():
    x = np.arange(6000, dtype=np.float32).reshape(60, 100)
    expected = x.sum(0)
    out = np.zeros(200)[::-2]
    assert k.sum(x, axis=0, out=out) is out
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(k.sum(x, axis=0, out=x[-1]), expected)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"axis": 2}, np.exceptions.AxisError),
        ({"axis": 2**70}, OverflowError),
        ({"axis": (0, -2)}, ValueError),
        ({"axis": 0.5}, TypeError),
        ({"axis": 0, "out": np.zeros(2)}, ValueError),
        ({"axis": 0, "out": np.zeros(3, np.int32)}, TypeError),
    ],
)
def test_bad_arguments_are_refused(options, error):
    with pytest.raises(error):
        k.sum(np.ones((2, 3)), **options)

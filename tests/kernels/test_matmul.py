"""test_targets.py repeats this for other CPUs."""

import itertools

import numpy as np
import pytest
from kernel_checks import LAYOUTS, assert_matches_oracle, over_dtypes, values

from qrun import kernels as k

MATMUL = k.OPS["matmul"]
every_dtype = over_dtypes(MATMUL.dtypes, MATMUL.dtypes, ["int8", "float32"])
ORDERS = list(itertools.product("CF", repeat=3))


def operands(dtype, *shapes):
    rng = np.random.default_rng(0)
    return [values(shape, dtype, rng) for shape in shapes]


def check(a, b, arrange=lambda out: out, alpha=1.0, beta=0.0):
    """Without beta, the output starts as values that must not show."""
    shape = MATMUL.result_shape([a.shape, b.shape], {})
    dtype, start = (
        MATMUL.result_dtype([a.dtype, b.dtype]),
        MATMUL.output_start([a, b], {"beta": beta}),
    )
    unwanted = np.full(shape, 77 if dtype == np.int32 else np.nan)
    out = arrange((start if beta else unwanted).astype(dtype))
    assert k.matmul(a, b, out, alpha=alpha, beta=beta) is out
    assert_matches_oracle(MATMUL, out, [a, b], alpha=alpha, beta=beta)


def check_in_orders(a, b, orders, **scales):
    a, b = np.asarray(a, order=orders[0]), np.asarray(b, order=orders[1])
    check(a, b, lambda out: np.asarray(out, order=orders[2]), **scales)


def test_the_definition_has_its_known_values():
    a, b = np.float32([[1, 2], [3, 4]]), np.float32([[5, 6], [7, 8]])
    assert k.matmul(a, b).tolist() == [[19, 22], [43, 50]]
    assert k.matmul(a, b, np.ones_like(a), alpha=2, beta=-3).tolist() == [[35, 41], [83, 97]]
    assert type(k.matmul(a[0], b[0])) is np.float32


@every_dtype
def test_every_edge_of_a_tile_in_every_order(dtype):
    a, b = operands(dtype, (70, 131), (131, 70))
    lengths = [*range(1, 10), 13, 16, 17, 31, 33, 49, 70]
    depths, orders = itertools.cycle([0, 1, 2, 3, 5, 16, 37, 64, 131]), itertools.cycle(ORDERS)
    for m, n, beta in itertools.product(lengths, lengths, (0, -3, 1)):
        depth = next(depths)
        check_in_orders(a[:m, :depth], b[:depth, :n], next(orders), alpha=2, beta=beta)


@every_dtype
@pytest.mark.parametrize(
    ("m", "depth", "n"),
    [
        (101, 2101, 403),
        (1100, 530, 70),
        (7, 300, 2100),
        (2100, 300, 3),
        (2, 9001, 3),
        (500, 7, 500),
    ],
)
def test_products_larger_than_a_block_on_any_number_of_threads(dtype, m, depth, n):
    a, b = operands(dtype, (m, depth), (depth, n))
    for orders, threads in zip(ORDERS, [1, 3, 3, 1, 3, 1, 1, 3], strict=True):
        with k.threads(threads):
            check_in_orders(a, b, orders, alpha=-1, beta=2 * (orders[0] == orders[2]))


@every_dtype
def test_any_operand_may_have_any_strides(dtype):
    for m, depth, n in [(19, 70, 37), (37, 150, 2), (1, 70, 37)]:
        a, b = operands(dtype, (m, depth), (depth, n))
        for arrange in LAYOUTS.values():
            check(arrange(a), b)
            check(a, arrange(b))
            check(a, b, arrange, beta=2)
        check(np.broadcast_to(a[:1], a.shape), np.broadcast_to(b[:, :1], b.shape))


@every_dtype
@pytest.mark.parametrize(
    "shapes",
    [
        [(70,), (70,)],
        [(70,), (70, 33)],
        [(33, 70), (70,)],
        [(5, 9, 70), (70,)],
        [(70,), (5, 70, 9)],
        [(5, 9, 20), (20, 11)],
        [(9, 20), (5, 20, 11)],
        [(4, 1, 9, 20), (3, 20, 11)],
        [(4, 3, 1, 20), (4, 1, 20, 11)],
        [(64, 40, 50), (64, 50, 60)],
        [(0, 9, 20), (20, 11)],
        [(9, 20), (20, 0)],
    ],
    ids=str,
)
def test_vectors_and_batches_are_shaped_as_in_numpy(dtype, shapes):
    a, b = operands(dtype, *shapes)
    with k.threads(3):
        result = k.matmul(a, b)
        check_in_orders(a, b, "FCF", beta=1)
    assert result.shape == np.matmul(*map(np.ones, shapes)).shape
    assert result.dtype == (np.int32 if dtype == np.int8 else dtype)
    assert_matches_oracle(MATMUL, result, [a, b])


@pytest.mark.parametrize("n", [1, 40])
def test_extreme_int8_values_do_not_saturate(n):
    for x, y in itertools.product([-128, 127], repeat=2):
        product = k.matmul(np.full((20, 5001), x, np.int8), np.full((5001, n), y, np.int8))
        assert (product == 5001 * x * y).all()


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_a_special_value_reaches_only_its_own_row_and_column(special):
    for m, depth, n in [(13, 35, 21), (13, 99, 2)]:
        a, b = operands("float32", (m, depth), (depth, n))
        a[3, 0] = b[-1, -1] = special
        for orders in ORDERS:
            check_in_orders(a, b, orders)


def test_a_long_float32_dot_product_does_not_stall():
    ones = np.ones(2**25, np.float32)
    assert k.matmul(ones, ones) == 2**25


def test_inputs_are_promoted_and_out_may_be_wider():
    a, b = operands("float32", (9, 20), (20, 11))
    for order in "CF":
        check_in_orders(a, b.astype(np.int8), order * 3)
    np.testing.assert_array_equal(k.matmul(a, b, np.empty((9, 11))), k.matmul(a, b))


def test_out_may_be_an_input():
    a, b = operands("float32", (70, 70), (70, 70))
    expected = k.matmul(a, b, a.copy(), beta=1)
    np.testing.assert_array_equal(k.matmul(a, b, a, beta=1), expected)
    expected = k.matmul(b, b)
    np.testing.assert_array_equal(k.matmul(b, b, b), expected)


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((ones(2, 3), ones(2, 3)), {}, ValueError, "do not fit"),
        ((ones(2, 3, 3), ones(4, 3, 3)), {}, ValueError, "do not fit"),
        ((ones(3), ones()), {}, ValueError, "do not fit"),
        ((ones(2, 3), ones(3), ones(3)), {}, ValueError, "do not fit"),
        ((ones(2, 3), ones(3), np.broadcast_to(ones(), 2)), {}, ValueError, "read-only"),
        ((ones(2, 3), ones(3), ones(2, dtype="int32")), {}, TypeError, "cannot store"),
        ([ones(3, dtype="int32")] * 2, {}, TypeError, "not int32, int32"),
        ([ones(3)] * 2, {"beta": 1}, ValueError, "needs an out"),
        ([ones(3)] * 2, {"alpha": "2"}, TypeError, "must be a number"),
        ([ones(3, dtype="int8")] * 2, {"alpha": 0.5}, ValueError, "must fit int32"),
    ],
)
def test_bad_arguments_are_refused(arguments, options, error, message):
    with pytest.raises(error, match=message):
        k.matmul(*arguments, **options)

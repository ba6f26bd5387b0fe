"""softmax, layer_norm, gather and permute. test_targets.py repeats this for other CPUs."""

import itertools

import numpy as np
import pytest
from kernel_checks import (
    LAYOUTS,
    assert_matches_oracle,
    function_of,
    inputs_for,
    over_dtypes,
    values,
)

from qrun import kernels as k
from qrun.kernels.core.dtypes import FLOAT32, FLOATS, NUMBERS

by_name = pytest.mark.parametrize(
    "op", [k.OPS["softmax"], k.OPS["layer_norm"]], ids=lambda op: op.name
)
every_float = over_dtypes(FLOATS, FLOATS, ["float32"])
every_size = over_dtypes(NUMBERS, ["int8", "bfloat16", "float32", "int64"], ["int8", "float32"])


def check(op, x, axis, out=None, **params):
    """The other inputs, if the op has any, span the last axis."""
    inputs = [x, *inputs_for(op, x.dtype, x.shape[-1:])[1:]]
    before = [each.copy() for each in inputs]
    result = function_of(op)(*inputs, axis=axis, out=out, **params)
    assert result.dtype == x.dtype
    assert_matches_oracle(op, result, before, axis=axis, **params)


def sample(shape, dtype=FLOAT32):
    return values(shape, dtype, np.random.default_rng(1))


def test_definitions_have_their_known_values():
    assert k.softmax(np.log([1, 3, 4])) == pytest.approx([1 / 8, 3 / 8, 1 / 2])
    assert k.layer_norm(np.float32([1, 7]), eps=16).tolist() == pytest.approx([-0.6, 0.6])
    assert k.layer_norm(np.float32([1, 7]), 5.0, 1.0, eps=16).tolist() == pytest.approx([-2, 4])


@by_name
@every_float
def test_every_length_along_either_axis(op, dtype):
    x = sample((2100, 2100), dtype)
    for length, axis in itertools.product([*range(1, 70), 127, 129, 257, 513, 2100], (0, 1)):
        check(op, x[:19, :length], axis)
        check(op, x[:length, :19], axis)


@by_name
def test_every_layout_and_in_place(op):
    for arrange, axis in itertools.product(LAYOUTS.values(), (0, 1)):
        x = sample((37, 133))
        check(op, arrange(x), axis)
        check(op, x, axis, arrange(np.zeros_like(x)))
        check(op, x, axis, x)
        check(op, x[1:], axis, x[:-1])


@by_name
@pytest.mark.parametrize("shape", [(300_007,), (3, 100_003), (100_003, 3), (9, 130, 301)])
def test_threads_share_any_shape(op, shape):
    with k.threads(3):
        for axis in range(len(shape)):
            check(op, sample(shape), axis)


@by_name
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_a_special_value_affects_only_its_own_line(op, special):
    for length in (3, 37, 700):
        x = sample((20, length))
        x[1, 0] = x[5, length // 2] = x[9] = x[18, -1] = special
        check(op, x, 1)
        check(op, x.T.copy(), 0)


@by_name
def test_large_offsets_and_spreads_lose_nothing(op):
    for axis in (0, 1):
        check(op, sample((70, 700)) + np.float32(1e6), axis)
        check(op, sample((70, 700)) * np.float32(30), axis)
        check(op, np.full((70, 700), 0.1, np.float32), axis)


@by_name
def test_empty_input_gives_an_empty_result(op):
    for shape in [(0, 5), (5, 0)]:
        assert function_of(op)(np.empty(shape, np.float32)).shape == shape


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: k.softmax(x, 2), np.exceptions.AxisError),
        (lambda x: k.softmax(x, None), ValueError),
        (lambda x: k.softmax(x, out=x[0]), ValueError),
        (lambda x: k.softmax(x.astype(complex)), TypeError),
        (lambda x: k.layer_norm(x, x[:, 0], x[0]), ValueError),
        (lambda x: k.layer_norm(x[0], x, x), ValueError),
        (lambda x: k.layer_norm(x, eps=0.0), ValueError),
        (lambda x: k.gather(x, [0], 2), np.exceptions.AxisError),
        (lambda x: k.gather(x, [0.0]), TypeError),
        (lambda x: k.gather(x, [True]), TypeError),
        (lambda x: k.gather(x, [0], out=x), ValueError),
        (lambda x: k.gather(x, [0], out=np.empty((1, 3))), TypeError),
        (lambda x: k.gather(x[:0], [0]), IndexError),
        (lambda x: k.permute(x, (0, 0)), ValueError),
        (lambda x: k.permute(x, (0,)), ValueError),
        (lambda x: k.permute(x, out=np.empty((5, 3, 2), x.dtype)), ValueError),
    ],
)
def test_bad_arguments_are_refused(call, error):
    with pytest.raises(error):
        call(sample((2, 3)))


def check_gather(x, shape, axis, index_type=np.int64):
    length = x.shape[axis]
    lowest = -length if np.dtype(index_type).kind == "i" else 0
    indices = np.random.default_rng(0).integers(lowest, length, shape, index_type)
    np.testing.assert_array_equal(k.gather(x, indices, axis), x.take(indices, axis), strict=True)


@every_size
def test_gather_copies_rows_of_every_length(dtype):
    x = sample((50, 1100), dtype)
    for length, axis in itertools.product(
        [*range(1, 70), 127, 128, 129, 255, 256, 257, 1100], (0, 1)
    ):
        check_gather(x[:, :length], 37, axis)


@every_size
def test_gather_takes_indices_of_any_shape_along_any_axis(dtype):
    x = sample((5, 18, 67), dtype)
    views = x, np.asfortranarray(x), x[::-1, ::2, ::-3]
    for view, shape, axis in itertools.product(views, [(), 0, 1, (3, 7), 4100], (0, 1, -1)):
        with k.threads(3):
            check_gather(view, shape, axis)


@pytest.mark.parametrize("index_type", ["int32", "uint8"])
def test_gather_takes_other_integers(index_type):
    for axis in (0, 1):
        check_gather(sample((200, 250)), 99, axis, index_type)


@pytest.mark.parametrize("bad", [50, -51, 2**32, 2**62, -(2**63)])
def test_gather_names_a_bad_index_wherever_it_lies(bad):
    for place, axis in itertools.product([0, 2500, -1], (0, 1)):
        indices = np.zeros(5001, np.int64)
        indices[place] = bad
        with k.threads(3), pytest.raises(IndexError, match=f"index {bad} is outside axis {axis}"):
            k.gather(sample((50, 50)), indices, axis)


def test_gather_may_write_over_its_inputs_or_with_strides():
    x, order = np.arange(3000).reshape(100, 30), np.arange(100)[::-1]
    expected = x[order]
    for arrange in LAYOUTS.values():
        np.testing.assert_array_equal(k.gather(x, order, out=arrange(0 * x)), expected)
    np.testing.assert_array_equal(k.gather(x, order, out=x), expected)
    assert k.gather(order, order, out=order).tolist() == list(range(100))


@every_size
@pytest.mark.parametrize("shape", [(2, 3, 17, 35), (3, 33, 5, 7), (2, 70, 1, 1100)])
def test_permute_gives_every_order_as_a_new_c_array(dtype, shape):
    x = sample(shape, dtype)
    for order in (None, *itertools.permutations(range(4))):
        with k.threads(3):
            result = k.permute(x, order)
        assert result.flags.c_contiguous
        assert not np.shares_memory(result, x)
        np.testing.assert_array_equal(result, x.transpose(order), strict=True)


@every_size
def test_permute_transposes_planes_of_every_thickness(dtype):
    for thickness in range(1, 35):
        for x in (sample((thickness, 131), dtype), sample((131, thickness), dtype)):
            np.testing.assert_array_equal(k.permute(x), x.T)


def test_permute_may_transpose_in_place():
    x = sample((70, 70))
    expected = x.T.copy()
    np.testing.assert_array_equal(k.permute(x, out=x), expected)

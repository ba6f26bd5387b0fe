"""test_targets.py repeats this for other CPUs."""

import itertools

import numpy as np
import pytest
from kernel_checks import assert_matches_oracle, values

from qrun import kernels as k

SUM = k.OPS["sum"]
every_dtype = pytest.mark.parametrize("dtype", SUM.dtypes)


def check(x, axis):
    result = k.sum(x, axis=axis)
    assert result.dtype == np.sum(x[:0]).dtype
    assert_matches_oracle(SUM, result, [x], axis=axis)


@every_dtype
def test_every_length_along_either_axis(dtype):
    x = values((1100, 1100), dtype, np.random.default_rng(0))
    for length in [*range(70), 127, 128, 129, 255, 257, 1100]:
        for axis in (0, 1):
            check(x[:19, :length], axis)
            check(x[:length, :19], axis)


@every_dtype
def test_every_set_of_axes_in_every_layout(dtype):
    x = values((5, 1, 18, 67), dtype, np.random.default_rng(0))
    for view in (
        x,
        np.asfortranarray(x),
        x[::-1, :, ::2, ::-1],
        x[..., ::3],
        x.transpose(2, 0, 3, 1),
    ):
        for count in range(5):
            for axes in itertools.combinations(range(4), count):
                check(view, axes)


@every_dtype
@pytest.mark.parametrize(
    "shape", [(2_000_003,), (3, 700_001), (700_001, 3), (1021, 2053), (9, 300, 701)]
)
def test_threads_share_any_shape(dtype, shape):
    x = values(shape, dtype, np.random.default_rng(0), (0, 0.01) if dtype == "float16" else None)
    with k.threads(3):
        for axis in (None, *range(len(shape))):
            check(x, axis)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32"])
def test_extreme_integers_do_not_overflow_a_subtotal(dtype):
    for extreme in (np.iinfo(dtype).min, np.iinfo(dtype).max):
        x = np.full((300, 5000), extreme, dtype)
        for axis in (None, 0, 1):
            check(x, axis)
            check(x[:, :127], axis)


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

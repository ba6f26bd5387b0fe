"""Error bounds over the whole range of each type. test_targets.py repeats this for other CPUs."""

import numpy as np
import pytest
from kernel_checks import ELEMENTWISE, assert_matches_oracle, function_of

from qrun import kernels as k

UNARY = [op for op in ELEMENTWISE if op.inputs == 1 and "float32" in op.dtypes]
by_name = pytest.mark.parametrize("op", UNARY, ids=lambda op: op.name)


@by_name
def test_float32_is_within_its_bound_over_the_whole_range(op):
    everywhere = np.arange(0, 2**32, 8191, dtype=np.uint64).astype(np.uint32).view(np.float32)
    rng = np.random.default_rng(0)
    dense = np.concatenate([rng.uniform(-reach, reach, 100_000) for reach in (1, 7, 110)])
    for x in (everywhere, dense.astype(np.float32)):
        assert_matches_oracle(op, function_of(op)(x), [x])
    assert op.ulps <= 4


@by_name
def test_float64_is_within_its_bound(op):
    rng = np.random.default_rng(0)
    any_size = rng.integers(0, 2**64, 50_000, np.uint64).view(np.float64)
    x = np.concatenate([any_size, *(rng.uniform(-reach, reach, 50_000) for reach in (1, 7, 700))])
    assert_matches_oracle(op, function_of(op)(x), [x])


@pytest.mark.parametrize(("dtype", "reach"), [(np.float32, 105), (np.float64, 746)])
def test_pow_is_within_its_bound_up_to_overflow_and_underflow(dtype, reach):
    rng = np.random.default_rng(0)
    x = np.exp(
        np.concatenate([rng.uniform(-r, r, 100_000) for r in (0.01, 0.7, reach * 0.8)])
    ).astype(dtype)
    x = x[x != 1]
    y = (rng.uniform(-reach, reach, x.size) / np.log(x.astype(np.float64))).astype(dtype)
    assert_matches_oracle(k.OPS["pow"], k.pow(x, y), [x, y])
    assert_matches_oracle(k.OPS["pow"], k.pow(-x, np.round(y)), [-x, np.round(y)])


def test_requantizing_rounds_ties_away_from_zero_and_saturates():
    codes = np.array([1, 3, 5, -1, -3, -5, 254, 255, 256, -256, -257, -(2**31)], np.int32)
    halved = k.qadd(codes, np.zeros_like(codes), scale_in=1, scale_out=2)
    assert halved.tolist() == [1, 2, 3, -1, -2, -3, 127, 127, 127, -128, -128, -128]
    assert k.qrelu(np.int32([1]), scale_in=0.49999997).tolist() == [0]
    assert k.qabs(np.int32([-2, 6]), scale_in=62.5, scale_out=2.5).tolist() == [50, 127]


def test_definitions_have_their_known_values():
    x = np.array([-4.0, -1.0, 2.0])
    assert k.fast_tanh(x) == pytest.approx([-172 / 171, -28 / 36, 62 / 63])
    assert k.h_swish(x) == pytest.approx([0, -1 / 3, 5 / 3])
    assert k.gelu(x) == pytest.approx([-1.266850e-4, -0.15865525, 1.95449974], rel=1e-6)
    assert k.silu(x) == pytest.approx([-0.07194484, -0.26894142, 1.76159416])
    assert k.leaky_relu(x, slope=0.25).tolist() == [-1, -0.25, 2]
    assert k.abs(np.int8([-128])).tolist() == [-128]
    assert k.fuse_add_relu(np.int8([100]), np.int8([100])).tolist() == [0]

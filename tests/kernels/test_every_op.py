"""Every element-wise record, in every dtype. test_targets.py repeats this for other CPUs."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from kernel_checks import (
    ELEMENTWISE,
    LAYOUTS,
    assert_matches_oracle,
    every_op_and_dtype,
    function_of,
    inputs_for,
)

from qrun import kernels as k
from qrun.kernels.core.dtypes import is_float, storage


def special_values(dtype):
    if not is_float(dtype):
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.min + 1, 0, 1, 2, limits.max - 1, limits.max], dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2, 3, 2.5, 89, 104, 710, 746]
    sizes = [*map(float, sizes), float(info.max), np.inf]
    return np.array([*sizes, *(-size for size in sizes), np.nan]).astype(dtype)


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    assert actual.tobytes() == expected.tobytes()


@every_op_and_dtype
def test_every_length_matches_the_oracle_and_writes_nothing_else(op, dtype):
    inputs = inputs_for(op, dtype, 1400)
    whole = function_of(op)(*inputs)
    assert whole.dtype == op.result_dtype([dtype] * op.inputs)
    assert_matches_oracle(op, whole, inputs)
    for length in [*range(70), 127, 128, 129, 255, 256, 257, 321, 1023, 1100, 1337]:
        start = length % 61
        padded = np.full(1400, 77, whole.dtype)
        expected = padded.copy()
        part = slice(start, start + length)
        expected[part] = whole[part]
        function_of(op)(*(x[part] for x in inputs), out=padded[part])
        assert_same(padded, expected)


@every_op_and_dtype
def test_every_layout_gives_the_same_bits(op, dtype):
    inputs = inputs_for(op, dtype, (37, 133))
    expected = function_of(op)(*inputs)
    for arrange in LAYOUTS.values():
        out = arrange(np.zeros_like(expected))
        assert_same(function_of(op)(*map(arrange, inputs), out=out), expected)
    assert_same(function_of(op)(*inputs, out=np.zeros_like(expected, order="F")), expected)
    if expected.dtype == dtype:
        assert_same(function_of(op)(*inputs, out=inputs[0]), expected)


@pytest.mark.parametrize("name", ["sub", "fuse_add_tanh"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_operands_may_differ_in_layout(name, dtype):
    op = k.OPS[name]
    x, y = inputs_for(op, np.dtype(dtype), (37, 133))
    expected = function_of(op)(x, y)
    for arrange in LAYOUTS.values():
        assert_same(function_of(op)(x, arrange(y)), expected)
        assert_same(function_of(op)(x, y, out=arrange(np.zeros_like(x))), expected)


@every_op_and_dtype
def test_special_values_follow_the_reference(op, dtype):
    specials = special_values(dtype)
    if op.inputs > 1 and op.name.startswith("fuse") and is_float(dtype):
        # Their first step is rounded, so it may overflow where the float64 oracle does not.
        specials = specials[
            np.abs(specials.astype(np.float64)) != float(ml_dtypes.finfo(dtype).max)
        ]
    inputs = list(np.array(list(itertools.product(specials, repeat=op.inputs)), dtype).T.copy())
    assert_matches_oracle(op, function_of(op)(*inputs), inputs)


@pytest.mark.parametrize("op", [op for op in ELEMENTWISE if op.inputs > 1], ids=lambda op: op.name)
def test_any_input_may_be_a_number_or_broadcast(op):
    for dtype in map(storage, (op.dtypes[0], op.dtypes[-2])):
        full = inputs_for(op, dtype, (5, 40, 70))
        for position, x in enumerate(full):
            for small in (x[0, 0, 0].item(), x[:1, :1, :1], x[:1, :, :1], x[0, 0], x[:, :1]):
                inputs = [*full[:position], small, *full[position + 1 :]]
                assert_matches_oracle(op, function_of(op)(*inputs), inputs)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_floats_convert_exactly_in_both_directions(dtype):
    every = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        np.testing.assert_array_equal(k.copy(every, out=np.empty(2**16, np.float32)), wide)
        ties = (wide[:-1].astype(np.float64) / 2 + wide[1:] / np.float64(2)).astype(np.float32)
        near = np.concatenate(
            [ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [65520, 1e30]],
            dtype=np.float32,
        )
        actual = k.copy(near, out=np.empty(near.size, dtype))
        np.testing.assert_array_equal(
            actual.astype(np.float32), near.astype(dtype).astype(np.float32)
        )


def test_float64_is_rounded_to_float16_once():
    just_past_a_tie = np.full(40, 1 + 2.0**-11 + 2.0**-40)
    assert (k.copy(just_past_a_tie, out=np.empty(40, np.float16)) == 1 + 2.0**-10).all()

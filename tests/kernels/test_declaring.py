"""Adding an op with the decorators."""

import inspect

import numpy as np
import pytest
from kernel_checks import LAYOUTS

from qrun import kernels as k
from qrun.kernels.core.dtypes import FLOATS, real_type
from qrun.kernels.loops.reduce.kernel import folds
from qrun.kernels.ops import catalogue
from qrun.kernels.ops.declare import elementwise, reduction
from qrun.kernels.quant.blocks import formats, reference
from qrun.kernels.quant.blocks.format import BlockFormat, Magnitude
from qrun.kernels.vector.values import where


@pytest.fixture(autouse=True)
def catalogue_is_restored():
    tables = [(table, dict(table)) for table in (catalogue.OPS, catalogue.FUNCTIONS)]
    yield
    for table, before in tables:
        table.clear()
        table.update(before)


def whole_numbers(shape, seed, dtype=np.float32):
    return np.random.default_rng(seed).integers(-9, 9, shape).astype(dtype)


def test_one_declaration_gives_a_function_and_a_record():
    @elementwise(FLOATS, lambda x, by: x * by, flops=1, domain=[(1, 2)])
    def stretch(x, *, by=2.0):
        """x times by"""
        return x * by

    x, record = np.float32([1, 2]), k.OPS["stretch"]
    assert stretch(x, by=3).tolist() == record.oracle([x], {"by": 3}).values.tolist() == [3, 6]
    assert (record.summary, record.inputs, record.params) == ("x times by", 1, {"by": 2.0})
    assert record.domain(by=2.0) == [(1, 2)]
    assert str(inspect.signature(stretch)) == "(x, /, out=None, *, by=2.0)"


def test_ops_of_one_name_and_other_formulas_have_other_kernels():
    x = np.float32([1, 2])
    assert (k.neg(x).tolist(), k.sum(x)) == ([-1, -2], 3)

    def check(factor):
        @elementwise(FLOATS, np.negative, flops=0)
        def neg(x):
            return x * factor

        @reduction(folds.Sum, real_type, np.sum, flops=1)
        def sum(total, count):
            return total * factor

        assert (neg(x).tolist(), sum(x)) == ([factor, 2 * factor], 3 * factor)

    check(2)
    check(3)


def test_equality_in_a_formula_follows_numpy():
    @elementwise(FLOATS, lambda x, y: (x == y) + 2 * (x != y), flops=3)
    def compare(x, y):
        return where(x == y, 1, x * 0) + where(x != y, 2, y * 0)

    assert compare(np.float32([1, 1, 0]), np.float32([1, 2, -0.0])).tolist() == [1, 2, 1]

    @elementwise(FLOATS, lambda x: np.nan_to_num(x, nan=7), flops=1)
    def without_nan(x):
        return where(x != x, 7, x)

    assert without_nan(np.float32([1, np.nan])).tolist() == [1, 7]


def test_a_parameter_may_have_the_name_of_another_ops_option():
    @elementwise(FLOATS, lambda x, order, axis: x * order + axis, flops=2)
    def line(x, *, order=1.0, axis=0.0):
        return x * order + axis

    assert [line(np.float32([2]), order=3, axis=1).item() for _ in range(2)] == [7, 7]


def test_a_reduction_takes_any_number_of_parameters():
    @reduction(folds.Sum, real_type, lambda x, axis=None, a=1, b=0: a * x.sum(axis) + b, flops=1)
    def affine_sum(total, count, *, a=1.0, b=0.0):
        return total * a + b

    x = whole_numbers((5, 40), 0)
    for axis in (None, 0, 1):
        np.testing.assert_array_equal(affine_sum(x, axis, b=7, a=2), 2 * x.sum(axis) + 7)


def weighted_sum(count):
    """The op x0 * w0 + x1 * w1 + ..., and its plain function, which NumPy can run as it is."""
    inputs, weights = ([f"{letter}{i}" for i in range(count)] for letter in "xw")
    defaults = ", ".join(f"{weight}={i + 1}" for i, weight in enumerate(weights))
    terms = " + ".join(f"{x} * {weight}" for x, weight in zip(inputs, weights, strict=True))
    formula = eval(f"lambda {', '.join(inputs)}, *, {defaults}: {terms}")
    formula.__name__ = f"weighted_sum_of_{count}"
    return elementwise(FLOATS, formula, flops=2 * count)(formula), formula


@pytest.mark.parametrize("count", [4, 7, 70])
def test_a_formula_takes_any_number_of_inputs_and_parameters(count):
    function, plain = weighted_sum(count)
    weights = {"w0": -3, f"w{count - 1}": 0.5}
    inputs = [whole_numbers((37, 133), seed) for seed in range(count)]
    for _ in range(2):  # Python binds the first call, and compiled code the second
        np.testing.assert_array_equal(function(*inputs, **weights), plain(*inputs, **weights))
    transposed, out = [np.asfortranarray(x) for x in inputs], np.empty_like(inputs[0])
    np.testing.assert_array_equal(function(*transposed, out=out), plain(*inputs))
    with pytest.raises(ValueError, match="do not fit together"):
        function(*inputs[:-1], inputs[-1][:5])


def test_many_inputs_may_differ_in_layout_and_type_overlap_the_output_and_use_threads():
    function, plain = weighted_sum(len(LAYOUTS) + 4)
    shape = 301, 257
    inputs = [arrange(whole_numbers(shape, n)) for n, arrange in enumerate(LAYOUTS.values())]
    out = whole_numbers(shape, 99)
    inputs += [2, np.float32(3), whole_numbers(shape[1:], 0, np.int8), out[::-1]]
    expected = plain(*inputs)
    with k.threads(3):
        assert function(*inputs, out=out) is out
    np.testing.assert_array_equal(out, expected)


def test_a_block_format_that_fits_a_rule_is_one_entry(monkeypatch):
    fields = {"d": formats.HALF, "codes": "16u1"}
    format = BlockFormat("q4_test", 32, fields, Magnitude(7), "q8_0", [formats.NIBBLES], zero=8)
    monkeypatch.setitem(formats.FORMATS, format.name, format)
    x = np.resize(np.arange(-7, 8, dtype=np.float32), (3, 64)) / 4
    packed = k.quantize(x, format.name)
    np.testing.assert_array_equal(packed, reference.quantize(x, format))
    np.testing.assert_array_equal(k.dequantize(packed, format.name), x)
    rounded = k.dequantize(k.quantize(x[0], "q8_0"), "q8_0")
    np.testing.assert_allclose(k.matvec(packed, x[0], format.name), x @ rounded, rtol=1e-5)

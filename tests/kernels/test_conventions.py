"""The public functions behave as NumPy's do."""

import inspect
import pickle
import sys

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from kernel_checks import function_of

from qrun import kernels as k


@st.composite
def scrambled(draw, shape):
    """An array of this shape, with its axes in any order in memory and any steps."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, -1, 2, 5])) for _ in shape]
    base = np.empty([shape[axis] * abs(steps[axis]) for axis in order], np.int32)
    base[...] = np.random.default_rng(0).integers(-99, 99, base.shape)
    return base.transpose(np.argsort(order))[(*(slice(None, None, step) for step in steps), ...)]


@given(st.data(), mutually_broadcastable_shapes(num_shapes=3, max_dims=4, min_side=0, max_side=19))
def test_any_shapes_and_strides_agree_with_numpy(data, shapes):
    x, y, z = (data.draw(scrambled(shape)) for shape in shapes.input_shapes)
    out = data.draw(scrambled(shapes.result_shape))
    np.testing.assert_array_equal(k.fuse_mul_add3(x, y, z), x * y + z, strict=True)
    np.testing.assert_array_equal(k.fuse_mul_add3(x, y, z, out=out), x * y + z)
    np.testing.assert_array_equal(k.sum(x), x.sum())


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(1021, 1031), (3, 100_003), (100_003, 3), (40, 17), (17, 5000), (7, 130, 150)]
)
def test_large_mixed_orders_agree_with_numpy_on_several_threads(dtype, shape):
    x = np.random.default_rng(0).integers(0, 60, shape).astype(dtype)
    for y in (np.asfortranarray(x), x[..., :1], x[:1], x[::-1]):
        with k.threads(3):
            np.testing.assert_array_equal(k.add(x, y), x + y)
            np.testing.assert_array_equal(k.add(x, y, out=np.empty_like(x, order="F")), x + y)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.s_[:-1], np.s_[1:]),
        (np.s_[1:], np.s_[:-1]),
        (np.s_[::-1], np.s_[:]),
        (np.s_[:1], np.s_[:]),
    ],
)
def test_overlapping_inputs_are_read_before_they_are_written(source, target):
    x = np.arange(1000.0)
    expected = x.copy()
    np.add(expected[source], expected[target], out=expected[target])
    k.add(x[source], x[target], out=x[target])
    np.testing.assert_array_equal(x, expected)


def test_a_matrix_can_be_transposed_onto_itself():
    x = np.arange(2500.0).reshape(50, 50)
    expected = x.T.copy()
    np.testing.assert_array_equal(k.copy(x.T, out=x), expected)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (np.int8([100]), np.int32([100])),
        (np.uint8([200]), np.int8([100])),
        (np.int32([7]), np.float32([0.1])),
        (np.int8([3]), 2),
        (np.int8([3]), 0.1),
        (0.1, np.float16([3])),
        (np.float32([3]), np.float64(0.1)),
        (np.float32([3]), 10**30),
        (np.float32([3]), True),
        (np.array([1, 2], ">i4"), [3, 4]),
        (np.array([1], np.longlong), np.uint32([4])),
        (np.array(2.0), np.array(3.0)),
        (1, 2),
        (1, 2.5),
    ],
)
def test_types_promote_as_in_numpy(x, y):
    for ours, theirs in ((k.add, np.add), (k.div, np.divide)):
        assert type(ours(x, y)) is type(theirs(x, y))
        np.testing.assert_array_equal(ours(x, y), theirs(x, y), strict=True)


def test_bfloat16_keeps_its_type_beside_python_numbers_only():
    x = np.ones(3, ml_dtypes.bfloat16)
    assert k.mul(x, 2.5).dtype == x.dtype
    assert k.mul(x, np.ones(3, np.float16)).dtype == np.float32
    assert k.exp(np.int16([1])).dtype == np.exp(np.int16([1])).dtype


def test_new_results_keep_the_order_of_their_inputs():
    x = np.ones((4, 5, 6), np.float32).transpose(2, 0, 1)
    assert k.exp(x).strides == np.exp(x).strides
    assert k.add(x[0].T, 1).flags.f_contiguous
    assert k.add(np.ones((1, 5)), 1).strides == (40, 8)


def test_out_may_be_positional_wider_larger_swapped_or_a_subclass():
    x = np.float32([1, 2])
    for out in (
        np.zeros(2),
        np.zeros((3, 2), np.float16),
        np.zeros(2, ">f4"),
        np.zeros(2).view(np.recarray),
    ):
        assert k.add(x, x, out) is out
        assert (out == [2, 4]).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: k.add(x, np.ones(4)), ValueError, r"\(3,\) \(4,\)"),
        (lambda x: k.add(x, x, out=np.ones(1)), ValueError, "out of shape"),
        (lambda x: k.neg(x, out=np.broadcast_to(x, 3)), ValueError, "read-only"),
        (lambda x: k.neg(x, out=np.ones(3, int)), TypeError, "cannot store"),
        (lambda x: k.neg(x, out=[0, 0, 0]), TypeError, "out must be"),
        (lambda x: k.neg(x, out=3), TypeError, "out must be"),
        (lambda x: k.add(x), TypeError, "takes 2 input"),
        (lambda x: k.add(x, None), TypeError, "not float64, object"),
        (lambda x: k.exp(x.astype(complex)), TypeError, "not complex128"),
        (lambda x: k.exp(np.array(["a"])), TypeError, "exp"),
        (lambda x: k.exp(np.ma.array(x)), TypeError, "masked"),
        (lambda x: k.exp(x, slope=1), TypeError, "no parameter 'slope'"),
        (lambda x: k.leaky_relu(x, slope="1"), TypeError, "must be a number"),
        (lambda x: k.pow(np.int32([2]), 2), TypeError, "pow takes"),
        (lambda x: k.qabs(x), TypeError, "qabs takes"),
        (lambda x: k.qabs(np.int8([1]), scale_out=0), ValueError, "positive"),
        (lambda x: k.add(np.int8([1]), 128), OverflowError, "int8"),
        (lambda x: k.add(np.uint8([1]), -1), OverflowError, "uint8"),
        (lambda x: k.add(np.int64([1]), 2**64), OverflowError, "int64"),
        (lambda x: k.neg(np.broadcast_to(1.0, 2**56)), MemoryError, "memory"),
    ],
)
def test_bad_arguments_get_a_clear_error(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones(3))


def test_calls_leak_no_references():
    x, out = np.ones((20, 20), np.float32), np.ones((20, 20), np.float32)
    watched = (x, out, x.dtype)

    def call_every_way():
        (
            k.add(x, x),
            k.add(x, x.T, out=out),
            k.copy(out.T, out=out),
            k.sum(x),
            k.sum(x, 0, out=out[0]),
        )

    call_every_way()
    before = [sys.getrefcount(item) for item in watched]
    for _ in range(50):
        call_every_way()
    assert [sys.getrefcount(item) for item in watched] == before


def test_functions_describe_themselves_and_pickle():
    assert str(inspect.signature(k.leaky_relu)) == "(x, /, out=None, *, slope=0.01)"
    assert pickle.loads(pickle.dumps(k.gelu)) is k.gelu
    assert set(k.OPS) < set(k.__all__)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "minimum", "maximum"])
def test_python_integers_beyond_int64_suit_uint64(name):
    x, function = np.array([1, 2**63 + 5], np.uint64), getattr(k, name)
    for number in (2**63, 2**64 - 1):
        for inputs in ((x, number), (number, x)):
            expected = k.OPS[name].reference(*inputs)
            np.testing.assert_array_equal(function(*inputs), expected, strict=True)
    for number in (2**64, -1):
        with pytest.raises(OverflowError, match="out of bounds for uint64"):
            function(x, number)


@pytest.mark.parametrize(
    "dtype",
    [ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, np.clongdouble, "m8[s]", "T"],
    ids=str,
)
def test_every_op_refuses_a_dtype_that_it_cannot_load_or_store(dtype):
    odd, usual = np.zeros((32, 32), dtype), np.ones((32, 32), np.float32)
    for name, op in k.OPS.items():
        options = {"format": "q4_0"} if "format" in op.params else {}
        with pytest.raises(TypeError, match=r"takes?|expected real"):
            function_of(op)(*[odd] * op.inputs, **options)
        if op.has_plain_operands and "float32" in op.dtypes:
            with pytest.raises(TypeError, match=name):
                function_of(op)(*[usual] * op.inputs, out=odd)


@pytest.mark.parametrize("number", [2**63 - 1, 2**63, 2**64 - 1, -(2**63)])
def test_a_lone_python_integer_keeps_its_value_as_in_numpy(number):
    for ours, theirs in ((k.copy, np.positive), (k.abs, np.abs), (k.neg, np.negative)):
        with np.errstate(over="ignore"):
            np.testing.assert_array_equal(ours(number), theirs(number), strict=True)
    for beyond in (2**64, -(2**63) - 1):
        with pytest.raises(OverflowError, match="out of bounds"):
            k.copy(beyond)


@pytest.mark.parametrize("name", ["add", "neg", "exp", "pow", "sum", "softmax", "permute"])
def test_a_refusal_lists_exactly_the_dtypes_that_are_taken(name):
    op = k.OPS[name]
    with pytest.raises(TypeError) as refusal:
        function_of(op)(*[np.ones(2, complex)] * op.inputs)
    listed = str(refusal.value).removeprefix(f"{name} takes ").partition(", not ")[0].split(", ")
    floats = {"float16", "bfloat16", "float32", "float64"}
    integers = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
    assert set(listed) == (floats if name == "pow" else floats | integers)
    for dtype in set(listed) - {"bfloat16"}:
        op.result_dtype([np.dtype(dtype)] * op.inputs)

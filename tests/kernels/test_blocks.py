"""The block formats. test_targets.py repeats this for other CPUs."""

import itertools
import zlib

import numpy as np
import pytest
from ggml_library import SAMPLES, ggml_dequantize, ggml_quantize, needs_ggml

from qrun import kernels as k
from qrun.kernels.core.dtypes import is_float, storage
from qrun.kernels.quant.blocks import reference
from qrun.kernels.quant.blocks.formats import FORMATS

every_format = pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
with_a_partner = pytest.mark.parametrize(
    "format", [f for f in FORMATS.values() if f.partner], ids=lambda f: f.name
)
# zlib.crc32 of ggml's reference output for `CHECK_INPUT`.
CHECK_VALUES = {
    "q4_0": 0x2683FADE, "q4_1": 0x281B4260, "q5_0": 0x2130A54F, "q5_1": 0x1CEF5666, "q8_0": 0x815D4FCD,
    "q8_1": 0x5AF4036B, "q2_K": 0x02BE2318, "q3_K": 0x1B111644, "q4_K": 0x269A0ED6, "q5_K": 0x70213AE9,
    "q6_K": 0xAC62ED6F, "q8_K": 0xF78EBE16, "iq4_nl": 0x4386C9E1, "iq4_xs": 0x9043F2A2, "mxfp4": 0x154FBF21,
    "tq1_0": 0x391BA38D, "tq2_0": 0x1CFA7CF5,
}  # fmt: skip
CHECK_INPUT = np.float32(
    [((7919 * i * i + 104729 * i) % 65521 - 30000) / 16384 for i in range(1024)]
)


def assert_same_values(actual, expected, name=""):
    np.testing.assert_array_equal(actual, expected, name, strict=True)
    assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all(), name


@pytest.mark.parametrize("name", CHECK_VALUES)
def test_the_bytes_have_ggmls_check_value(name):
    assert zlib.crc32(k.quantize(CHECK_INPUT, name)) == CHECK_VALUES[name]
    assert zlib.crc32(reference.quantize(CHECK_INPUT, FORMATS[name])) == CHECK_VALUES[name]


@every_format
def test_kernels_give_the_references_bytes_and_values(format):
    for name, x in SAMPLES.items():
        packed = reference.quantize(x, format)
        np.testing.assert_array_equal(k.quantize(x, format.name), packed, name, strict=True)
        assert_same_values(
            k.dequantize(packed, format.name), reference.dequantize(packed, format), name
        )
    anything = np.random.default_rng(0).integers(0, 256, 999 * format.bytes, np.uint8)
    assert_same_values(k.dequantize(anything, format.name), reference.dequantize(anything, format))


@needs_ggml
@every_format
def test_quantize_gives_real_ggmls_bytes(format):
    for name, x in SAMPLES.items():
        np.testing.assert_array_equal(k.quantize(x, format.name), ggml_quantize(x, format), name)


@needs_ggml
@every_format
def test_dequantize_gives_real_ggmls_values(format):
    anything = np.random.default_rng(0).integers(0, 256, 1024 * format.bytes, np.uint8)
    for packed in (anything, *(k.quantize(x, format.name) for x in SAMPLES.values())):
        assert_same_values(k.dequantize(packed, format.name), ggml_dequantize(packed, format))


def test_ties_in_q8_0_round_away_from_zero():
    x = np.float32([127, 0.5, 2.5, 0.49999997, -2.5] + [0] * 27)
    assert k.quantize(x, "q8_0")[2:7].view(np.int8).tolist() == [127, 1, 3, 0, -3]


@every_format
def test_every_count_of_blocks_writes_its_own_bytes_alone(format):
    x = np.tile(SAMPLES["normal"], 2)
    whole = k.quantize(x, format.name)
    values = k.dequantize(whole, format.name)
    for blocks in range(40):
        size, length = blocks * format.bytes, blocks * format.values
        packed, unpacked = np.full(size + 300, 77, np.uint8), np.full(length + 300, 77, np.float32)
        k.quantize(x[:length], format.name, out=packed[1 : 1 + size])
        k.dequantize(whole[:size], format.name, out=unpacked[1 : 1 + length])
        np.testing.assert_array_equal(packed, [77, *whole[:size], *[77] * 299])
        np.testing.assert_array_equal(unpacked, [77, *values[:length], *[77] * 299])


def assert_dot_is_right(actual, packed, other, format):
    exact, size = reference.dot(packed, other, format)
    assert (np.abs(actual - exact) <= k.OPS["vec_dot"].ulps * 2.0**-24 * size).all()


@with_a_partner
def test_vec_dot_is_the_formula_to_float32_rounding(format):
    y = k.quantize_dot(SAMPLES["normal"][::-1], format.name)
    for name in (
        "normal",
        "heavy-tailed",
        "positive",
        "negative",
        "constant",
        "zero",
        "sparse",
        "small",
        "ties",
    ):
        x = k.quantize(SAMPLES[name], format.name)
        for blocks in [*range(36), x.size // format.bytes]:
            parts = x[: blocks * format.bytes], y[: blocks * FORMATS[format.partner].bytes]
            assert_dot_is_right(k.vec_dot(*parts, format.name), *parts, format)


@with_a_partner
def test_the_dot_formula_is_that_of_the_dequantized_values(format):
    x, y = (
        k.quantize(SAMPLES["normal"], format.name),
        k.quantize_dot(SAMPLES["positive"], format.name),
    )
    plain = k.dequantize(x, format.name).astype(float) @ k.dequantize(y, format.partner)
    exact, size = reference.dot(x, y, format)
    assert abs(exact - plain) < size * (1e-4 if "m" in format.fields else 1e-7)


@with_a_partner
def test_each_row_of_a_matrix_has_its_own_dot_product(format):
    rng = np.random.default_rng(0)
    for rows, length in [(8, 0), (7, 256), (8, 256), (9, 768), (23, 8192 + 512), (11, 2**16)]:
        x = rng.normal(1, 2.0 ** rng.integers(-6, 6, (rows, 1)), (rows, length))
        x[3, :1] = np.nan
        packed, other = k.quantize(x, format.name), k.quantize_dot(x[0], format.name)
        with k.threads(2):
            found = k.vec_dot(packed, other, format.name)
        assert np.isfinite(found[3]) == (length == 0)
        assert_dot_is_right(np.delete(found, 3), np.delete(packed, 3, 0), other, format)


@with_a_partner
def test_equal_terms_that_all_round_one_way_stay_within_the_bound(format):
    for rows, value in itertools.product((1, 8), (127 * 2047 / 2**18, 0.3, 1.7, 0.9999)):
        packed = k.quantize(np.ones((rows, 2**14)), format.name)
        other = k.quantize_dot(np.full(2**14, value), format.name)
        assert_dot_is_right(k.vec_dot(packed, other, format.name), packed, other, format)


@with_a_partner
def test_threads_and_matrices_give_the_same_results(format):
    x = np.random.default_rng(0).standard_normal((301, 2304), np.float32) + 1
    with k.threads(1):
        packed, other = k.quantize(x, format.name), k.quantize_dot(x, format.name)
        values = k.dequantize(packed, format.name)
    with k.threads(3):
        np.testing.assert_array_equal(k.quantize(x, format.name), packed)
        np.testing.assert_array_equal(k.dequantize(packed, format.name), values)
        assert_dot_is_right(k.matvec(packed, x[0], format.name), packed, other[0], format)
        for shape in ((301, -1), (7, -1), (-1,)):
            parts = packed.reshape(shape), other.reshape(shape)
            assert_dot_is_right(k.vec_dot(*parts, format.name), *parts, format)


@every_format
@pytest.mark.parametrize("strange", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_spoil_their_own_block_alone(format, strange):
    for place in (0, 777, SAMPLES["normal"].size - 1):
        x = SAMPLES["normal"].copy()
        x[place] = strange
        packed = k.quantize(x, format.name)
        np.testing.assert_array_equal(packed, reference.quantize(x, format))
        is_spoilt = ~np.isfinite(k.dequantize(packed, format.name))
        np.testing.assert_array_equal(
            is_spoilt, np.arange(x.size) // format.values == place // format.values
        )


@pytest.mark.parametrize("name", ["f16", "bf16", "q4_1", "q4_K", "q8_K"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "int8", "int64"])
def test_values_of_any_type_give_the_bytes_of_their_float32(name, dtype):
    x = np.random.default_rng(0).normal(0, 30, 256 * 19).astype(storage(dtype))
    if is_float(x.dtype):
        x[[300, 900]] = np.nan, -np.inf
        x[5] = 1 + 2**-11 + 2**-30  # in float16, a tie only once it is float32
    np.testing.assert_array_equal(k.quantize(x, name), k.quantize(x.astype(np.float32), name))


def test_operands_may_be_strided_of_other_types_or_overlapping():
    x = np.random.default_rng(0).standard_normal((3, 64)).astype(np.float16)
    packed = k.quantize(x.astype(np.float32), "q4_0")
    assert packed.shape == (3, 36)
    np.testing.assert_array_equal(k.quantize(np.asfortranarray(x), "Q4_0"), packed)
    out = np.zeros((3, 64), np.float32, order="F")
    assert k.dequantize(packed, "q4_0", out=out) is out
    np.testing.assert_array_equal(k.dequantize(packed.tobytes(), "q4_0"), out.ravel())
    shared = np.zeros(192, np.float32)
    shared.view(np.uint8)[:108] = packed.ravel()
    np.testing.assert_array_equal(
        k.dequantize(shared.view(np.uint8)[:108], "q4_0", out=shared), out.ravel()
    )
    assert type(k.vec_dot(packed[0], k.quantize(x[0], "q8_0"), "q4_0")) is np.float32


BYTES = np.zeros(36, np.uint8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: k.quantize(np.ones((4, 4544)), "q4_K"),
            ValueError,
            "row of 4544 values is not whole q4_K blocks of 256",
        ),
        (lambda: k.quantize(1.0, "f16"), ValueError, "at least one axis"),
        (lambda: k.quantize(np.ones(32), "q4k"), ValueError, "did you mean 'q4_K'"),
        (lambda: k.quantize(np.ones(32), "q4_0", out=BYTES), ValueError, "out of shape"),
        (lambda: k.quantize(np.ones(32), "q4_0", out=np.ones(18)), TypeError, "out must be uint8"),
        (
            lambda: k.dequantize(BYTES[:35], "q4_0"),
            ValueError,
            "row of 35 bytes is not whole q4_0 blocks of 18",
        ),
        (lambda: k.dequantize(np.ones(18), "q4_0"), TypeError, "takes uint8"),
        (lambda: k.vec_dot(BYTES, BYTES, "q4_0"), ValueError, "need 68 bytes of q8_0"),
        (lambda: k.vec_dot(BYTES, BYTES, "q8_K"), ValueError, "no partner"),
        (
            lambda: k.vec_dot(BYTES.reshape(2, 18), np.zeros((3, 34), np.uint8), "q4_0"),
            ValueError,
            "do not fit",
        ),
        (
            lambda: k.matvec(BYTES.reshape(2, 18), np.ones((2, 32)), "q4_0"),
            ValueError,
            "must be a vector",
        ),
    ],
)
def test_bad_arguments_get_a_clear_error(call, error, message):
    with pytest.raises(error, match=message):
        call()

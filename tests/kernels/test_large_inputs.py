"""Paths that only inputs beyond the caches, or very long lines, take."""

import ml_dtypes
import numpy as np
import pytest

from qrun import kernels as k
from qrun.kernels.loops.map.driver.elementwise import LARGEST_CACHE_BYTES
from qrun.kernels.loops.normalize.layout import BUFFERED_LENGTH
from qrun.kernels.loops.reduce.kernel.chunks import STREAMS_FROM_BYTES


def counting(size, dtype):
    return np.resize(np.arange(101, dtype=dtype), size)


@pytest.mark.parametrize("offset", [0, 1, 4, 60])
@pytest.mark.parametrize(("dtype", "written"), [("int8", "int8"), ("float64", "float32")])
def test_an_output_beyond_the_caches_is_written_whole_and_no_further(dtype, written, offset):
    x = counting(LARGEST_CACHE_BYTES // np.dtype(dtype).itemsize + 77, dtype)
    size = x.size * np.dtype(written).itemsize
    memory = np.full(size + 256, 0xAB, np.uint8)
    start = 64 + -memory.ctypes.data % 64 + offset
    out = memory[start : start + size].view(written)
    assert np.array_equal(k.add(x, 3, out=out), x + 3)
    assert (memory[:start] == 0xAB).all() and (memory[start + size :] == 0xAB).all()


def test_rows_beyond_the_caches_are_copied_whatever_their_alignment():
    x = counting((4099, 1031), np.float32)
    out = np.zeros((4099, 1033), np.float32)
    k.copy(x, out=out[:, 1:-1])
    assert np.array_equal(out, np.pad(x, ((0, 0), (1, 1))))


@pytest.mark.parametrize("extra", [-1, 0, 1, 33, 1001])
@pytest.mark.parametrize("rows", [1, 9])
def test_a_row_read_as_several_streams_counts_each_value_once(rows, extra):
    shape = rows, STREAMS_FROM_BYTES // 4 + extra
    x = np.random.default_rng(0).integers(-99, 99, shape).astype(np.float32)
    with k.threads(1):
        assert np.array_equal(k.sum(x, axis=1), x.sum(axis=1, dtype=float))
        np.testing.assert_allclose(k.var(x, axis=1), x.var(axis=1, dtype=float), rtol=1e-6)
        for place in (0, 8, shape[1] // 4 - 1, shape[1] // 2, -40, -1):
            marked = x.copy()
            marked[:, place] = 254
            assert (k.max(marked, axis=1) == 254).all()
            assert k.quantize(marked, "int8", symmetric=True).scales == 2


def test_the_first_nan_wins_in_whatever_order_the_planes_are_read():
    x = np.zeros((3, 20_000), np.float32)
    x[2, 5], x[0, 15_000] = np.nan, np.nan
    for view in (x, x[::-1], x[:, 1:-1], x[:, 1:-1].T, x[::-1, ::-1]):
        assert k.argmax(view) == view.argmax()
        assert np.isnan(k.prod(view))


@pytest.mark.parametrize("length", [BUFFERED_LENGTH, BUFFERED_LENGTH + 1])
@pytest.mark.parametrize(("dtype", "step"), [("float16", 1), ("float32", 3)])
def test_softmax_is_right_on_either_side_of_its_buffers_size(dtype, step, length):
    x = np.random.default_rng(0).uniform(size=(9, length * step)).astype(dtype)[:, ::step]
    powers = np.exp(x, dtype=float)
    exact = powers / powers.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(k.softmax(x), exact, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.int8])
def test_a_few_rows_times_a_large_matrix_of_another_type(dtype):
    rng = np.random.default_rng(0)
    for rows, columns in [(1, 607), (2, 64), (3, 129), (6, 9), (7, 607)]:
        a = rng.integers(-9, 9, (rows, 301)).astype(np.float32)
        b = rng.integers(-9, 9, (301, columns)).astype(dtype)
        assert np.array_equal(k.matmul(a, b), a @ b.astype(np.float32))
        assert np.array_equal(k.matmul(b.T, a.T), b.T.astype(np.float32) @ a.T)


@pytest.mark.parametrize("length", [256, 300, 5000])
def test_rows_that_are_read_together_keep_the_error_bound(length):
    x = np.zeros((2048, length), np.float32)
    x[:, 0] = np.linspace(1, 2, len(x))
    exact = x.var(axis=1, dtype=float)
    errors = abs(k.var(x, axis=1) - exact) / np.spacing(exact.astype(np.float32))
    assert errors.max() <= k.OPS["var"].ulps

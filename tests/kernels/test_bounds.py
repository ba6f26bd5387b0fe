"""Operands that end at an unreadable page. test_targets.py repeats this for other CPUs."""

import ctypes
import itertools
import math
import mmap
import sys

import numpy as np
import pytest
from kernel_checks import over_dtypes

from qrun import kernels as k
from qrun.kernels.quant.blocks.formats import FORMATS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
USABLE = 16 * mmap.PAGESIZE


def fenced(dtype):
    memory = np.frombuffer(mmap.mmap(-1, USABLE + 2 * mmap.PAGESIZE), np.uint8)
    for fence in (0, mmap.PAGESIZE + USABLE):
        address = ctypes.c_void_p(memory.ctypes.data + fence)
        assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, 0) == 0
    return memory[mmap.PAGESIZE : -mmap.PAGESIZE].view(dtype)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_no_load_or_store_passes_either_end(dtype):
    x, out = fenced(dtype), fenced(dtype)
    x[:] = 1
    for length in [*range(1, 131), 1024, 1025]:
        for step in (1, -1, 2, 3, 4):
            span = (length - 1) * abs(step) + 1
            for part in (slice(span), slice(-span, None)):
                assert (k.add(x[part][::step], x[-length:], out=out[part][::step]) == 2).all()
                assert k.sum(x[part][::step]) == length
    for rows, columns in [(16, 16), (17, 33), (48, 16), (3, 70)]:
        grid = x[-rows * columns :].reshape(rows, columns)
        assert (k.copy(grid.T, out=out[-grid.size :].reshape(columns, rows)) == 1).all()
        assert (k.sum(grid, axis=0) == rows).all()
        assert (k.permute(grid[:, ::-2]) == 1).all()


def at_either_end(memory, shape, order="C"):
    size = math.prod(shape)
    return [part.reshape(shape, order=order) for part in (memory[:size], memory[-size:])]


FLOATS = ["float16", "float32", "float64"]
GRIDS = list(itertools.product([1, 2, 3, 7, 8, 17, 70], [1, 3, 5, 8, 9, 31, 33, 100]))


@over_dtypes(FLOATS, ["float32"], ["float32"])
def test_no_reduction_or_named_op_passes_either_end(dtype):
    memory, spare, vector, whole = fenced(dtype), fenced(dtype), fenced(dtype), fenced("int64")
    memory[:] = vector[:] = 1
    for shape, axis in itertools.product([*GRIDS, (1100, 7), (9, 257), (3, 1001)], (0, 1)):
        for x, out, row, indices in zip(
            at_either_end(memory, shape),
            at_either_end(spare, shape),
            at_either_end(vector, shape[1:]),
            at_either_end(whole, (shape[axis],)),
            strict=True,
        ):
            for name, expected in {"prod": 1, "max": 1, "var": 0}.items():
                for result in at_either_end(spare, (shape[1 - axis],)):
                    assert (getattr(k, name)(x, axis, out=result) == expected).all()
            assert not k.argmax(x, axis).any()
            assert np.allclose(k.softmax(x, axis, out=out), 1 / shape[axis], rtol=1e-3)
            assert (k.layer_norm(x, row, row, axis=axis, out=out) == 1).all()
            indices[:] = np.arange(shape[axis])
            assert (k.gather(x, indices, axis, out=out) == 1).all()
            assert (k.permute(x, out=out.reshape(shape[::-1])) == 1).all()


@over_dtypes(["int8", *FLOATS], ["int8", "float32"], ["int8", "float32"])
def test_no_product_passes_either_end(dtype):
    left, right = fenced(dtype), fenced(dtype)
    spare = fenced("int32" if dtype == "int8" else dtype)
    left[:] = right[:] = 1
    for (m, n), depth, orders in itertools.product(GRIDS, (1, 6, 64, 79), ("CC", "CF", "FC", "FF")):
        for a, b, out in zip(
            at_either_end(left, (m, depth), orders[0]),
            at_either_end(right, (depth, n), orders[1]),
            at_either_end(spare, (m, n)),
            strict=True,
        ):
            assert (k.matmul(a, b, k.matmul(a, b, out), beta=1) == 2 * depth).all()


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_no_block_kernel_passes_either_end(format):
    x, first, second = fenced("float32"), fenced("uint8"), fenced("uint8")
    x[:] = 1
    for length in (n * format.values for n in (1, 2, 3, 15, 16, 17, 32, 33, 64)):
        for end in (lambda array, n: array[:n], lambda array, n: array[-n:]):
            packed = k.quantize(
                end(x, length), format.name, out=end(first, format.packed_length(length))
            )
            if format.partner:
                size = FORMATS[format.partner].packed_length(length)
                other = k.quantize_dot(end(x, length), format.name, out=end(second, size))
                assert k.vec_dot(packed, other, format.name) == pytest.approx(length, rel=0.01)
                rows, row = (
                    packed.reshape(-1, format.bytes),
                    other[-FORMATS[format.partner].bytes :],
                )
                assert k.vec_dot(rows, row, format.name) == pytest.approx(format.values, rel=0.01)
            assert k.dequantize(packed, format.name, out=end(x, length)) == pytest.approx(
                1, rel=0.01
            )
            x[:] = 1


@pytest.mark.parametrize("name", ["q4_0", "q8_K"])
def test_no_conversion_for_a_quantizer_passes_either_end(name):
    memory = fenced("float16")
    memory[:] = 1
    for blocks in (1, 3, 17, 33):
        for x in at_either_end(memory, (blocks * FORMATS[name].values,)):
            assert k.dequantize(k.quantize(x, name), name) == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_no_observer_or_affine_step_passes_either_end(dtype):
    x = fenced(dtype)
    x[:] = np.arange(x.size) % 16
    for length in (*range(1, 70), 129, 1025):
        for part in (x[: 3 * length], x[-3 * length :]):
            for observer in (
                k.HistogramObserver(),
                k.PercentileObserver(),
                k.MinMaxObserver(0),
                k.MinMaxObserver(1),
            ):
                observer.update(part.reshape(3, length))
                assert np.max(observer.statistics()["max"]) == part.max()
            assert k.dequantize(k.quantize(part, "int4")) == pytest.approx(part, abs=0.51)

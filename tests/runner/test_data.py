"""Made-up values, buffers, data functions and tensor files."""

import random
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from suite_tools import by_impl, complaint, ids, one, plan, write

from qrun.kernels.core.dtypes import NUMBERS, storage
from qrun.runner.plan.case import Layout
from qrun.runner.suite.data import DISTRIBUTIONS
from qrun.runner.worker.load.user_code import UserCode
from qrun.runner.worker.operands.buffers import Buffer
from qrun.runner.worker.operands.inputs import build_inputs


def inputs(benchmark, top=""):
    return [build_inputs(case, UserCode(Path.cwd()), False) for case in plan(one(benchmark, top))]


def values(data, dtype="float32"):
    return inputs(f"ops: copy, shapes: 1e5, dtypes: {dtype}, data: {data}")[0][0]


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("name", [name for name in DISTRIBUTIONS if name != "constant"])
def test_every_distribution_suits_every_dtype(name, dtype):
    x = values(name, dtype)
    assert x.dtype == storage(dtype)
    x = x.astype(np.float64)
    assert np.isfinite(x).all()
    assert (x == 0).mean() < 0.05
    assert np.unique(x).size > 50


@pytest.mark.parametrize(
    ("data", "mean", "std"),
    [
        ("{dist: normal, mean: 5, std: 2}", 5, 2),
        ("{dist: laplace, mean: 5, std: 2}", 5, 2),
        ("{dist: lognormal, mean: 0, std: 0.5}", 1.133, 0.604),
        ("{low: 2, high: 8}", 5, 3**0.5),
        ("{dist: ramp, low: 2, high: 8}", 5, 3**0.5),
        ("cosine", 0.1, 2**0.5),
        ("{value: 3}", 3, 0),
    ],
)
def test_parameters_take_effect(data, mean, std):
    assert (values(data).mean(), values(data).std()) == pytest.approx((mean, std), rel=0.02)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_shares_are_exact(dtype):
    x = np.abs(
        values(
            "{dist: uniform, low: 1, high: 2, nan: 10%, inf: 20%, zero: 5%, subnormal: 0.3, outliers: 1%}",
            dtype,
        ).astype(np.float64)
    )
    kinds = [
        np.isnan(x),
        x == np.inf,
        x == 0,
        (x > 0) & (x < float(ml_dtypes.finfo(dtype).tiny)),
        (x > 20) & (x < np.inf),
    ]
    assert [kind.sum() for kind in kinds] == [10_000, 20_000, 5_000, 30_000, 1_000]


def test_default_data_lies_in_the_ops_domain():
    assert inputs("ops: log, shapes: 1e4")[0][0].min() > 0
    codes = inputs(
        "ops: qabs, dtypes: qint32, shapes: 1e4, params: {scale_in: 62.5, scale_out: 2.5}"
    )[0][0]
    assert set(codes.tolist()) == set(range(-6, 7))


def test_data_depends_on_the_seed_and_the_operand_alone():
    (x, y), (same, number) = inputs("ops: add, shapes: [100, 100/scalar]")
    assert (x == same).all()
    assert (x != y).all()
    assert type(number) is float
    assert (inputs("ops: add, shapes: 100", "settings: {seed: 1}\n")[0][0] != x).all()
    assert [
        x.tolist() for x in inputs("ops: add, shapes: 1, data: {each: [{value: 1}, {value: 2}]}")[0]
    ] == [[1], [2]]


@pytest.mark.parametrize(
    ("layout", "strides"),
    [
        (Layout(), (20, 4)),
        (Layout("F", 1, 4), (4, 12)),
        (Layout("C", 4, 1), (80, 16)),
        (Layout("F", -1, 0), (-4, 12)),
    ],
)
def test_buffers_are_laid_out_as_asked(layout, strides):
    buffer = Buffer((3, 5), np.dtype("float32"), layout, random.Random(0))
    assert buffer.array.strides == strides
    assert np.lib.array_utils.byte_bounds(buffer.array)[0] % 64 == layout.offset
    buffer.array[...] = 1
    assert not buffer.is_overrun()


def test_a_data_function_builds_the_inputs():
    write(
        "make.py",
        """
        def indexed(shapes, dtypes, rng):
            return rng.random(shapes[0]), rng.integers(0, shapes[0][0], shapes[1])
        def take(x, indices):
            assert indices.dtype.kind == "i" and x.dtype.kind == "f"
            return x[indices]
        def broken(shapes, dtypes, rng):
            raise KeyError("no data today")
    """,
    )
    assert (
        by_impl("ops: make.py:take, shapes: 50/9, data: make.py:indexed")["reference"][
            "bytes_per_s"
        ]
        > 0
    )
    row = by_impl("ops: exp, shapes: 4, impls: numpy, data: make.py:broken")["numpy"]
    assert (row["status"], row["reason"]) == (
        "error",
        "building the inputs failed: KeyError at make.py:7",
    )


TENSORS = {
    "a.weight": np.arange(64, dtype=np.float32).reshape(2, 32),
    "a.bias": np.ones(3, np.float16),
    "b.weight": np.ones((1, 32), np.float32),
}


def write_gguf(path, tensors, kind=None):
    writer = gguf.GGUFWriter(path, "test")
    for name, tensor in tensors.items():
        writer.add_tensor(name, gguf.quantize(tensor, kind) if kind else tensor, raw_dtype=kind)
    for step in (
        writer.write_header_to_file,
        writer.write_kv_data_to_file,
        writer.write_tensors_to_file,
        writer.close,
    ):
        step()


SAVERS = {
    "w.npz": lambda path: np.savez_compressed(path, **TENSORS),
    "w.safetensors": lambda path: safetensors.numpy.save_file(TENSORS, path),
    "w.gguf": lambda path: write_gguf(path, TENSORS),
}


@pytest.mark.parametrize("file", SAVERS)
def test_each_matching_tensor_is_a_case(file):
    SAVERS[file](file)
    benchmark = f"ops: abs, data: {{file: {file}, tensors: ['*.weight', '!b.*']}}"
    assert ids(one(benchmark)) == [f"abs:2x32:float32:data={file}#a.weight"]
    np.testing.assert_array_equal(inputs(benchmark)[0][0], TENSORS["a.weight"])
    assert len(ids(one(f"ops: abs, data: {{file: {file}}}"))) == 3
    assert "did you mean 'a.bias'" in complaint(
        one(f"ops: abs, data: {{file: {file}, tensors: a.bais}}")
    )
    Path(file).write_bytes(Path(file).read_bytes()[:40])
    assert f"cannot read '{file}'" in complaint(one(benchmark))


def test_bfloat16_and_quantized_tensors_arrive_as_their_values():
    x = TENSORS["a.weight"]
    safetensors.numpy.save_file({"x": x.astype(ml_dtypes.bfloat16)}, "w.safetensors")
    write_gguf("q8.gguf", {"x": x}, gguf.GGMLQuantizationType.Q8_0)
    write_gguf("bf16.gguf", {"x": x}, gguf.GGMLQuantizationType.BF16)
    np.save("w.npy", np.asfortranarray(x).astype(">f8"))
    for (read,) in inputs("ops: abs, data: [w.safetensors, q8.gguf, bf16.gguf, w.npy]"):
        np.testing.assert_allclose(read, x, atol=0.3)
    assert by_impl("ops: abs, impls: numba, data: w.safetensors")["numba"]["elements"] == 64

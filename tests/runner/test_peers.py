"""Peers on the edges of what their libraries take."""

import shutil
import sys

import numpy as np
import pytest
from suite_tools import measure, one, plan

from qrun.kernels import OPS
from qrun.kernels.core.errors import Unsupported
from qrun.runner.peers import PEERS, torch_compile_peer

CHECK_ONLY = "settings: {time: 0, memory: false}\n"
SHAPES = {"matmul": "5x33/33x7", "layer_norm": "7x33/33/33", "gather": "7x33/5"}
OUTPUTS = ("int8", "int64", "float16", "bfloat16", "float32", "float64")


@pytest.mark.parametrize("peer", ["numpy", "torch"])
def test_every_op_takes_an_output_of_another_dtype(peer):
    pytest.importorskip(peer)
    rows = []
    for name, op in OPS.items():
        if op.has_plain_operands:
            inputs = {*op.dtypes} & {"uint8", "int16", "bfloat16", "float32", "qint8"}
            spelled = (
                f"{x}/int64" if name == "gather" else "/".join([x] * op.inputs) for x in inputs
            )
            dtypes = ", ".join(
                f"{given}/{output}" for given in sorted(spelled) for output in OUTPUTS
            )
            shapes = SHAPES.get(name, "[7x9, 7x9/scalar]" if op.inputs == 2 else "7x9")
            axes = ", axes: [1, all]" if op.reduces else ""
            rows.append(f"{{ops: {name}, shapes: {shapes}, dtypes: [{dtypes}]{axes}}}")
    results = measure(one(f"impls: {peer}, rows: [{', '.join(rows)}]", CHECK_ONLY))
    assert [(case.id, failed.reason) for case, failed in results.failures()] == []
    skipped = [row for row in results.rows() if row["status"] != "ok" and row["op"] != "matmul"]
    assert [row["case"] for row in skipped if "cannot be stored" not in row["reason"]] == []


@pytest.mark.parametrize(
    ("benchmark", "removed"),
    [
        ("ops: quantize, params: {format: int8}", "quantize_per_tensor"),
        ("ops: quantize, params: {format: int8, observer: mse}", "ao.quantization.observer"),
        ("ops: dequantize, params: {format: int8}", "_make_per_tensor_quantized_tensor"),
        ("ops: observe", "qint8"),
        ("ops: observe", "ao.quantization.observer"),
    ],
)
def test_a_torch_without_its_deprecated_quantization_is_skipped(benchmark, removed, monkeypatch):
    pytest.importorskip("torch")
    (case,) = plan(one(f"{benchmark}, shapes: 64"))
    op = case.builtin
    params = case.op_arguments
    inputs = op.assemble(op.prepare([np.ones(64, np.float32)], params))
    monkeypatch.delattr(f"torch.{removed}")
    monkeypatch.setitem(sys.modules, f"torch.{removed}", None)
    with pytest.raises(Unsupported, match=f"this version of torch has no torch.{removed}"):
        PEERS["torch"].bind(op.name, inputs, None, params)


def test_jax_has_every_plain_op_and_is_timed_only_when_named():
    pytest.importorskip("jax")
    rows = []
    for name in PEERS["jax"].ops:
        shapes = SHAPES.get(name, "7x9/scalar" if OPS[name].inputs == 2 else "7x9")
        dtypes = "[uint8, bfloat16]" if OPS[name].reduces else "float64"
        rows.append(f"{{ops: {name}, shapes: {shapes}, dtypes: {dtypes}}}")
    results = measure(one(f"impls: jax, rows: [{', '.join(rows)}]", CHECK_ONLY))
    assert {(row["status"], row["lower_precision"]) for row in results.rows()} == {("ok", None)}
    assert {*PEERS["jax"].ops} == {*PEERS["numpy"].ops} - {"qrelu", "qabs", "qadd"}
    assert "jax" in results.hosts[0].versions
    (case,) = plan(one("ops: add, shapes: 9"))
    assert not {"jax", "torch.compile"} & {impl.label for impl in case.impls}


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_the_formulas_that_torch_compiles_are_the_ops(dtype, monkeypatch):
    """Uncompiled, since compiling takes seconds for each."""
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    monkeypatch.setattr(torch_compile_peer, "_compiled", torch_compile_peer._compiled.__wrapped__)
    peer, rng = PEERS["torch.compile"], np.random.default_rng(0)
    for name in (name for name in peer.ops if dtype in OPS[name].dtypes):
        (case,) = plan(one(f"ops: {name}, shapes: {SHAPES.get(name, '7x9')}, dtypes: {dtype}"))
        low = 1 if dtype == "uint8" or name in ("sqrt", "log", "pow") else -3
        inputs = [rng.uniform(low, 3, x.shape).astype(x.type) for x in case.inputs]
        expected = np.asarray(case.builtin.reference(*inputs, **case.op_arguments))
        peer.bind(name, inputs, out := np.empty_like(expected), case.op_arguments)()
        np.testing.assert_allclose(out, expected, rtol=1e-5, atol=1e-6, err_msg=name)


def test_compiled_peers_are_timed_and_report_their_compile_time():
    pytest.importorskip("torch")
    pytest.importorskip("jax")
    if not shutil.which("g++"):
        pytest.skip("torch.compile needs a C++ compiler")
    benchmark = "ops: gelu, shapes: 999, impls: [torch.compile, jax], inplace: [false, true]"
    rows = measure(one(benchmark, "settings: {iterations: 3}\n")).rows()
    assert [row["status"] for row in rows] == ["ok", "ok", "ok", "skipped"]
    assert all(row["compile_s"] > 1e-9 * row["min_ns"] for row in rows[:3])
    assert not any(row["excess_cores"] for row in rows)
    assert rows[0]["peak_memory_bytes"] < 3996  # the store into `out` is fused

"""Peers on the edges of what their libraries take."""

import sys

import numpy as np
import pytest
from suite_tools import measure, one, plan

from qrun.kernels import OPS
from qrun.kernels.core.errors import Unsupported
from qrun.runner.peers import PEERS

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

"""Observers, schemes and real weights, through suites."""

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from suite_tools import complaint, measure, one, write

from qrun import kernels as k
from qrun.kernels.quant.blocks.formats import FORMATS
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.schemes import studies_of
from qrun.runner.report.render import Report
from qrun.runner.report.templating import Templates
from qrun.runner.worker.check.overflow import ALWAYS_FITS, overflows

CHECK = "settings: {time: 0}\n"


def test_every_observer_and_scheme_passes_its_check_in_every_library():
    observers = "observer: [minmax, moving_average, histogram, percentile, mse]"
    rows = f"""[
        {{ops: observe, params: {{{observers}, target: [uint8, int4], batches: [1, 3], phase: [update, qparams]}}}},
        {{ops: observe, axes: [0, 1], params: {{observer: [minmax, moving_average], symmetric: [false, true]}}}},
        {{ops: [quantize, dequantize], params: {{format: [int8, uint8, int4], symmetric: [false, true], group: [null, 32]}}}},
        {{ops: [quantize, dequantize], axes: 0, params: {{format: int8}}}},
        {{ops: quantize, params: {{format: int8, {observers}}}}}]"""
    results = measure(one(f"shapes: 48x64, rows: {rows}", CHECK))
    assert results.failures() == []
    ours = [row for row in results.rows() if row["impl"] == "numba"]
    assert {row["status"] for row in ours} == {"ok"}
    for row in (row for row in ours if row["op"] != "dequantize"):
        assert None not in [
            row[c]
            for c in (
                "mse",
                "psnr_db",
                "snr_db",
                "cosine",
                "max_abs_error",
                "bits_per_value",
                "peak_memory_bytes",
            )
        ]


def test_bits_per_value_count_scales_and_zero_points():
    suite = one(
        "ops: quantize, shapes: 8x64, impls: numba, params: {format: int4, group: 32, symmetric: [false, true]}",
        CHECK,
    )
    assert [row["bits_per_value"] for row in measure(suite).rows()] == [4 + 40 / 32, 4 + 32 / 32]


def test_a_poor_observer_of_the_users_is_wrong():
    write("k.py", "def poor(x): return 1.0, 0")
    rows = measure(one("ops: observe, shapes: 4096, impls: [numba, k.py:poor]", CHECK)).rows()
    assert [row["status"] for row in rows] == ["ok", "wrong"]


def test_a_parameter_out_of_range_is_an_error_in_the_suite():
    assert "above 50" in complaint(
        one("ops: observe, shapes: 8, params: {observer: percentile, p: 10}")
    )


def test_a_files_tensors_are_ranked_by_their_weighted_error():
    rng = np.random.default_rng(0)
    kinds = {
        "attn.w": ((8, 256), np.float16, 1),
        "mlp.w": ((64, 384), ml_dtypes.bfloat16, 3),
        "out.w": ((4, 512), np.float32, 9),
    }
    tensors = {
        name: (size * rng.standard_normal(shape)).astype(dtype)
        for name, (shape, dtype, size) in kinds.items()
    }
    save_file(tensors, "m.safetensors")
    formats = """[q4_0, q8_0, q4_K, {"attn*": q8_0, "*": q4_0}]"""
    results = measure(
        one(
            f"ops: quantize, impls: numba, data: {{file: m.safetensors}}, choose: {{min_snr_db: 30}}, params: {{format: {formats}}}",
            CHECK,
        )
    )
    assert {case.tensor: case.format for case in results.cases if "*" in case.scheme} == {
        "attn.w": "q8_0",
        "mlp.w": "q4_0",
        "out.w": "q4_0",
    }
    (study,) = studies_of(Analysis(results))
    whole = np.concatenate([x.astype(np.float32).ravel() for x in tensors.values()])
    scores = {score.scheme: score for score in study.rankings[0].scores}
    assert "q4_K" not in scores
    decoded = k.dequantize(k.quantize(whole, "q4_0"), "q4_0")
    assert scores["q4_0"].mse == pytest.approx(k.accuracy(whole, decoded).mse)
    page = Report(results).files(Templates())["s.md"].decode()
    for text in (
        "Use `q8_0`",
        "an SNR of at least 30 dB",
        "14% (2 of 3)",
        "the tensors that suffer most",
    ):
        assert text in page


def test_tensors_whose_error_would_say_nothing_are_skipped():
    x = np.random.default_rng(0).standard_normal((2, 32)).astype(np.float32)
    writer = gguf.GGUFWriter("m.gguf", "test")
    writer.add_tensor("plain", x)
    writer.add_tensor("masked", np.where(x > 1, np.float32(-np.inf), x))
    writer.add_tensor("packed", k.quantize(x, "q4_0"), raw_dtype=gguf.GGMLQuantizationType.Q4_0)
    for step in ("write_header_to_file", "write_kv_data_to_file", "write_tensors_to_file", "close"):
        getattr(writer, step)()
    rows = measure(
        one("ops: quantize, impls: numba, data: {file: m.gguf}, params: {format: q4_0}", CHECK)
    ).rows()
    assert [row["reason"][:35] for row in rows] == [
        "",
        "the tensor holds NaN or infinity",
        "the tensor is already quantized, as",
    ]


def test_overflow_is_reported_in_every_op_in_place_of_the_errors():
    expected = {
        ("quantize", "q8_1", 2100): "q8_1",
        ("quantize", "q8_1", 2040): None,
        ("quantize", "q4_1", 2100): None,
        ("quantize", "q8_0", 8.4e6): "q8_0",
        ("quantize", "q8_0", 8.3e6): None,
        ("quantize_dot", "q4_1", 2100): "q8_1",
        ("dequantize", "q8_0", 8.4e6): "q8_0",
        ("dequantize", "f16", 1e5): "f16",
        ("vec_dot", "q4_1", 2100): "q8_1",
        ("vec_dot", "q8_0", 2100): None,
        ("vec_dot", "bf16", 1e20): "float32",
        ("matvec", "q4_1", 2100): "q8_1",
        ("quantize", "int8", 3e38): None,
    }
    rows = ", ".join(
        f"{{ops: {op}, shapes: {'2x32/32' if op == 'matvec' else 32}, data: {{value: {value}}}, params: {{format: {name}}}}}"
        for op, name, value in expected
    )
    found = measure(one(f"impls: numba, rows: [{rows}]", CHECK)).rows()
    assert [(row["status"], row["overflow"]) for row in found] == [
        ("ok", name) for name in expected.values()
    ]
    for row in found:
        figures = {row[name] for name in ("snr_db", "mse", "max_abs_error", "max_rel_error")}
        assert (figures == {None}) == bool(row["overflow"])


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_values_of_any_size_either_survive_a_format_or_are_said_to_overflow(format):
    shape = np.random.default_rng(0).uniform(-1, 1, 512).astype(np.float32)
    for size in np.geomspace(1, 3e38, 40, dtype=np.float32):
        x = size * shape
        snr = k.accuracy(x, k.dequantize(k.quantize(x, format.name), format.name)).snr_db
        # q8_1's values outlast its sum.
        assert overflows(x, format) == (not snr > 1) or (format.name == "q8_1" and snr > 1)
    assert not overflows(np.where(shape > 0, np.inf, shape), format)
    packed = k.quantize(np.full(256, ALWAYS_FITS, np.float32), format.name).view(format.layout)
    assert all(np.isfinite(packed[name]).all() for name in format.fields)

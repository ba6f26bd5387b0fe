"""Observers, schemes and real weights, through suites."""

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from suite_tools import complaint, measure, one, write

from qrun import kernels as k
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.schemes import studies_of
from qrun.runner.report.render import Report
from qrun.runner.report.templating import Templates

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
    assert scores["q4_0"].snr_db == pytest.approx(
        k.accuracy(whole, k.dequantize(k.quantize(whole, "q4_0"), "q4_0")).snr_db
    )
    page = Report(results).files(Templates())["s.md"].decode()
    for text in ("for at least 30 dB, choose q8_0", "14% (2 of 3)", "the tensors that suffer most"):
        assert text in page

"""Built-in ops and their peers, run for real in workers."""

import importlib.util
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ggml_library import needs_ggml
from made_up_results import MACHINE
from suite_tools import by_impl, measure, one, plan, write

from qrun.kernels import OPS
from qrun.kernels.core.errors import Unsupported
from qrun.kernels.quant.blocks.formats import FORMATS
from qrun.kernels.records.elementwise import Elementwise
from qrun.kernels.records.reduction import Reduction
from qrun.runner.core.records import PATTERNS, Limits, Rates
from qrun.runner.peers import ggml_peer, numpy_peer
from qrun.runner.worker.check.checking import check_case
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.load.switches import Switches
from qrun.runner.worker.load.user_code import UserCode
from qrun.runner.worker.timing import timed_call as subjects

needs_torch = pytest.mark.skipif(
    not importlib.util.find_spec("torch"), reason="torch is not installed"
)
CHECK_ONLY = "settings: {time: 0, memory: false}\n"


@pytest.mark.parametrize(
    "impl", ["numba", "numpy", "reference", pytest.param("torch", marks=needs_torch)]
)
def test_every_op_and_dtype_passes_its_check(impl):
    ops = [op for op in OPS.values() if isinstance(op, Elementwise)] + [OPS["sum"]]
    rows = ", ".join(f"{{ops: {op.name}, dtypes: [{', '.join(op.dtypes)}]}}" for op in ops)
    results = measure(
        one(f"impls: {impl}, shapes: 7x33, inplace: [false, true], rows: [{rows}]", CHECK_ONLY)
    )
    assert [(case.id, failed.reason) for case, failed in results.failures()] == []
    assert {row["status"] for row in results.rows() if not row["inplace"]} == {"ok"}


def test_reductions_products_and_named_ops_pass_for_every_library():
    reductions = ", ".join(op.name for op in OPS.values() if isinstance(op, Reduction))
    results = measure(f"""
        settings: {{time: 0, memory: false}}
        benchmarks:
          - {{ops: [{reductions}], shapes: 5x6x70, axes: [0, -1, [0, 2], all]}}
          - {{ops: [mean, prod, norm1], shapes: 7x33, dtypes: int8, axes: 1}}
          - ops: matmul
            shapes: [9x33/33x20, 9x33/33, 33/33x20, 33/33, 3x9x33/3x33x20, 3x9x33/33x20]
            dtypes: [int8, float32]
            orders: [C, F/C/C]
            rows: [{{params: {{alpha: 1}}}}, {{params: {{alpha: 2, beta: [0, -3]}}}}]
          - {{ops: softmax, shapes: 7x33, axes: [0, 1], orders: [C, F], inplace: [false, true]}}
          - {{ops: layer_norm, shapes: [7x33/33/33, 7x33/scalar/scalar], axes: [0, 1]}}
          - {{ops: gather, shapes: [7x33/50, 7x33/5x2], axes: [0, 1], dtypes: [f32, f32/int32]}}
          - {{ops: permute, shapes: 2x3x4x5, params: {{order: [null, [0, 2, 3, 1]]}}}}
    """)
    assert [(case.id, failed.reason) for case, failed in results.failures()] == []
    ours = [row for row in results.rows() if row["impl"] == "numba"]
    assert [(row["case"], row["reason"]) for row in ours if row["status"] != "ok"] == []


def test_layouts_scalars_and_special_values_pass_for_every_library():
    results = measure("""
        settings: {time: 0, memory: false}
        benchmarks:
          - ops: [sub, pow, minimum, fuse_add_sigmoid]
            rows:
              - shapes: [9x33/scalar, scalar/9x33, 9x1/1x33, 0x32, 1, 3e6]
              - {shapes: 9x33, orders: C/F/F, strides: [4/1/2, -1], offsets: [4, 1]}
              - {shapes: 1000, data: {nan: 10%, inf: 10%, zero: 10%, subnormal: 10%}}
          - {ops: exp, shapes: 1000, data: {low: 0, high: 200}}
          - {ops: sum, shapes: 5x6x7, axes: [0, -1, [0, 2], all], dtypes: [f32, f32/f64]}
    """)
    assert [(case.id, failed.reason) for case, failed in results.failures()] == []


@pytest.mark.parametrize("impl", ["numba", "reference", pytest.param("ggml", marks=needs_ggml)])
def test_every_block_op_and_format_passes_its_check(impl):
    rows = "[{ops: [quantize, dequantize, quantize_dot, vec_dot], shapes: 1024}, {ops: matvec, shapes: 5x512/512}]"
    results = measure(
        one(
            f"impls: {impl}, rows: {rows}, calls: [python, native], params: {{format: [{', '.join(FORMATS)}]}}",
            CHECK_ONLY,
        )
    )
    assert [(case.id, failed.reason) for case, failed in results.failures()] == []
    skipped = {
        row["params"]
        for row in results.rows()
        if row["status"] != "ok" and (impl != "reference" or row["calls"] == "python")
    }
    assert skipped == {"format=q8_K", *["format=q8_1"] * (impl == "ggml")}


@pytest.mark.parametrize(
    "case",
    [
        "ops: [quantize, dequantize], shapes: 256, strides: [3/1, 1/3], params: {format: q4_0}",
        "ops: matvec, shapes: 3x64/64, strides: [3/1/1, 1/3/1, 1/1/3], params: {format: q4_0}",
        "ops: matmul, shapes: 8x8, inplace: true",
    ],
)
def test_a_compiled_loop_never_leaves_a_copy_off_the_clock(case):
    rows = measure(one(f"{case}, impls: numba, calls: [python, native]", CHECK_ONLY)).rows()
    outcomes = {(row["calls"], row["status"], "to copy" in (row["reason"] or "")) for row in rows}
    assert outcomes == {("python", "ok", False), ("native", "skipped", True)}


def test_a_block_op_reports_its_cycles_throughput_bits_and_round_trip():
    small, huge = measure(
        one("ops: quantize, shapes: [4096, 2^22], impls: numba, params: {format: Q4_0}")
    ).rows()
    for row in (small, huge):
        assert (row["bits_per_value"], row["same_bytes"], row["params"]) == (
            4.5,
            True,
            "format=q4_0",
        )
        assert row["float32_bytes_per_s"] == pytest.approx(4 * row["elements_per_s"])
        assert row["packed_bytes_per_s"] == pytest.approx(row["float32_bytes_per_s"] * 18 / 128)
        assert row["snr_db"] == pytest.approx(21.3, abs=0.3)
        assert row["mse"] == pytest.approx(10 ** (-row["snr_db"] / 10), rel=0.1)
        assert row["cycles"] is None or row["min_cycles_per_32"] <= row["mean_cycles_per_32"]


def test_a_quantizer_is_judged_by_what_its_bytes_decode_to():
    write(
        "k.py",
        """
        import numpy as np
        from qrun import kernels as k
        def nudged(x, format): return k.quantize(x * np.float32(1.001), format)
        def last_block(x, format, out): k.quantize(x[:-256], format, out=out[: out.size * 15 // 16])
        def zeros(x, format): return k.quantize(0 * x, format)
    """,
    )
    for format in ("q4_0", "tq2_0"):
        rows = by_impl(
            f"ops: quantize, shapes: 4096, impls: [k.py:nudged, k.py:last_block, k.py:zeros], params: {{format: {format}}}"
        )
        assert [(row["status"], row["same_bytes"]) for row in rows.values()] == [
            ("ok", False),
            ("wrong", False),
            ("wrong", False),
        ]


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_sum_that_cancels_still_needs_its_terms(dtype):
    write("k.py", "def zero(x): return x[0] * 0\ndef half(x): return x[::2].sum(dtype=float)")
    rows = by_impl(f"ops: sum, shapes: 1e6, dtypes: {dtype}, impls: [numba, k.py:zero, k.py:half]")
    assert [row["status"] for row in rows.values()] == ["ok", "wrong", "wrong"]


def test_a_timed_row_has_every_figure():
    results = measure(one("ops: add, shapes: 100x100/100x1, impls: [numba, numpy]"))
    # Limits of 1 TB/s at every size, at which this case's bytes take 80.4 ns.
    rates = Rates(1, {name: [1e12] for name in PATTERNS}, {"float32": 1e13, "float64": 1e13})
    results.hosts[0].machine = replace(MACHINE, limits=Limits([2**28], [rates], 1.0, None))
    rows = {row["impl"]: row for row in results.rows()}
    row = rows["numba"]
    assert row["min_ns"] <= row["median_ns"] <= row["max_ns"]
    assert row["min_ns"] <= row["mean_ns"] <= row["max_ns"]
    assert row["median_low_ns"] < row["median_ns"] < row["median_high_ns"]
    assert row["speedup_low"] < row["speedup"] < row["speedup_high"]
    assert row["bytes_per_s"] * row["median_ns"] == pytest.approx(80_400e9)
    assert row["elements_per_s"] == row["flops_per_s"] == pytest.approx(1e13 / row["median_ns"])
    assert row["stdev_ns"] > 0
    assert (row["bound"], row["share_of_limit"]) == ("L2", pytest.approx(80.4 / row["median_ns"]))
    assert (rows["numpy"]["verdict"], rows["numpy"]["speedup"]) == ("baseline", 1)


def test_replicates_come_from_several_processes():
    (case,) = measure(one("ops: add, shapes: 8, impls: numpy", "")).cases
    assert len({replicate.worker for replicate in case.impls[0].replicates}) == 4


def test_a_case_too_large_for_memory_is_skipped_with_the_figures():
    small, huge = measure(one("ops: exp, shapes: [4, 1e13], impls: numpy")).rows()
    assert (small["status"], huge["status"]) == ("ok", "skipped")
    assert "needs about 160 TB of memory" in huge["reason"]


@needs_torch
def test_torchs_memory_and_threads_are_seen():
    rows = measure(one("ops: [exp, qabs], dtypes: [f32, qint32], shapes: 1e5, impls: torch")).rows()
    measured = [row for row in rows if row["status"] == "ok"]
    assert [row["memory_per_element"] for row in measured] == pytest.approx([0, 4], abs=0.05)
    assert "torch=1" in measured[0]["threads_seen"]


def subject_for(benchmark):
    (case,) = plan(one(benchmark))
    idle = SimpleNamespace(set=lambda *_, **__: None, install=lambda **_: None, seconds=0.0)
    vars(idle).update(
        compilations=0,
        refuse_fallback=lambda: None,
        take_fallback=str,
        start_up=bool,
        start_afresh=lambda: None,
        whole_cost=lambda seconds, _: seconds,
    )
    fixture = Fixture(case, UserCode(Path.cwd()), idle, idle, Switches(), {})
    with np.errstate(all="ignore"):
        subject = subjects.TimedCall(fixture, 0, check_case(fixture, [0]).profiles[0])
    subject.move_to(operands := fixture.allocate())
    return subject, operands


@pytest.fixture
def own_threads(monkeypatch):
    monkeypatch.setattr("qrun.runner.worker.timing.threads.limit", lambda *_: {})


@pytest.mark.usefixtures("own_threads")
@pytest.mark.parametrize(
    ("benchmark", "run"),
    [
        ("ops: exp, data: {value: 0.5}", 3),
        ("ops: mul, data: {each: [{value: 1}, {value: 0.01}]}", 18),
    ],
)
def test_in_place_calls_run_only_as_long_as_the_values_stay_valid(benchmark, run):
    subject, operands = subject_for(f"{benchmark}, shapes: 8, impls: numpy, inplace: true")
    assert subject.profile.valid_run == run
    with np.errstate(all="raise"):
        subject.run(1000)
    assert not operands.changed()


@pytest.mark.usefixtures("own_threads")
@pytest.mark.parametrize(("cache", "evictions"), [("warm", 0), ("cold", 5)])
def test_a_cold_cache_is_emptied_of_every_operand_before_every_call(monkeypatch, cache, evictions):
    evict, evicted = subjects._evictor(True), []
    monkeypatch.setattr(
        subjects, "_evictor", lambda _: lambda arrays: evicted.append(len(arrays)) or evict(arrays)
    )
    subject_for(f"ops: add, shapes: 100, impls: numpy, cache: {cache}")[0].run(5)
    assert evicted == [3] * evictions


@needs_ggml
def test_every_worker_binds_a_peer_with_the_cases_own_thread_count():
    rows = by_impl("ops: quantize, shapes: 64, params: {format: q4_0}", "settings: {time: 50ms}\n")
    assert (rows["ggml"]["status"], rows["ggml"]["replicates"] > 3) == ("ok", True)


@pytest.mark.parametrize(("name", "params"), [("exp", {}), ("var", {"ddof": 0.0, "axis": 0})])
def test_numpy_runs_the_reference_of_an_op_that_it_has_no_call_for(name, params, monkeypatch):
    for table in (numpy_peer.CALLS, numpy_peer.BINDERS):
        monkeypatch.delitem(table, name, raising=False)
    x = np.arange(6.0).reshape(2, 3)
    expected = getattr(np, name)(x, **params)
    call = numpy_peer.bind(name, [x], np.empty_like(expected), params)
    assert np.array_equal(call.result(call()), expected)  # so `out` is not what is checked
    narrow = np.empty_like(expected, np.float32)
    numpy_peer.bind(name, [x], narrow, params)()
    assert np.array_equal(narrow, expected.astype(np.float32))


@needs_ggml
def test_a_format_that_the_installed_ggml_lacks_is_skipped(monkeypatch):
    monkeypatch.delattr("ggml.GGML_TYPE_MXFP4")
    with pytest.raises(Unsupported, match="no mxfp4"):
        ggml_peer.bind("quantize", [np.ones(32, "f4")], np.empty(17, "u1"), {"format": "mxfp4"})

"""`device: cuda`, on a simulated card that queues its work, and on a real one where there is one."""

import importlib.util
import os
import shutil
import textwrap
from pathlib import Path

import pytest
from suite_tools import measure, one, write

from qrun.runner import QrunError
from qrun.runner.backends.cuda.tracing import covered

HAS_CARD = bool(shutil.which("nvidia-smi"))
SIMULATED = Path(__file__).parents[1] / "simulated_gpu"
FEW = "settings: {iterations: 6, warmup: 0}\n"
KERNELS = {
    "simulated": "from cupy import positive_only, spin, write_at\n",
    "card": textwrap.dedent('''
        import cupy
        _module = cupy.RawModule(code=r"""extern "C" {
        __device__ long long now() { long long t; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t)); return t; }
        __global__ void spin(long long ns) { for (long long start = now(); now() - start < ns;); }
        __global__ void write_at(float *x, long long i) { x[i] = 1; }
        }""")
        def spin(seconds): _module.get_function("spin")((1,), (1,), (int(seconds * 1e9),))
        def write_at(x, index): _module.get_function("write_at")((1,), (1,), (x, index))
        _positive = cupy.ElementwiseKernel("T x", "raw T y", "if (x > 0) y[i] = x")
        def positive_only(x, out): return _positive(x, out)
    '''),
}


def on_a_card(*modules):
    is_ready = HAS_CARD and all(map(importlib.util.find_spec, modules))
    return pytest.mark.skipif(not is_ready, reason=f"needs a GPU and {', '.join(modules)}")


@pytest.fixture
def simulated(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SIMULATED), prepend=os.pathsep)
    monkeypatch.syspath_prepend(SIMULATED)
    write("kernels_here.py", KERNELS["simulated"])


@pytest.fixture(params=["simulated", pytest.param("card", marks=on_a_card("cupy"))])
def gpu(request):
    if request.param == "simulated":
        request.getfixturevalue("simulated")
    write("kernels_here.py", KERNELS[request.param])


def run_all(code, benchmark="", op="double", arrays="cupy", top=FEW):
    """The code's public functions as implementations. Those named make_... are given as `make`."""
    header = f"import numpy as np, {arrays}\ndef double(x): return x * 2\ndef relu(x): return np.maximum(x, 0)\n"
    if arrays == "cupy":
        header += "from kernels_here import *\n"
    code = textwrap.dedent(code)
    write("k.py", header + code)
    names = [line[4:].partition("(")[0] for line in code.splitlines() if line[:4] == "def "]
    impls = [
        f"{{{name}: {{{'make' if name[:5] == 'make_' else 'call'}: k.py:{name}, arrays: {arrays}}}}}"
        for name in names
        if name[0] != "_"
    ]
    keys = f"ops: k.py:{op}, impls: [{', '.join(impls)}], shapes: 1000, device: cuda, {benchmark}"
    return measure(one(keys, top))


def by_label(results):
    return {row["impl"]: row for row in results.rows()}


def statuses(results):
    return {label: row["status"] for label, row in by_label(results).items()}


def test_overlapping_work_counts_once():
    assert covered([(5, 6), (0, 2), (1, 3), (1, 2)]) == 4


@pytest.mark.parametrize("calls", ["python", "native"])
def test_work_in_every_stream_is_timed(gpu, calls):
    results = run_all(
        """
        def current(x, out):
            spin(0.005)
            cupy.multiply(x, 2, out)
        def other(x, out):
            with cupy.cuda.Stream(non_blocking=True): current(x, out)
        """,
        f"calls: {calls}",
    )
    assert statuses(results) == {"current": "ok", "other": "ok"}
    assert all(row["min_ns"] > 4.9e6 and row["bound"] is None for row in results.rows())
    (host,) = results.hosts
    assert host.machine.gpu.bytes_per_s > 0 and host.machine.gpu.name in host.machine.kind
    assert "cupy" in host.versions


def test_poisoning_is_done_before_a_call_in_another_stream_begins(gpu):
    code = """
        def other(x):
            out = cupy.empty_like(x)
            with cupy.cuda.Stream(non_blocking=True): return cupy.multiply(x, 2, out)
    """
    assert statuses(run_all(code)) == {"other": "ok"}


def test_busy_time_leaves_out_the_host_but_is_refused_where_the_host_does_the_work(gpu):
    code = """
        import time
        def dawdles(x):
            time.sleep(0.1)
            return x * 2
        def on_host(x): return cupy.asarray(x.get() * 2)
    """
    rows = by_label(run_all(code, "calls: native"))
    assert rows["dawdles"]["min_ns"] < 1e8
    assert "copies values to the CPU" in rows["on_host"]["reason"]


def test_wrong_functions_are_as_wrong_as_on_the_cpu(gpu):
    results = run_all(
        """
        def right(x): return cupy.maximum(x, 0, cupy.empty_like(x))
        def overwrites(x): return cupy.maximum(x, 0, x)
        def scratch(x, kept=[]):
            kept[:] = kept or [cupy.empty_like(x)]
            return cupy.maximum(x, 0, kept[0])
        def skips_zeros(x): return positive_only(x, cupy.empty_like(x))
        def stale(x, out): positive_only(x, out)
        def by_address(x, known={}): return known.setdefault(x.data.ptr, right(x)) * 1
        def by_content(x, known={}): return known.setdefault(x.get().tobytes(), right(x))
        def make_early(x):
            y = right(x)
            return lambda x: y * 1
        """,
        op="relu",
    )
    passed = {label for label, status in statuses(results).items() if status != "wrong"}
    assert passed == {"right", "overwrites", "scratch"}
    impls = {impl.label: impl for impl in results.cases[0].impls}
    assert impls["overwrites"].overwrites_input and impls["overwrites"].replicates
    assert impls["right"].peak_memory_bytes >= 4000 > impls["scratch"].peak_memory_bytes


def test_a_stray_write_or_a_fault_costs_one_row(gpu):
    rows = by_label(
        run_all(
            """
            def faults(x):
                write_at(x, 2**40)
                return x * 2
            def overruns(x, out): write_at(cupy.multiply(x, 2, out), x.size)
            def faults_later(x, calls=[]):
                calls.append(0)
                return faults(x) if len(calls) > 30 else x * 2
            def right(x): return x * 2
            """,
            top="settings: {iterations: 200}\n",
        )
    )
    assert [row["status"] for row in rows.values()] == ["error", "wrong", "error", "ok"]
    assert rows["faults"]["reason"] == "the GPU faulted: CUDA_ERROR_ILLEGAL_ADDRESS"


def test_operands_keep_their_layout(gpu):
    code = """
        def right(x, out):
            assert x.data.ptr % 256 in (4, (4 + 999 * 8) % 256)
            cupy.multiply(x, 2, out)
    """
    results = run_all(code, "strides: [1, -2], offsets: 4, inplace: [false, true]")
    assert [row["status"] for row in results.rows()] == ["ok"] * 4


def test_a_cold_cache_is_emptied_before_every_call_and_off_the_clock(simulated):
    code = """
        def notes(x):
            with open("log", "a") as log: log.write("c")
            return x * 2
    """
    (row,) = run_all(code, "cache: cold, calls: native").rows()
    log = Path("log").read_text()
    assert log.count("ec") == log.count("e") >= 6
    assert row["min_ns"] < 2e7  # which emptying takes


def test_clocks_that_disagree_rank_nothing(simulated, monkeypatch):
    monkeypatch.setenv("SIMULATED_CLOCK_RATE", "1e6")
    with pytest.raises(QrunError, match="the clocks disagree"):
        run_all("def right(x): return x * 2", "calls: native")


def test_each_implementation_runs_only_where_it_can(simulated):
    write(
        "k.py", "import cupy\ndef double(x): return x * 2\ndef mine(x: cupy.ndarray): return x * 2"
    )
    results = measure(
        one("ops: k.py:double, impls: [reference, k.py:mine], shapes: 9, device: [cpu, cuda]", FEW)
    )
    assert [row["status"] for row in results.rows()] == ["ok", "skipped", "skipped", "ok"]
    assert [case.baseline for case in results.cases] == ["reference", "mine"]


def test_the_reference_may_be_on_the_gpu(simulated):
    write(
        "k.py",
        "import cupy\ndef theirs(x: cupy.ndarray): return x * 2\ndef right(x): return x + x\ndef wrong(x): return x",
    )
    results = measure(one("ops: k.py:theirs, impls: [k.py:right, k.py:wrong], shapes: 9", FEW))
    assert statuses(results) == {"right": "ok", "wrong": "wrong"}


@pytest.mark.skipif(
    HAS_CARD or not importlib.util.find_spec("torch"), reason="needs torch and no GPU"
)
def test_without_a_gpu_its_cases_are_skipped():
    rows = measure(one("ops: torch:exp, shapes: 9, device: [cpu, cuda]", FEW)).rows()
    assert [row["status"] for row in rows] == ["ok", "skipped"]
    assert rows[1]["reason"].startswith("there is no GPU")


@on_a_card("torch")
def test_torch_on_a_card():
    code = """
        class _Doubled(torch.autograd.Function):
            forward = staticmethod(lambda context, x: x * 2)
            backward = staticmethod(lambda context, y: y * 3)
        def eager(x): return x + x
        def make_graph(x): return torch.compile(eager, mode="reduce-overhead")
        def bad_backward(x): return _Doubled.apply(x)
    """
    rows = run_all(code, "dtypes: bf16, gradients: [false, true]", arrays="torch").rows()
    assert [row["status"] for row in rows] == ["ok"] * 5 + ["wrong"]
    assert rows[0]["peak_memory_bytes"] >= 2000 and rows[1]["compile_s"]
    assert not any(row["excess_cores"] for row in rows)


@on_a_card("jax")
def test_jax_on_a_card():
    code = """
        def make_jitted(x): return jax.jit(double)
        def make_donating(x): return jax.jit(double, donate_argnums=0)
        def memo(x, known={}): return known.setdefault(id(x), (x, x * 2))[1]
    """
    rows = run_all(code, "dtypes: f64, calls: [python, native]", arrays="jax").rows()
    assert [row["status"] for row in rows] == ["ok", "ok", "wrong"] * 2
    assert not any(row["excess_cores"] or row["lower_precision"] for row in rows)

"""Work that is queued, deferred or left to other threads is timed, or gets no ratio."""

import importlib.util
from pathlib import Path

import pytest
from suite_tools import measure, one, write

from qrun.kernels.core.cpus import usable_cpus
from qrun.runner.worker.timing import cpu_use, timed_call

ONCE = "settings: {iterations: 6, warmup: 0, memory: false}\n"


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"needs {module}")


def impls_of(benchmark, top=ONCE):
    (case,) = measure(one(benchmark, top)).cases
    return {impl.label: impl for impl in case.impls}


COUNTING = """
    import numpy as np
    def note(mark):
        with open("log", "a") as log: log.write(mark)
    def work(x):
        note("w")
        return x * 2
    def double(x): return {"y": [x * 2, None]}
"""


@pytest.mark.parametrize(
    "deferred",
    [
        "type('Deferred', (), {'__array__': lambda self, dtype=None, copy=None: work(x)})()",
        "__import__('concurrent.futures').futures.ThreadPoolExecutor(1).submit(work, x)",
        pytest.param("__import__('dask').delayed(work)(x)", marks=needs("dask")),
    ],
)
def test_every_timed_call_computes_a_deferred_result(deferred):
    lazy = f"\n    def lazy(x):\n        note('c')\n        return {{'y': [{deferred}, None]}}"
    write("k.py", COUNTING + lazy)
    assert impls_of("ops: k.py:double, impls: k.py:lazy, shapes: 9")["lazy"].status == "ok"
    log = Path("log").read_text()
    assert len(log) > 12
    assert log == "cw" * (len(log) // 2)


@needs("jax")
def test_jax_is_waited_for_and_keeps_to_one_thread():
    write(
        "k.py",
        """
        import jax, numpy as np
        product, last = jax.jit(lambda x: x @ x), []
        def plain(x): return x @ x
        def jitted(x):
            assert all(result.is_ready() for result in last)
            last[:] = [product(x)]
            return last[0]
        """,
    )
    jitted = impls_of("ops: k.py:plain, impls: k.py:jitted, shapes: 600x600")["jitted"]
    assert (jitted.status, jitted.excess_cores, len(jitted.replicates)) == ("ok", None, 6)


@needs("numexpr")
@needs("dask")
def test_numexpr_and_dask_are_bound_to_the_thread_count():
    write(
        "k.py",
        """
        import dask.array, numexpr
        numexpr.set_num_threads(4)
        def double(x): return x * 2
        def expression(x): return numexpr.evaluate("x * 2")
        def chunked(x): return dask.array.from_array(x, chunks=x.size // 4) * 2
        """,
    )
    impls = impls_of("ops: k.py:double, impls: [k.py:expression, k.py:chunked], shapes: 4e5")
    assert [(i.status, i.excess_cores) for i in impls.values()] == [("ok", None)] * 2
    assert impls["expression"].threads.items() >= {"numexpr": 1, "dask": 1}.items()


def test_work_that_is_left_running_in_a_thread_is_never_timed():
    write(
        "k.py",
        """
        import threading, time, numpy as np
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        def double(x): return x * 2
        def later(x, out):
            time.sleep(0.05)
            np.multiply(x, 2, out=out)
        def queued(x, out): pool.submit(later, x, out)
        def started(x):
            y = np.empty_like(x)
            threading.Thread(target=later, args=(x, y)).start()
            return y
        def spin():
            while True: pass
        def spins(x):
            threading.Thread(target=spin).start()
            return x * 2
        def waits(x, out): pool.submit(np.multiply, x, 2, out).result()
        """,
    )
    names = ["queued", "started", "spins", "waits"]
    listed = ", ".join(f"k.py:{name}" for name in names)
    impls = impls_of(f"ops: k.py:double, impls: [{listed}, reference], shapes: 1e5")
    assert [impl.status for impl in impls.values()] == ["wrong", "wrong", "wrong", "ok", "ok"]
    assert "goes on working" in impls["spins"].reason


@pytest.mark.parametrize(("cpu_per_wall", "excess"), [(1.0, None), (1.2, None), (1.9, 1.9)])
def test_cores_are_cpu_time_over_wall_time(monkeypatch, cpu_per_wall, excess):
    now = [0.0]
    monkeypatch.setattr(cpu_use, "perf_counter", lambda: now[0])
    monkeypatch.setattr(cpu_use, "process_time", lambda: now[0] * cpu_per_wall)
    monkeypatch.setattr(cpu_use, "_seconds_in_children", lambda: 0.0)
    assert cpu_use.excess_cores(lambda: now.append(now.pop() + 0.003), threads=1) == excess


@pytest.mark.skipif(usable_cpus() < 2, reason="needs two CPUs")
def test_a_row_that_takes_more_cores_than_its_case_allows_is_marked():
    # The second core's time is made up, since a busy machine may have none to give.
    write(
        "k.py",
        """
        import time
        from qrun.runner.worker.timing import cpu_use
        extra = [0.0]
        cpu_use.process_time = lambda: time.process_time() + extra[0]
        def double(x): return x * 2
        def greedy(x):
            extra[0] += 1.0
            return x * 2
        """,
    )
    impls = impls_of("ops: k.py:double, impls: [reference, k.py:greedy], shapes: 9")
    assert impls["reference"].excess_cores is None
    assert impls["greedy"].excess_cores > 1.25


def test_a_wait_for_a_core_that_ones_own_helper_holds_is_work(monkeypatch):
    monkeypatch.setattr(timed_call, "perf_counter", iter([0, 10]).__next__)
    monkeypatch.setattr(timed_call, "seconds_waiting_for_a_cpu", iter([0, 9]).__next__)
    monkeypatch.setattr(timed_call, "process_time", iter([0, 10]).__next__)
    assert timed_call.time_on_a_cpu(lambda calls: 10, 1) == 10


@needs("numexpr")
def test_a_function_that_resizes_a_pool_does_so_for_no_other():
    write(
        "k.py",
        """
        import numexpr
        def resizes(x):
            numexpr.set_num_threads(2)
            return x.copy()
        def innocent(x):
            assert numexpr.get_num_threads() == 1
            return x.copy()
        """,
    )
    rows = measure(one("ops: copy, shapes: 4, impls: [k.py:resizes, k.py:innocent]")).rows()
    assert [row["status"] for row in rows] == ["ok", "ok"]


def test_a_result_on_a_gpu_gets_no_time():
    write(
        "k.py",
        """
        class OnDevice:  # as CuPy's arrays behave
            __cuda_array_interface__ = {}
            def __array__(self, dtype=None, copy=None): raise TypeError("use .get()")
        def queues(x): return OnDevice()
        """,
    )
    queues, _ = measure(one("ops: copy, shapes: 4, impls: [k.py:queues, numpy]")).rows()
    assert (queues["status"], "on a GPU" in queues["reason"]) == ("skipped", True)

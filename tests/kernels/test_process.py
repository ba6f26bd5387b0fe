"""Threads, forks and the kernel cache."""

import ctypes
import os
import shutil
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from qrun import kernels as k
from qrun.kernels.core import cpus
from qrun.kernels.core.files import read_verified


def run_python(code, cwd=None, **env):
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env={**os.environ, **env}, cwd=cwd, capture_output=True, text=True, timeout=120,
    )  # fmt: skip
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_concurrent_callers_each_get_their_own_result():
    def work(seed):
        x = np.full(300_000, seed, np.float32)
        with k.threads(3):
            return all(
                (k.add(x, x) == 2 * seed).all() and k.sum(x) == seed * x.size for _ in range(30)
            )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_the_thread_limit_bounds_the_threads_started():
    counts = run_python("""
        import numpy as np, psutil
        from qrun import kernels as k
        x = np.ones(4_000_000)
        k.exp(x[:1])
        before = psutil.Process().num_threads()
        for limit, size in ((1, x.size), (3, 100), (3, x.size)):
            with k.threads(limit):
                k.exp(x[:size])
            print(psutil.Process().num_threads() - before)
    """)
    assert counts == ["0", "0", "2"]
    with pytest.raises(ValueError, match="at least 1"), k.threads(0):
        pass


def test_the_largest_frames_fit_a_thread_of_the_default_size_on_macos():
    assert (
        run_python("""
        import threading, numpy as np
        from qrun import kernels as k
        x = np.ones((1000, 1000), np.float32)
        def work(threads):
            with k.threads(threads):
                k.HistogramObserver().update(x[::2, ::2])
                print(k.add(x, x.T)[0, 0], k.sum(x[:, ::2], axis=0)[0], k.matmul(x[:9], x)[0, 0])
        work(1)
        threading.stack_size(512 * 1024)
        threading.Thread(target=work, args=[2]).start()
    """)
        == ["2.0", "1000.0", "1000.0"] * 2
    )


def test_a_caller_that_sleeps_on_a_slow_helper_is_woken():
    from qrun.kernels.runtime.compiler import native_address
    from qrun.kernels.runtime.native import addresses as runtime
    from qrun.kernels.runtime.native import pool

    def run_two_parts(pool_address, function):
        pool.run_parts(pool_address, function, 0, 2)

    started, finished = threading.Event(), []

    @ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)
    def work(argument, part, parts):
        if part:
            started.set()
            time.sleep(0.05)
        started.wait(30)
        finished.append(part)

    run = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)(native_address(run_two_parts, 2))
    for turn in range(1, 4):
        started.clear()
        run(runtime.ADDRESSES.pool, work)
        assert sorted(finished) == [0] * turn + [1] * turn


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_use_threads():
    assert run_python("""
        import os, numpy as np
        from qrun import kernels as k
        x = np.ones(4_000_000)
        with k.threads(2):
            k.add(x, x)
            if os.fork() == 0:
                os._exit(int(k.sum(k.add(x, x)) != 8e6))
        print(os.wait()[1])
    """) == ["0"]


def test_importing_the_kernels_does_not_import_numba():
    assert run_python("import sys, qrun.kernels; print('numba' in sys.modules)") == ["False"]


def test_a_second_process_compiles_nothing_until_a_source_changes(tmp_path):
    package = tmp_path / "qrun" / "kernels"
    shutil.copytree(Path(k.__file__).parent, package)
    (tmp_path / "qrun" / "__init__.py").touch()
    program = """
        import numpy as np
        from numba.core import event
        from qrun import kernels as k
        with event.install_recorder("numba:compile") as compiled:
            print(k.relu(np.float32([-2, 0, 1])[::2])[0], len(compiled.buffer) > 0)
    """
    options = {"cwd": tmp_path, "QRUN_CACHE_DIR": str(tmp_path / "cache")}
    assert run_python(program, **options) == ["0.0", "True"]
    assert run_python(program, **options) == ["0.0", "False"]
    callee = package / "vector" / "values.py"
    callee.write_text(callee.read_text().replace("where(x < bound, bound, x)", "x"))
    (tmp_path / "a file").touch()
    assert run_python(program, **options) == ["-2.0", "True"]
    options["QRUN_CACHE_DIR"] = str(tmp_path / "a file" / "cannot be written")
    assert run_python(program, **options) == ["-2.0", "True"]


def test_damaged_cache_entries_are_rebuilt(tmp_path):
    program = """
        import ctypes
        from qrun.kernels.runtime.compiler import traced_address
        from qrun.kernels.vector.memory import store
        from qrun.kernels.vector.values import constant
        address = traced_address("marker", lambda frame: store(frame, constant(0x1122334455)))
        word = ctypes.c_int64()
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(ctypes.byref(word))
        print(hex(word.value))
    """
    run_python(program, QRUN_CACHE_DIR=str(tmp_path))
    (entry,) = tmp_path.rglob("marker")
    whole = entry.read_bytes()
    for damaged in (whole[:1000], whole.replace(b"\x55\x44\x33\x22", b"\x54\x44\x33\x22")):
        entry.write_bytes(damaged)
        assert run_python(program, QRUN_CACHE_DIR=str(tmp_path)) == ["0x1122334455"]
        assert read_verified(entry)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "100000 100000", "job/step/cpu.max": "max 100000"}),
        (
            "3:cpu,cpuacct:/hidden",
            {"cpu/cpu.cfs_quota_us": "150000", "cpu/cpu.cfs_period_us": "100000"},
        ),
    ],
)
def test_a_containers_quota_limits_the_usable_cpus(tmp_path, monkeypatch, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cpus, "CGROUPS", tmp_path)
    monkeypatch.setattr(cpus, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    assert cpus.usable_cpus() == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_while_another_thread_loads_a_kernel_leaves_the_child_able_to():
    program = """
import os, signal, threading, numpy as np
from qrun import kernels as k
import logging  # whose lock a fork takes, and importing numba needs
loader = threading.Thread(target=k.sum, args=[np.ones(3, np.float32)])
loader.start()
while loader.is_alive():
    loader.join(0.05)
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(int(k.sum(np.ones(3, np.float32)) != 3))
    assert os.waitpid(child, 0)[1] == 0
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)

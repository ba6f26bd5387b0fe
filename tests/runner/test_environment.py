"""What the timed process finds in its environment."""

import json
import os
import sys
from pathlib import Path
from types import ModuleType

import pytest
from suite_tools import measure, one, qrun, read_csv, write

from qrun.kernels.core.cpus import usable_cpus
from qrun.runner.execute.workers import WORKERS

RECORDS_ITS_ENVIRONMENT = """
    import json, os, psutil
    at_import = dict(os.environ)
    def f(x):
        workers = [p for p in psutil.Process().parent().children() if "qrun.runner.worker" in p.cmdline()]
        with open(f"seen.{x.size}.{os.getpid()}", "w") as file:
            json.dump(at_import | {"workers": len(workers)}, file)
        return x.copy()
"""


def seen(size):
    return [json.loads(path.read_text()) for path in Path().glob(f"seen.{size}.*")]


@pytest.mark.skipif(usable_cpus() < 2, reason="needs two CPUs")
def test_pools_that_are_sized_once_get_each_cases_thread_count(monkeypatch):
    monkeypatch.setenv("RAYON_NUM_THREADS", "7")
    write("k.py", RECORDS_ITS_ENVIRONMENT)
    rows = "[{shapes: 2, threads: 2}, {shapes: 1, threads: 1}, {shapes: 3, threads: 2}]"
    results = measure(one(f"ops: copy, impls: k.py:f, rows: {rows}"))
    assert [case.threads for case in results.cases] == [2, 1, 2]
    names = "PJRT_NPROC RAYON_NUM_THREADS POLARS_MAX_THREADS TF_NUM_INTRAOP_THREADS TF_NUM_INTEROP_THREADS VECLIB_MAXIMUM_THREADS OMP_NUM_THREADS"
    for size, threads in ((1, "1"), (2, "2"), (3, "2")):
        assert {own[name] for own in seen(size) for name in names.split()} == {threads}
        assert {own["workers"] for own in seen(size)} == {WORKERS + 1}  # with the checker


@pytest.mark.parametrize("is_under_dask", [True, False])
def test_only_dasks_own_allocator_setting_is_dropped(is_under_dask, monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    monkeypatch.setitem(sys.modules, "distributed", ModuleType("distributed"))
    if not is_under_dask:
        del sys.modules["distributed"]
    write("k.py", RECORDS_ITS_ENVIRONMENT)
    measure(one("ops: copy, impls: k.py:f, shapes: 1", "settings: {time: 0}\n"))
    assert ["MALLOC_TRIM_THRESHOLD_" in own for own in seen(1)] == [not is_under_dask]


def test_numba_disable_jit_is_mentioned_and_nothing_is_timed_uncompiled():
    write("k.py", "import numba\n@numba.njit\ndef f(x): return x + 0")
    suite = one("ops: copy, shapes: 4, impls: [numba, k.py:f]", "settings: {time: 0}\n")
    result = qrun(write("s.yaml", suite), env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert (result.returncode, "NUMBA_DISABLE_JIT" in result.stderr) == (0, True)
    assert float(read_csv("reports/s.csv")[1]["compile_s"]) > 0


@pytest.mark.parametrize(
    "line",
    [
        "import os; os.environ['NUMBA_DISABLE_JIT'] = '1'",
        "import numba; numba.config.DISABLE_JIT = True",
    ],
)
def test_a_file_that_turns_compiling_off_is_refused(line):
    write("k.py", f"{line}\ndef f(x): return x + 0")
    result = qrun(write("s.yaml", one("ops: copy, shapes: 4, impls: k.py:f")))
    assert (result.returncode, "sets NUMBA_DISABLE_JIT" in result.stderr) == (2, True)


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_large_package_on_pythonpath_imports(is_installed):
    write("target/big/__init__.py", "ONE = 1")
    for number in range(600):
        write(f"target/big/m{number}.py", f"from . import m{number + 1}")
    if is_installed:
        write("target/big-1.dist-info/RECORD", "big/__init__.py,,")
    write("k.py", "import big\ndef f(x): return x * big.ONE")
    suite = one("ops: copy, shapes: 4, impls: k.py:f", "settings: {time: 0}\n")
    result = qrun(write("s.yaml", suite), env=os.environ | {"PYTHONPATH": "target"})
    assert result.returncode == 0, result.stdout + result.stderr

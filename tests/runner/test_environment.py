"""What the timed process finds in its environment."""

import json
import sys
from pathlib import Path
from types import ModuleType

import pytest
from suite_tools import measure, one, write

from qrun.kernels.cpus import usable_cpus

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
        assert {own["workers"] for own in seen(size)} == {4}


@pytest.mark.parametrize("is_under_dask", [True, False])
def test_only_dasks_own_allocator_setting_is_dropped(is_under_dask, monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    monkeypatch.setitem(sys.modules, "distributed", ModuleType("distributed"))
    if not is_under_dask:
        del sys.modules["distributed"]
    write("k.py", RECORDS_ITS_ENVIRONMENT)
    measure(one("ops: copy, impls: k.py:f, shapes: 1", "settings: {time: 0}\n"))
    assert ["MALLOC_TRIM_THRESHOLD_" in own for own in seen(1)] == [not is_under_dask]

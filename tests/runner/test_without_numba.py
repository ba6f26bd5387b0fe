"""Where numba and llvmlite are absent or broken, all that needs no machine code still works."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from suite_tools import BRIEF, qrun, read_csv, write

REASON = "qrun's kernels need numba, which cannot be imported ({})"


def environment_where_imports_raise(error):
    for package in ("numba", "llvmlite"):
        write(f"broken/{package}/__init__.py", f"raise {error}('SECRET')")
    folders = {"PYTHONPATH": "broken", "QRUN_CACHE_DIR": "cache"}
    return os.environ | {name: str(Path(folder).resolve()) for name, folder in folders.items()}


def rows_of(benchmarks, error):
    write("s.yaml", f"{BRIEF}benchmarks:\n" + "".join(f"  - {{{b}}}\n" for b in benchmarks))
    finished = qrun("s.yaml", env=environment_where_imports_raise(error))
    assert finished.returncode == 0, finished.stdout + finished.stderr
    reports = {path.suffix: path.read_text() for path in Path("reports").glob("s.*")}
    assert {".csv", ".html", ".json", ".md"} <= set(reports)
    assert not any("SECRET" in text for text in reports.values())
    return read_csv("reports/s.csv")


def test_a_suite_of_numpy_functions_runs():
    write(
        "k.py",
        """
        import numpy as np
        def plain(x): return x * x
        def squared(x, out): np.square(x, out=out)
        """,
    )
    benchmark = "ops: k.py:plain, impls: [reference, k.py:squared], shapes: 100"
    rows = rows_of([benchmark, f"{benchmark}, cache: cold"], "ModuleNotFoundError")
    assert [(row["status"], float(row["median_ns"]) > 0) for row in rows] == [("ok", True)] * 4


def test_numba_rows_are_skipped_with_the_reason_and_the_others_are_timed():
    benchmarks = [
        "ops: [add, sum, matmul], impls: [numba, numpy], shapes: 8x8",
        "ops: [quantize, dequantize], impls: [numba, reference], shapes: 2x32, params: {format: [q4_0, int8]}",
        "ops: observe, impls: [numba, reference], shapes: 64",
    ]
    rows = rows_of(benchmarks, "OSError")
    ours, others = ([row for row in rows if (row["impl"] == "numba") == side] for side in (1, 0))
    assert [(row["status"], row["reason"]) for row in ours] == [
        ("skipped", REASON.format("OSError"))
    ] * 8
    assert [(row["status"], float(row["median_ns"]) > 0) for row in others] == [("ok", True)] * 8


@pytest.mark.parametrize("error", ["ModuleNotFoundError", "RuntimeError"])
def test_records_work_and_whatever_needs_machine_code_is_unsupported(error):
    program = """
from functools import partial
import numpy as np
from qrun import kernels as k
from qrun.kernels import probes
from qrun.runner.machine.microbenchmarks import measure_limits

def refuse(call):
    try:
        call()
    except k.Unsupported as reason:
        print(reason)

for name, record in k.OPS.items():
    for format in ["q4_0", "int8"][: 1 + ("symmetric" in record.params)]:
        given = {"format": format} if "format" in record.params else {}
        params = record.checked_params(given)
        op = record.variant(params)
        dtypes = op.operand_dtypes([op.dtypes[-1]] * op.inputs)
        shapes = [(32, 32), (32,), (32,)][: op.inputs]
        values = [np.ones(s, d.removeprefix("q")) for s, d in zip(shapes, dtypes)]
        inputs = op.assemble(op.prepare(values, params))
        op.result_shape(shapes, params), op.flop_count(shapes, params), op.oracle(inputs, params)
    refuse(partial(getattr(k, name), *inputs, **given))
refuse(partial(k.MseObserver().update, np.ones(3)))
refuse(probes.is_x86)
refuse(partial(probes.multiply_adds, 1))
refuse(partial(measure_limits, 2**20, 2**16, 1))
print(len(k.OPS) + 4)
"""
    environment = environment_where_imports_raise(error)
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    *reasons, calls = printed.splitlines()
    assert reasons == [REASON.format(error)] * int(calls)

"""Print the block kernels against ggml, as the tables of docs/performance.md."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from qrun.kernels.blocks.formats import FORMATS
from qrun.runner import run

OPS = ["quantize", "dequantize", "vec_dot"]
USUAL_SIZE = 65536
COMPILE_TIMES = """
import time, numpy as np
from qrun import kernels as k
from qrun.kernels.blocks.formats import FORMATS
x = np.ones(256, np.float32)
k.dequantize(k.quantize(x, "f16"), "f16")
for name, format in FORMATS.items():
    start = time.perf_counter()
    k.dequantize(packed := k.quantize(x, name), name)
    format.partner and k.vec_dot(packed, k.quantize_dot(x, name), name)
    print(time.perf_counter() - start, name)
"""


def measured(folder, **benchmark):
    path = Path(folder, "other.yaml")
    settings = {"memory": False, "time": "100ms"}
    path.write_text(
        json.dumps(
            {
                "settings": settings,
                "benchmarks": [{"params": {"format": list(FORMATS)}, **benchmark}],
            }
        )
    )
    return rows_of(path)


def rows_of(suite):
    results = run(suite, out=None, quiet=True)
    assert not results.failures()
    print(*results.misses(), sep="\n")
    return [
        row | {"format": row["params"].removeprefix("format=")}
        for row in results.rows()
        if row["impl"] == "numba"
    ]


def summary(rows):
    worst = min(rows, key=lambda row: row["speedup"])
    return f"{geometric_mean(row['speedup'] for row in rows):.2f}x, {worst['speedup']:.2f}x ({worst['format']})"


def against_ggml():
    rows = rows_of(Path(__file__).with_name("blocks.yaml"))
    print(f"| Format | {' | '.join(OPS)} |\n|---|---|---|---|")
    for name in FORMATS:
        own = {r["op"]: r for r in rows if (r["format"], r["shape"]) == (name, str(USUAL_SIZE))}
        cells = [
            f"{32 * own[op]['median_ns'] / USUAL_SIZE:.3g} ns, {own[op]['speedup'] or 0:.3g}x"
            if op in own
            else ""
            for op in OPS
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    print(f"\n| Values | {' | '.join(OPS)} |\n|---|---|---|---|")
    for size in sorted({int(row["shape"]) for row in rows}):
        cells = [
            summary([r for r in rows if (r["op"], r["shape"]) == (op, str(size)) and r["speedup"]])
            for op in OPS
        ]
        print(f"| {size:,} | {' | '.join(cells)} |")


def other_figures(folder):
    from_python = measured(folder, ops=OPS, shapes=USUAL_SIZE)
    for op in OPS:
        print(
            f"{op} from Python: {summary([row for row in from_python if row['op'] == op and row['speedup']])}"
        )
    for threads in (1, 2):
        rows = measured(folder, ops="matvec", shapes="1021x4352/4352", threads=threads)
        print(f"matvec, {threads} threads: {summary([row for row in rows if row['speedup']])}")
    rows = measured(folder, ops="quantize", shapes=2**20, impls="numba", threads=[1, 2])
    gains = {
        one["format"]: one["median_ns"] / two["median_ns"]
        for one, two in zip(rows[::2], rows[1::2], strict=True)
    }
    print(
        "two threads:",
        ", ".join(f"{name} {gain:.2f}x" for name, gain in gains.items() if name.endswith("_K")),
    )
    environment = os.environ | {"QRUN_CACHE_DIR": str(Path(folder, "cache"))}
    lines = subprocess.check_output(
        [sys.executable, "-c", COMPILE_TIMES], env=environment, text=True
    ).splitlines()
    print(
        "slowest to compile: {:.1f} s ({})".format(
            *max((float(line.split()[0]), line.split()[1]) for line in lines)
        )
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        against_ggml()
        other_figures(scratch)

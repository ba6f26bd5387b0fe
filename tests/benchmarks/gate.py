"""Print how often `--against` raises a false alarm, and how often it finds 5%.

Usage: python tests/benchmarks/gate.py [RUNS]. Three bursty processes run beside it.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trust import neighbour

from qrun.runner import load
from qrun.runner.report.render import Report

KERNELS = """
import numba
import numpy as np

@numba.njit
def chain(x, steps):
    value = 1.0
    for _ in range(steps + EXTRA * steps // 100 * (steps == 13000)):
        value = value * 0.999 + x[0]
    return value > 0

@numba.njit
def axpy(x, y, out):
    for i in range(x.size):
        out[i] = 2 * x[i] + y[i]

def softplus(x):
    return np.log1p(np.exp(x))

def interpreted(x):
    return sum(x.tolist())
"""
SUITE = """
benchmarks:
  - {ops: k.py:chain, shapes: 1, params: {steps: {from: 1000, to: 20000, step: 1000}}}
  - {ops: k.py:axpy, shapes: {from: 2^8, to: 2^19, times: 2}}
  - {ops: k.py:softplus, shapes: {from: 2^8, to: 2^17, times: 2}}
  - {ops: k.py:interpreted, shapes: {from: 2^6, to: 2^13, times: 2}}
"""
SLOWED = "k.py:chain:1:float32:steps=13000"


def regressions(folder, extra):
    (folder / "k.py").write_text(f"EXTRA = {extra}\n{KERNELS}")
    done = subprocess.run(
        [sys.executable, "-m", "qrun.runner", "s.yaml", "--against", "HEAD"],
        cwd=folder,
        capture_output=True,
    )
    results = load(folder / "reports/s.against.json")
    named = {
        c.row.case.id: round(1 / c.speedup.value, 3)
        for c in Report(results).changes.comparison.regressions
    }
    assert (len(results.cases), done.returncode) == (50, 3 * bool(named)), done.stderr
    return named


def main(folder, runs):
    (folder / "s.yaml").write_text(SUITE)
    (folder / "k.py").write_text(f"EXTRA = 0\n{KERNELS}")
    for command in ("init", "add .", "-c user.name=t -c user.email=t@example.com commit -m x"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True, capture_output=True)
    regressions(folder, 0)  # measures the machine's limits while it is quiet
    for seed in range(3):
        multiprocessing.Process(target=neighbour, args=[seed], daemon=True).start()
    alarms = found = 0
    for number in range(1, runs + 1):
        start = time.monotonic()
        unchanged, slowed = regressions(folder, 0), regressions(folder, 5)
        alarms, found = alarms + bool(unchanged), found + (list(slowed) == [SLOWED])
        print(
            f"after {number}: {alarms} false alarms, {found} found alone, {(time.monotonic() - start) / 2:.0f} s a run",
            unchanged,
            slowed,
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 20)

"""Each library's figure from qrun, beside a careful timing in that library's own idiom.

    python tests/benchmarks/by_hand.py [--gpu] [--turns N]

A shared machine's speed drifts, so qrun's workers and a process that times by hand stay alive and
take turns, and the median of their ratios is shown. The target is 5%, for calls over 20 us.

With --gpu, `calls: python` is set beside a loop that waits after each call, and cold `calls: native`
beside Triton's do_bench. Then a kernel is timed against itself, and against 1% more work.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import numpy as np
lazy import cupy
lazy import jax
lazy import torch
lazy from torch.utils import benchmark
lazy from triton.testing import do_bench

from qrun.runner.core.statistics import speedup_of, time_of, verdict_of
from qrun.runner.execute.environment import worker_environment
from qrun.runner.execute.planning import Options, make_plans
from qrun.runner.execute.schedule import Schedule

EXAMPLES = Path(__file__).resolve().parents[2] / "suites" / "examples"
NORM, KERNELS = EXAMPLES / "rms_norm.py", EXAMPLES / "rms_norm_kernels.py"
IMPLS = {
    "numpy": {"call": f"{NORM}:plain", "arrays": "numpy"},
    "eager": {"call": f"{NORM}:in_torch", "arrays": "torch"},
    "compiled": {"make": f"{NORM}:compiled", "arrays": "torch"},
    "jitted": {"make": f"{NORM}:jitted", "arrays": "jax"},
    "triton": {"make": f"{KERNELS}:in_triton", "arrays": "torch"},
    "cupy": {"make": f"{KERNELS}:in_cupy", "arrays": "cupy"},
}
ON_CPU = [
    {"impls": [label], "shapes": f"{rows}x1024/1024"}
    for label in ("numpy", "eager", "compiled", "jitted")
    for rows in (128, 1024)
]
ON_GPU = [
    {"impls": ["eager", "compiled", "jitted", "triton", "cupy"], "shapes": "2048x4096/4096"},
    # do_bench sees only torch's stream, in which JAX does not work.
    {"impls": ["eager", "compiled", "triton", "cupy"], "shapes": "8192x4096/4096"}
    | {"calls": "native", "cache": "cold"},
]


@contextmanager
def planned(folder, benchmarks):
    """The cases, and a function that measures one of them in workers that stay alive."""
    suite = folder / "suite.yaml"
    suite.write_text(json.dumps({"benchmarks": benchmarks}))
    with ExitStack() as resources:
        (plan,) = make_plans([str(suite)], Options(), resources)
        schedule = Schedule(plan.workers, plan.context)

        def measure(case):
            (result,) = schedule.run([case])
            assert all(impl.status == "ok" for impl in result.impls), result.impls
            return result

        yield plan.cases, measure


def timeit_ns(statement, names):
    timer = timeit.Timer(statement, globals=names)
    calls = max(1, round(2e-3 / (timer.timeit(5) / 5)))
    return statistics.median(timer.repeat(50, calls)) / calls * 1e9


def aligned(values):
    """As torch and JAX allocate, and as qrun does."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    array = np.ndarray(values.shape, values.dtype, memory, -memory.ctypes.data % 64)
    array[...] = values
    return array


def operands(label, shape, device):
    """New ones for each turn, since where they lie in memory changes a time by several percent."""
    place = {
        "numpy": aligned,
        "torch": lambda x: torch.tensor(x, device=device),
        "jax": lambda x: jax.numpy.array(x),
        "cupy": lambda x: cupy.asarray(x),
    }[IMPLS[label]["arrays"]]
    shapes = [shape, shape[-1], *([shape] if label in ("triton", "cupy") else [])]
    return [place(np.random.default_rng(0).standard_normal(size, np.float32)) for size in shapes]


@cache
def function_for(label, shape, device):
    impl = IMPLS[label]
    file, _, name = (impl.get("call") or impl["make"]).rpartition(":")
    function = getattr(importlib.import_module(Path(file).stem), name)
    if label == "compiled":
        torch.compiler.reset()
    return function(*operands(label, shape, device)[:2]) if "make" in impl else function


def by_hand(label, shape, device, calls):
    f, args = function_for(label, tuple(shape), device), operands(label, shape, device)
    names, arrays = {"f": f, "args": args}, IMPLS[label]["arrays"]
    f(*args)
    if calls == "native":
        return 1e6 * do_bench(lambda: f(*args), return_mode="median")
    if arrays == "jax":
        return timeit_ns("f(*args).block_until_ready()", names)
    if device == "cuda":
        # torch.cuda.synchronize adds several microseconds of Python to this same call.
        return timeit_ns("f(*args); wait()", names | {"wait": cupy.cuda.runtime.deviceSynchronize})
    if arrays == "torch":
        timer = benchmark.Timer("f(*args)", globals=names)
        return 1e9 * timer.blocked_autorange(min_run_time=0.1).median
    return timeit_ns("f(*args)", names)


def answer_requests():
    sys.path.insert(0, str(EXAMPLES))
    bytes(2**25 - 2**16)  # settles glibc's mmap threshold, as qrun's workers do
    for line in sys.stdin:
        print(by_hand(*json.loads(line)), flush=True)


def compare(folder, rows, device, turns):
    benchmarks = [
        row
        | {"name": f"b{number}", "ops": f"{NORM}:plain", "device": device}
        | {"impls": [{label: IMPLS[label]} for label in row["impls"]]}
        | {"settings": {"memory": False}}
        for number, row in enumerate(rows)
    ]
    command = [sys.executable, __file__, "--answer"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = worker_environment(folder / "hand", 1)
    print(f"{'':28}{'qrun':>10}{'by hand':>10}  median ratio, and its quartiles")
    with (
        planned(folder, benchmarks) as (cases, measure),
        subprocess.Popen(command, env=environment, **pipes) as hand,
    ):
        for case in cases:
            shape, pairs = case.inputs[0].shape, {}
            for _ in range(turns):
                for impl in measure(case).impls:
                    request = [impl.label, shape, device, case.config.calls]
                    print(json.dumps(request), file=hand.stdin, flush=True)
                    pair = time_of(impl.replicates).value, float(hand.stdout.readline())
                    pairs.setdefault(impl.label, []).append(pair)
            for label, found in pairs.items():
                low, middle, high = np.percentile(
                    [ours / theirs for ours, theirs in found], [25, 50, 75]
                )
                times = "".join(f"{time / 1e3:7.1f} us" for time in np.median(found, axis=0))
                where = f"{label} {shape[0]}x{shape[1]} {case.config.calls}"
                print(f"{where:28}{times}  {middle:.3f} ({low:.2f} to {high:.2f})", flush=True)


# It converges, so the result is the same for either number of turns.
PAIR = """
import cupy
_kernel = cupy.ElementwiseKernel(
    "T x, int32 turns", "T y", "T s = x; for (int i = 0; i < turns; i++) s = s * T(0.5) + x; y = s"
)
def double(x): return 2 * x
def converge(x: cupy.ndarray, out, turns): _kernel(x, turns, out)
"""
TURNS, SAMPLING_MS, REPEATS = 2000, 60, 10


def one_percent(folder):
    """do_bench takes 125 ms for a figure, so half its time for a pair is 62 ms for each."""
    (folder / "pair.py").write_text(PAIR)
    settings = {"margin": "0.5%", "precision": "0.2%", "time": f"{SAMPLING_MS}ms", "memory": False}
    benchmarks = [
        {"name": name, "ops": "pair.py:double", "shapes": 2**20, "settings": settings}
        | {"device": "cuda", "calls": "native"}
        | {"impls": [{label: {"call": "pair.py:converge", "params": {"turns": count}}} for label, count in [("base", TURNS), (name, turns)]]}
        for name, turns in [("same", TURNS), ("more", TURNS + TURNS // 100)]
    ]  # fmt: skip
    with planned(folder, benchmarks) as (cases, measure):
        for case in cases:
            measure(case)  # starts the workers' GPU, and compiles
            start, ratios = time.perf_counter(), []
            for _ in range(REPEATS):
                base, other = measure(case).impls
                ratios.append(speedup_of(other.replicates, base.replicates))
            verdicts = Counter(verdict_of(ratio, case.settings.margin) for ratio in ratios)
            print(
                f"{other.label}: {dict(verdicts)} at {time_of(base.replicates).value / 1e3:.1f} us; "
                f"intervals within {min(r.low for r in ratios):.4f} to {max(r.high for r in ratios):.4f}; "
                f"at most {2 * SAMPLING_MS} ms of sampling, and "
                f"{(time.perf_counter() - start) / REPEATS:.2f} s with the checks",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--turns", type=int, default=21)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the parts to run")
    parser.add_argument("--answer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.answer:
        return answer_requests()
    parts = ON_GPU if options.gpu else ON_CPU
    wanted = options.only or range(len(parts) + options.gpu)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder / "inductor"))
        if rows := [row for number, row in enumerate(parts) if number in wanted]:
            compare(folder, rows, "cuda" if options.gpu else "cpu", options.turns)
        if options.gpu and len(parts) in wanted:
            one_percent(folder)
    return None


if __name__ == "__main__":
    main()

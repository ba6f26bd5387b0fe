"""Each library's figure from qrun, beside a careful timing in that library's own idiom.

    python tests/benchmarks/by_hand.py [--gpu]

The two take turns several times, since a shared machine's speed drifts, and the median of their
ratios is shown. The target is 5%, for calls over 20 us. With --gpu, `calls: python` is set beside
a loop that waits after each call, and cold `calls: native` beside Triton's do_bench.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

from qrun.runner import run
from qrun.runner.execute.environment import worker_environment

EXAMPLES = Path(__file__).parents[2] / "suites" / "examples"
NORM, KERNELS = EXAMPLES / "rms_norm.py", EXAMPLES / "rms_norm_kernels.py"
# By label: the function, the key that names it, and its arrays.
ON_CPU = {
    "numpy": (f"{NORM}:plain", "call", "numpy"),
    "eager": (f"{NORM}:in_torch", "call", "torch"),
    "compiled": (f"{NORM}:compiled", "make", "torch"),
    "jitted": (f"{NORM}:jitted", "make", "jax"),
}
ON_GPU = {label: impl for label, impl in ON_CPU.items() if label != "numpy"} | {
    "triton": (f"{KERNELS}:in_triton", "make", "torch"),
    "cupy": (f"{KERNELS}:in_cupy", "make", "cupy"),
}
SHAPES = {False: [(64, 1024), (1024, 1024)], True: [(8192, 4096)]}


def by_qrun(folder, benchmark):
    (folder / "suite.yaml").write_text(json.dumps({"benchmarks": [benchmark]}))
    return run(str(folder / "suite.yaml"), out=None, quiet=True)


def qruns_figures(folder, on_gpu):
    impls = ON_GPU if on_gpu else ON_CPU
    benchmark = {
        "ops": f"{NORM}:plain",
        "impls": [{label: {key: f, "arrays": arrays}} for label, (f, key, arrays) in impls.items()],
        "shapes": [f"{m}x{k}/{k}" for m, k in SHAPES[on_gpu]],
        "settings": {"memory": False},
    }
    if on_gpu:
        benchmark |= {"device": "cuda", "rows": [{"calls": "python"}, {"calls": "native", "cache": "cold"}]}
    return {
        f"{row['impl']} {row['shape'].partition('/')[0]} {row['calls']}": row["median_ns"]
        for row in by_qrun(folder, benchmark).rows()
    }


def _timeit_ns(statement, names):
    timer = timeit.Timer(statement, globals=names)
    calls = max(1, round(2e-3 / (timer.timeit(20) / 20)))
    return statistics.median(timer.repeat(150, calls)) / calls * 1e9


def _aligned(values):
    """As torch and JAX allocate, and as qrun does."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    array = np.ndarray(values.shape, values.dtype, memory, -memory.ctypes.data % 64)
    array[...] = values
    return array


def figures_by_hand(on_gpu):
    import importlib

    import jax
    import torch
    from torch.utils import benchmark

    sys.path.insert(0, str(EXAMPLES))
    bytes(2**25 - 2**16)  # settles glibc's mmap threshold, as qrun's workers do
    place = {
        "numpy": _aligned,
        "torch": lambda x: torch.tensor(x, device="cuda" if on_gpu else "cpu"),
        "jax": jax.numpy.array,
        "cupy": lambda x: importlib.import_module("cupy").asarray(x),
    }
    figures, rng = {}, np.random.default_rng(0)
    for m, k in SHAPES[on_gpu]:
        torch.compiler.reset()
        for label, (written, key, arrays) in (ON_GPU if on_gpu else ON_CPU).items():
            file, _, name = written.rpartition(":")
            f = getattr(importlib.import_module(Path(file).stem), name)
            args = [place[arrays](rng.standard_normal(shape, np.float32)) for shape in ((m, k), k)]
            f = f(*args) if key == "make" else f
            if label in ("triton", "cupy"):
                args.append(place[arrays](np.zeros((m, k), np.float32)))
            jax.block_until_ready(f(*args))
            names, where = {"f": f, "args": args, "torch": torch}, f"{label} {m}x{k}"
            if arrays == "jax":
                figures[f"{where} python"] = _timeit_ns("f(*args).block_until_ready()", names)
            elif on_gpu:
                figures[f"{where} python"] = _timeit_ns("f(*args); torch.cuda.synchronize()", names)
                do_bench = importlib.import_module("triton.testing").do_bench
                figures[f"{where} native"] = 1e6 * do_bench(lambda: f(*args), return_mode="median")  # noqa: B023
            elif arrays == "torch":
                timer = benchmark.Timer("f(*args)", globals=names)
                figures[f"{where} python"] = 1e9 * timer.blocked_autorange(min_run_time=0.4).median
            else:
                figures[f"{where} python"] = _timeit_ns("f(*args)", names)
    return figures


ONE_PERCENT = """
import torch
def scale(x: torch.Tensor, out, extra=0):
    torch.mul(x, 2, out=out)
def part(x: torch.Tensor, out, extra=0):
    count = x.numel() * (100 + extra) // 101
    torch.mul(x[:count], 2, out=out[:count])
def always(result, expected, x):
    return True
"""


def one_percent(folder):
    """A kernel of about 50 us against itself, and against itself on 1% more values."""
    (folder / "pair.py").write_text(ONE_PERCENT)
    extras = {"base": 0, "same": 0, "more": 1}
    for other in ("same", "more"):
        impls = [{label: {"call": "pair.py:part", "params": {"extra": extras[label]}}} for label in ("base", other)]
        settings = {"margin": "0.5%", "precision": "0.2%", "time": "60ms", "memory": False}
        benchmark = {"ops": "pair.py:scale", "impls": impls, "check": "pair.py:always", "shapes": 101 * 2**18}
        start = time.perf_counter()
        rows = by_qrun(folder, benchmark | {"device": "cuda", "calls": "native", "settings": settings}).rows()
        row, busy_ms = rows[1], sum(r["timed_calls"] * r["median_ns"] for r in rows) / 1e6
        print(
            f"{other}: {row['verdict']}, {row['speedup_low']:.4f} to {row['speedup_high']:.4f}, at "
            f"{row['median_ns'] / 1e3:.1f} us; at most 120 ms of sampling, {busy_ms:.0f} ms of timed "
            f"kernels, {time.perf_counter() - start:.0f} s in all"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--by-hand", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.by_hand:
        print(json.dumps(figures_by_hand(options.gpu)))
        return
    with tempfile.TemporaryDirectory() as name:
        folder, pairs = Path(name), {}
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder / "inductor"))
        for _ in range(options.turns):
            ours = qruns_figures(folder, options.gpu)
            command = [sys.executable, *sys.argv, "--by-hand"]
            output = subprocess.check_output(command, env=worker_environment(folder / "hand", 1))
            for where, figure in json.loads(output.splitlines()[-1]).items():
                pairs.setdefault(where, []).append((ours[where], figure))
        print(f"{'':28}{'qrun':>10}{'by hand':>10}  ratio, and its range")
        for where, found in pairs.items():
            ratios = [ours / theirs for ours, theirs in found]
            times = "".join(f"{statistics.median(side) / 1e3:7.1f} us" for side in zip(*found, strict=True))
            print(f"{where:28}{times}  {statistics.median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f})")
        if options.gpu:
            one_percent(folder)


if __name__ == "__main__":
    main()

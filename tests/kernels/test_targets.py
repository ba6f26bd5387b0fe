import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TARGET_TESTS = [
    "test_every_op.py",
    "test_accuracy.py",
    "test_reductions.py",
    "test_ranges.py",
    "test_matmul.py",
    "test_named_ops.py",
    "test_bounds.py",
    "test_blocks.py",
    "test_affine.py",
]


def run_for(cpu):
    files = [Path(__file__).with_name(name) for name in TARGET_TESTS]
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *files],
        env={**os.environ, "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""},
        capture_output=True,
        text=True,
    )


def test_kernels_are_right_on_other_cpus():
    """Side by side, since each spends most of its time compiling on one core."""
    from qrun.kernels.runtime.compiler import cpu_features

    # Without AVX-512, the other tests already take the paths that Haswell does.
    wanted = "avx2" if os.environ.get("QRUN_TEST_EVERYTHING") else "avx512f"
    cpus = ["generic", *["haswell"] * (wanted in cpu_features())]
    with ThreadPoolExecutor() as pool:
        for cpu, result in zip(cpus, pool.map(run_for, cpus), strict=True):
            assert result.returncode == 0, f"{cpu}: {result.stdout[-4000:]}{result.stderr[-4000:]}"

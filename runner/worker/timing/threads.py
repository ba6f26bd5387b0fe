"""Every library's thread count, and the core that a visit runs on."""

import os
import sys
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

lazy from threadpoolctl import ThreadpoolController

from qrun.runner.backends import imported_backends
from qrun.runner.core.kernels import LIMIT

CPUS = Path("/sys/devices/system/cpu")
SPEED_FILES = ("cpufreq/cpuinfo_max_freq", "cpu_capacity")


@lru_cache(maxsize=1)
def _native_pools(module_count: int) -> Any:
    """Looking for BLAS and OpenMP is slow, and only an import can bring a new one."""
    return ThreadpoolController().lib_controllers


def limit(count: int, for_user: bool) -> dict[str, int]:
    """Call it again after a first call: starting one pool can reset another's count."""
    LIMIT.set(count)
    libraries = {
        backend.module: backend.set_threads(count)
        for backend in imported_backends()
        if backend.set_threads and (for_user or backend.module != "numba")  # qrun has its own pool
    }
    seen = {"kernels": LIMIT.get()}
    for pool in _native_pools(len(sys.modules)):
        pool.set_num_threads(count)
        seen[pool.user_api] = max(seen.get(pool.user_api, 0), pool.num_threads)
    return seen | libraries


@cache
def _fast_cores(allowed: frozenset[int]) -> list[int]:
    """Without the efficiency cores of a hybrid CPU."""

    def speed(core: int) -> int:
        files = (CPUS / f"cpu{core}" / name for name in SPEED_FILES)
        return next((int(file.read_text()) for file in files if file.exists()), 1)

    speeds = {core: speed(core) for core in sorted(allowed)}
    return [core for core, core_speed in speeds.items() if core_speed >= 0.9 * max(speeds.values())]


def move_to_core(turn: int) -> None:
    """A core can run one loop 10% faster than the next does for seconds, so visits take turns.

    The thread is not pinned: it may still move away from a busy neighbour.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            allowed = frozenset(os.sched_getaffinity(0))
            cores = _fast_cores(allowed)
            os.sched_setaffinity(0, {cores[turn % len(cores)]})
            os.sched_setaffinity(0, allowed)

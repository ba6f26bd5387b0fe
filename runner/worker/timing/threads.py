"""Every library's thread count, and the core that a visit runs on."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

lazy from threadpoolctl import ThreadpoolController

from qrun.runner.backends import imported_backends
from qrun.runner.backends.backend import ThreadPool
from qrun.runner.core.kernels import LIMIT

CPUS = Path("/sys/devices/system/cpu")
SPEED_FILES = ("cpufreq/cpuinfo_max_freq", "cpu_capacity")


@lru_cache(maxsize=1)
def _native_pools(module_count: int) -> Any:
    """Looking for BLAS and OpenMP is slow, and only an import can bring a new one."""
    return ThreadpoolController().lib_controllers


def _pools(for_user: bool) -> Iterator[tuple[str, ThreadPool]]:
    """qrun's kernels have a pool of their own, so numba's is started only for the user's code."""
    yield "kernels", ThreadPool(LIMIT.get, LIMIT.set)
    for backend in imported_backends():
        if backend.pool and (for_user or backend.module != "numba"):
            yield backend.module, backend.pool
    # These are looked for last, since asking a library for its count can load OpenMP.
    for pool in _native_pools(len(sys.modules)):
        yield pool.user_api, ThreadPool(pool.get_num_threads, pool.set_num_threads)


def counts(for_user: bool) -> dict[str, int]:
    """By kind of pool, the largest one's size."""
    sizes: dict[str, int] = {}
    for name, pool in _pools(for_user):
        sizes[name] = max(sizes.get(name, 0), int(pool.size()))
    return sizes


def limit(count: int, for_user: bool) -> dict[str, int]:
    """Gives the counts as read back. Starting one pool can reset another, so call it again then."""
    for _, pool in _pools(for_user):
        if pool.size() != count:  # resizing may restart it
            pool.resize(count)
    return counts(for_user)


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

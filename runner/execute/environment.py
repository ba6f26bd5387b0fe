"""The environment variables that a worker starts with."""

import os
import sys
from pathlib import Path

from qrun.runner.backends import BACKENDS
from qrun.runner.core.kernels import usable_cpus
from qrun.runner.worker.load import no_cache
from qrun.runner.worker.process.janitor import FOLDER_VARIABLE

# Idle pools spin for about half a millisecond: through a loop of calls, but not another's slice.
SHORT_SPINS = {"GOMP_SPINCOUNT": "10000", "KMP_BLOCKTIME": "500us", "OPENBLAS_THREAD_TIMEOUT": "20"}
POOL_SIZES = (
    # These pools are sized once, when their library starts.
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "VECLIB_MAXIMUM_THREADS",  # Accelerate
    # These can be resized, but other libraries and child processes read the variables too.
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
)
# Dask's nanny sets these in its workers, and in a program that starts a local cluster. The first
# makes every large allocation slow; the second would give all workers the same hash tables.
SET_BY_DASK = ("MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED")


def _for_libraries(scratch: Path, threads: int) -> dict[str, str]:
    """Unless the user names a compile cache, a run has its own, so that compile times are real."""
    variables: dict[str, str] = {}
    for backend in BACKENDS.values():
        variables |= {k: text.format(threads=threads) for k, text in backend.variables.items()}
        if backend.compiler and (name := backend.compiler.cache_variable):
            variables[name] = os.environ.get(name) or str(scratch / f"{backend.module}-cache")
    return variables


def worker_environment(worker_folder: Path, threads: int) -> dict[str, str]:
    unwanted = SET_BY_DASK if "distributed" in sys.modules else ()
    locator = no_cache.ThrowawayLocator
    return {
        **{name: value for name, value in os.environ.items() if name not in unwanted},
        **SHORT_SPINS,
        **_for_libraries(worker_folder.parent, threads),
        **dict.fromkeys(POOL_SIZES, str(threads)),
        "NUMBA_DISABLE_JIT": "0",  # a debugging aid, under which no time would mean anything
        "NUMBA_NUM_THREADS": str(usable_cpus()),
        "NUMBA_CACHE_LOCATOR_CLASSES": f"{locator.__module__}.{locator.__name__}",
        FOLDER_VARIABLE: str(worker_folder),
    }

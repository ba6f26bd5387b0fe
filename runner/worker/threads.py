"""Setting every library's thread count, and reading it back."""

import sys
from functools import lru_cache
from typing import Any

from qrun.kernels.thread_limit import LIMIT


@lru_cache(maxsize=1)
def _native_pools(module_count: int) -> Any:
    """Looking for BLAS and OpenMP is slow, and only an import can bring a new one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().lib_controllers


def limit(count: int, for_user: bool) -> dict[str, int]:
    """Call it again after a first call: starting one pool can reset another's count."""
    LIMIT.set(count)
    numba = sys.modules.get("numba") if for_user else None  # qrun's kernels do not use its pool
    torch = sys.modules.get("torch")
    if numba:
        numba.set_num_threads(count)
    pools = _native_pools(len(sys.modules))
    for pool in pools:
        pool.set_num_threads(count)
    if torch:
        torch.set_num_threads(count)
    seen = {"kernels": LIMIT.get()}
    for pool in pools:
        seen[pool.user_api] = max(seen.get(pool.user_api, 0), pool.num_threads)
    return seen | {module.__name__: module.get_num_threads() for module in (numba, torch) if module}

"""The lock held while machine code is imported, compiled or loaded.

A fork waits for it, since the child would inherit numba's and the import system's locks as held.
"""

# At a fork, these two modules take locks that an import of numba needs. Fork hooks run in reverse
# order of registration, so with them imported first, a fork waits for LOADING while holding none.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
from threading import RLock

LOADING = RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOADING.acquire, after_in_parent=LOADING.release, after_in_child=LOADING.release
    )

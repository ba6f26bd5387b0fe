"""The lock held while machine code is imported, compiled or loaded.

A fork waits for it, since the child would inherit numba's and the import system's locks as held.
"""

# These take locks of their own at a fork, which importing numba needs. The last to register goes
# first, so they are imported here: a fork then waits for LOADING while it holds nothing else.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
from threading import RLock

LOADING = RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOADING.acquire, after_in_parent=LOADING.release, after_in_child=LOADING.release
    )

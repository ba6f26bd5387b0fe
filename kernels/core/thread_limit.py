"""How many threads a call may use."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from qrun.kernels.core.cpus import usable_cpus

MAX_THREADS = 256
# Below this much work each, handing a part to another core costs more than it saves.
PICOSECONDS_PER_PART = 2_000_000
DEFAULT = usable_cpus()
LIMIT = ContextVar("qrun_threads", default=DEFAULT)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let the calls that this thread or task makes in the block use at most `count` threads."""
    if operator.index(count) < 1:
        raise ValueError(f"the thread count must be at least 1, not {count}")
    token = LIMIT.set(min(int(count), MAX_THREADS))
    try:
        yield
    finally:
        LIMIT.reset(token)

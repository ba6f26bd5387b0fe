"""numexpr, which has a thread pool of its own."""

lazy import numexpr

from qrun.runner.backends.backend import Backend


def set_threads(count: int) -> int:
    if numexpr.get_num_threads() != count:  # setting it restarts the pool
        numexpr.set_num_threads(count)
    return int(numexpr.get_num_threads())


BACKEND = Backend("numexpr", set_threads=set_threads)

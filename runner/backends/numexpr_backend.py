"""numexpr, which has a thread pool of its own."""

lazy import numexpr

from qrun.runner.backends.backend import Backend, ThreadPool

BACKEND = Backend(
    "numexpr",
    pool=ThreadPool(
        lambda: numexpr.get_num_threads(), lambda count: numexpr.set_num_threads(count)
    ),
)

"""numexpr, which has a thread pool of its own."""

from qrun.runner.backends.backend import Backend, Library, ThreadPool

numexpr = Library("numexpr")

BACKEND = Backend(
    "numexpr",
    pool=ThreadPool(
        lambda: numexpr.get_num_threads(), lambda count: numexpr.set_num_threads(count)
    ),
)

"""numba: the pool behind `prange`, and its typed containers."""

from collections.abc import Mapping

from qrun.runner.backends.backend import Backend, Library, ThreadPool

numba = Library("numba")

BACKEND = Backend(
    "numba",
    owns=lambda kind: kind.__module__.startswith("numba.typed."),
    to_numpy=lambda typed: dict(typed) if isinstance(typed, Mapping) else list(typed),
    pool=ThreadPool(lambda: numba.get_num_threads(), lambda count: numba.set_num_threads(count)),
)

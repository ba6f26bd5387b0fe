"""numba: the pool behind `prange`, and its typed containers."""

from collections.abc import Mapping

lazy import numba

from qrun.runner.backends.backend import Backend


def set_threads(count: int) -> int:
    numba.set_num_threads(count)
    return int(numba.get_num_threads())


BACKEND = Backend(
    "numba",
    owns=lambda kind: kind.__module__.startswith("numba.typed."),
    to_numpy=lambda typed: dict(typed) if isinstance(typed, Mapping) else list(typed),
    set_threads=set_threads,
)

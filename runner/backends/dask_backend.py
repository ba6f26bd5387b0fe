"""Dask, whose collections compute nothing until they are asked to."""

from operator import methodcaller

lazy import dask

from qrun.runner.backends.backend import Backend


def set_threads(count: int) -> int:
    dask.config.set(num_workers=count)
    return int(dask.config.get("num_workers"))


BACKEND = Backend(
    "dask",
    owns=lambda kind: hasattr(kind, "__dask_graph__"),
    wait=methodcaller("compute"),
    set_threads=set_threads,
)

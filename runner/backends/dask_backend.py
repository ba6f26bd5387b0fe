"""Dask, whose collections compute nothing until they are asked to."""

from operator import methodcaller

from qrun.runner.backends.backend import Backend, Library, ThreadPool

dask = Library("dask")

BACKEND = Backend(
    "dask",
    owns=lambda kind: hasattr(kind, "__dask_graph__"),
    wait=methodcaller("compute"),
    pool=ThreadPool(
        lambda: dask.config.get("num_workers", 0), lambda count: dask.config.set(num_workers=count)
    ),
)

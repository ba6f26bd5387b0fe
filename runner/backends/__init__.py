"""Array libraries: how to wait for their results, read them, and bind their threads.

A backend is a file `NAME_backend.py` in this folder that defines `BACKEND`.
"""

import importlib
import pkgutil
import sys

from qrun.runner.backends.backend import Backend

_BACKENDS: list[Backend] = [
    importlib.import_module(module.name).BACKEND
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    if module.name.endswith("_backend")
]


def imported_backends() -> list[Backend]:
    return [backend for backend in _BACKENDS if sys.modules.get(backend.module)]


def backend_of(kind: type) -> Backend | None:
    return next((backend for backend in imported_backends() if backend.owns(kind)), None)

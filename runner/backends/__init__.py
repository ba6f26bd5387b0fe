"""Array libraries and the GPU: all that qrun must know of either.

A backend is a file `NAME_backend.py` in this folder that defines `BACKEND`. This folder uses only
the standard library, NumPy and the library that it meets, and is valid on Python 3.12, so that it
can be loaded where qrun is not installed.
"""

import importlib
import pkgutil
import sys

from qrun.runner.backends.backend import Backend

BACKENDS: dict[str, Backend] = {
    backend.module: backend
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    if module.name.endswith("_backend")
    for backend in [importlib.import_module(module.name).BACKEND]
}
NUMPY = "numpy"
# The values of an implementation's `arrays`.
ARRAY_LIBRARIES = {name: backend.arrays for name, backend in BACKENDS.items() if backend.arrays}


def imported_backends() -> list[Backend]:
    return [backend for name, backend in BACKENDS.items() if sys.modules.get(name)]


def backend_of(kind: type) -> Backend | None:
    return next((backend for backend in imported_backends() if backend.owns(kind)), None)

"""Which array library a function takes, and setting the libraries up for a call."""

import annotationlib
import importlib
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np

from qrun.runner.backends import ARRAY_LIBRARIES, NUMPY, imported_backends
from qrun.runner.backends.backend import Declined

_SETTINGS = ExitStack()


def _in_use() -> list[str]:
    """Besides NumPy, which a function is given where nothing says otherwise."""
    return [name for name in ARRAY_LIBRARIES if name != NUMPY and sys.modules.get(name)]


def with_signature(target: Callable[..., Any]) -> Callable[..., Any]:
    """What has the callable's parameters, such as a torch module's `forward`."""
    return next(filter(None, (ARRAY_LIBRARIES[name].unwrap(target) for name in _in_use())), target)


def arrays_taken_by(target: Callable[..., Any], module: str = "") -> str | None:
    """The library, if that is sure from what the callable is or from its annotations.

    `module` is the one in which the suite names it.
    """
    while isinstance(target, partial):
        target = target.func
    homes = {str(name).partition(".")[0] for name in (module, getattr(target, "__module__", ""))}
    for name in _in_use():
        if name in homes or ARRAY_LIBRARIES[name].unwrap(target):
            return name
    hints: dict[str, Any] = {}
    with suppress(TypeError):  # it is a callable that cannot have any
        hints = annotationlib.get_annotations(target, format=annotationlib.Format.FORWARDREF)
    text = " ".join(str(hint) for name, hint in hints.items() if name != "return")
    candidates = (NUMPY, *_in_use())
    named = [name for name in candidates if re.search(ARRAY_LIBRARIES[name].annotation, text)]
    return named[0] if len(named) == 1 and named != [NUMPY] else None


def require_library(name: str) -> None:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise Declined(f"{name} is not installed") from None


def versions(also: Iterable[str]) -> dict[str, str]:
    """Of the array libraries and compilers that have been imported, and of these."""
    for name in also:
        with suppress(Exception):
            require_library(name)
    used = (backend.module for backend in imported_backends() if backend.arrays or backend.compiler)
    return {name: str(sys.modules[name].__version__) for name in used}


def configure(values: Sequence[Any], on_gpu: bool) -> None:
    """For calls on these inputs, from now on."""
    _SETTINGS.close()
    dtypes = [value.dtype for value in values if isinstance(value, np.ndarray)]
    for backend in imported_backends():
        _SETTINGS.enter_context(backend.configured(dtypes, on_gpu))

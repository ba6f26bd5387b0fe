"""The benchmark runner: suite, plan, measure, results, analyse, report."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qrun.runner.errors import QrunError
    from qrun.runner.results.store import load
    from qrun.runner.running import run

__all__ = ["QrunError", "load", "run"]
_HOMES = {"QrunError": "errors", "load": "results.store", "run": "running"}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `qrun --help` and the workers start quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

"""Results in other tools' formats. Each module here is one, with `render(report) -> str`."""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules

from qrun.runner.core.errors import QrunError, unknown
lazy from qrun.runner.report.render import Report

EXPORTS = {module.name.replace("_", "-"): module.name for module in iter_modules(__path__)}
ALIASES = {"gbench": "google-benchmark"}


def renderer_of(name: str) -> Callable[[Report], str]:
    if not (module := EXPORTS.get(ALIASES.get(name.lower(), name.lower()))):
        raise QrunError(unknown("format", name, EXPORTS))
    render: Callable[[Report], str] = import_module(f"{__name__}.{module}").render
    return render

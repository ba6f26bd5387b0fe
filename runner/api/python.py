"""`run`, for Python programs."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qrun.runner.api.publishing import Destination
from qrun.runner.api.results import Results
from qrun.runner.api.running import run_suites
from qrun.runner.execute.planning import Options


def run(
    suite: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = "reports",
    *,
    select: str | Sequence[str] = (),
    tags: str | Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    quick: bool = False,
    resume: bool = False,
    quiet: bool = False,
) -> Results:
    """Do what `qrun SUITE` does, and return the results. With `out=None` no file is written.

    `select`, `tags` and `overrides` are `-k`, `--tag` and `--set`. A bad suite raises `QrunError`.
    A failed implementation or an unmet `expect` does not: see `Results.failures()` and `misses()`.
    """
    assignments = [f"{key}={_as_yaml(value)}" for key, value in (overrides or {}).items()]
    select, tags = ([given] if isinstance(given, str) else given for given in (select, tags))
    options = Options(tuple(select), tuple(tags), tuple(assignments), quick)
    destination = Destination(
        None if out is None else Path(out), quiet=quiet, stem_for=options.stem_for
    )
    (report,) = run_suites([os.fspath(suite)], destination, options, resume)
    return Results(**vars(report.results))


def _as_yaml(value: Any) -> str:
    """A list is a sweep and a tuple a shape, as they are in a suite."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple) and all(isinstance(length, int | np.integer) for length in value):
        return f"({', '.join(map(str, value))})"
    if isinstance(value, list | tuple | range | np.ndarray):
        return f"[{', '.join(map(_as_yaml, value))}]"
    return value.__name__ if isinstance(value, type) else str(value)

"""The benchmark runner. docs/architecture.md follows a case through its folders."""

# Lazily, so that `qrun --help` and the workers start quickly.
lazy from qrun.runner.api.python import run
lazy from qrun.runner.api.results import load
lazy from qrun.runner.core.errors import QrunError

__all__ = ["QrunError", "load", "run"]

"""The benchmark runner: suite, plan, measure, results, analyse, report."""

# Lazily, so that `qrun --help` and the workers start quickly.
lazy from qrun.runner.api.running import run
lazy from qrun.runner.core.errors import QrunError
lazy from qrun.runner.results.store import load

__all__ = ["QrunError", "load", "run"]

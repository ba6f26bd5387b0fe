"""The benchmark runner: suite, plan, measure, results, analyse, report."""

# Lazily, so that `qrun --help` and the workers start quickly.
lazy from qrun.runner.errors import QrunError
lazy from qrun.runner.results.store import load
lazy from qrun.runner.running import run

__all__ = ["QrunError", "load", "run"]

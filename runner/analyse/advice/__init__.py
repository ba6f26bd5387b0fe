"""Recommendations. A rule is a function from the analysis to sentences, marked with `@rule`."""

from qrun.runner.analyse.advice import (
    accuracy,
    costs,
    faults,
    formats,
    limits,
    resources,
    slow_spots,
    threads,
    winners,
)
from qrun.runner.analyse.advice.rule import Advice, recommend

__all__ = [
    "Advice",
    "accuracy",
    "costs",
    "faults",
    "formats",
    "limits",
    "recommend",
    "resources",
    "slow_spots",
    "threads",
    "winners",
]

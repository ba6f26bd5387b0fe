"""Recommendations. A rule is a function from the analysis to sentences, marked with `@rule`."""

from qrun.runner.analyse.advice import costs, faults, resources, winners
from qrun.runner.analyse.advice.rule import Advice, recommend

__all__ = ["Advice", "costs", "faults", "recommend", "resources", "winners"]

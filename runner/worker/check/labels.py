"""Comparing the labels of results that have them, such as a DataFrame's index and columns."""

from typing import Any

from qrun.runner.backends.backend import Labelled
from qrun.runner.worker.check.comparison import differs


def labels_differ(expected: Any, result: Any) -> bool:
    """Only where both have labels: a plain array may stand for a Series."""
    if isinstance(expected, Labelled) and isinstance(result, Labelled):
        pairs = zip(expected.labels, result.labels, strict=False)
        return expected.shape == result.shape and any(differs(*pair).any() for pair in pairs)
    if isinstance(expected, dict) and isinstance(result, dict):
        return any(labels_differ(expected[key], result.get(key)) for key in expected)
    if isinstance(expected, tuple | list) and isinstance(result, tuple | list):
        return any(map(labels_differ, expected, result, strict=False))
    return False

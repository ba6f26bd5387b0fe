"""Results as a Python program gets them."""

from pathlib import Path
from typing import Any

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.core import records
from qrun.runner.report.columns import as_record
from qrun.runner.report.misses import worded_misses
from qrun.runner.results import store


class Results(records.Results):
    """The record of a run, with what the later stages make of it."""

    def rows(self) -> list[dict[str, Any]]:
        """The CSV's rows, ready for a DataFrame, with None for what was not measured."""
        return [as_record(row) for row in Analysis(self).rows]

    def misses(self) -> list[str]:
        """A sentence for each unmet `expect`."""
        return [miss.text for miss in worded_misses(Analysis(self))]


def load(path: str | Path) -> Results:
    """The results in a JSON file that a run wrote."""
    return Results(**vars(store.load(path)))

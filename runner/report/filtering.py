"""What a page's filter needs to know of each case, so that `key=value` works for every key."""

from collections.abc import Sequence
from typing import Any

from qrun.runner.analyse.keys import values_of
from qrun.runner.core.records import CaseResult
from qrun.runner.report.columns import KEY_COLUMNS

# A key may be written as in a suite, or as the CSV and the tables' headings name it.
ALIASES = {column: key for key, column in KEY_COLUMNS.items()} | {"impl": "implementation"}


def filter_facts(cases: Sequence[CaseResult]) -> dict[str, Any]:
    """For each key, its value in each case; or its one value, if all cases agree."""
    values = [{"benchmark": case.benchmark} | values_of(case) for case in cases]
    keys = dict.fromkeys(key for of_case in values for key in of_case)
    columns = {key: [of_case.get(key, "") for of_case in values] for key in keys}
    return {
        "aliases": ALIASES,
        "values": {key: each if len(set(each)) > 1 else each[0] for key, each in columns.items()},
    }

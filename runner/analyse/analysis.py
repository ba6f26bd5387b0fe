"""The rows of a run, and the groups of cases that are alike enough to compare."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

from qrun.runner.analyse.bounds import is_users_op
from qrun.runner.analyse.rows import Row, rows_of
from qrun.runner.core.records import CaseResult, Results
from qrun.runner.core.statistics import Estimate


def grouped[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


@dataclass(eq=False)
class Entry:
    """A case with its rows."""

    number: int  # its place in the plan
    case: CaseResult
    rows: list[Row]
    machine: str = ""  # the number of the first of its kind, if the results have several kinds
    was_busy: bool = False

    @cached_property
    def values(self) -> dict[str, str]:
        """Of the sweep keys and the parameters."""
        params = {
            f"params.{n}" if n in self.case.keys else n: v for n, v in self.case.params.items()
        }
        return self.case.keys | params | ({"machine": self.machine} if self.machine else {})

    @cached_property
    def timed(self) -> dict[str, Row]:
        """The rows that compete."""
        return {
            row.impl.label: row for row in self.rows if row.is_ranked and not row.impl.compared_with
        }

    @property
    def is_crowded(self) -> bool:
        """Threads that wait for a core which another program holds say nothing of the kernel."""
        return self.was_busy and self.case.threads > 1

    def lead_of(self, label: str, peers_only: bool = False) -> tuple[Estimate, str] | None:
        """Its speedup over the fastest of the others, and who that is."""
        others = [
            r
            for r in self.timed.values()
            if r.impl.label != label and (r.is_peer or not peers_only)
        ]
        if label not in self.timed or not others:
            return None
        return min((self.timed[label].over(other), other.impl.label) for other in others)

    @property
    def field(self) -> tuple[str, ...]:
        """Who competes. The user's ops each have their own field, whatever the labels."""
        return (
            self.values["ops"] if is_users_op(self.case) else "",
            *(impl.label for impl in self.case.impls if not impl.compared_with),
        )

    @property
    def elements(self) -> int:
        return self.rows[0].elements

    def apart_from(self, *keys: str) -> Hashable:
        kept = self.values.copy()
        for key in keys:
            kept.pop(key, None)
        return self.case.benchmark, *kept, *kept.values()

    @property
    def form(self) -> Hashable:
        """What shapes share when they differ in size alone: ranks, and who broadcasts where."""
        operands = [shape.split("x") for shape in self.values["shapes"].split("/")]
        return tuple(tuple(length in ("1", "scalar") for length in shape) for shape in operands)


class Analysis:
    def __init__(self, results: Results) -> None:
        self.results = results
        kinds = [host.machine.kind for host in results.hosts]
        names = [str(kinds.index(kind) + 1) * (len(set(kinds)) > 1) for kind in kinds]
        were_busy = [bool(host.conditions.troubles()) for host in results.hosts]
        self.entries = [
            Entry(n, case, rows_of(case, host.machine), names[case.host], were_busy[case.host])
            for n, (host, case) in enumerate(results.measured())
        ]
        self.rows = [row for entry in self.entries for row in entry.rows]
        self.timed = [entry for entry in self.entries if entry.timed]
        self.derived: dict[object, Any] = {}

    @cached_property
    def varied(self) -> list[str]:
        return varying_keys(self.entries)

    def families(self, key: str) -> list[list[Entry]]:
        """Timed cases that differ in this key alone."""
        if key not in self.varied:
            return []
        return [
            group
            for group in grouped(self.timed, lambda e: e.apart_from(key)).values()
            if len(group) > 1
        ]

    @cached_property
    def size_series(self) -> list[list[Entry]]:
        """Timed cases that differ in size alone, smallest first."""
        alike = (
            group
            for family in self.families("shapes")
            for group in grouped(family, lambda e: e.form).values()
        )
        # Two shapes of one size differ in something other than size.
        distinct = (
            group for group in alike if 1 < len(group) == len({entry.elements for entry in group})
        )
        return [sorted(group, key=lambda entry: entry.elements) for group in distinct]


def once[Item](derive: Callable[[Analysis], Item]) -> Callable[[Analysis], Item]:
    """For what both the rules and the report need. It lasts as long as the analysis does."""

    @wraps(derive)
    def remembered(analysis: Analysis) -> Any:
        if derive not in analysis.derived:
            analysis.derived[derive] = derive(analysis)
        return analysis.derived[derive]

    return remembered


def varying_keys(entries: Iterable[Entry]) -> list[str]:
    seen: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        for key, value in entry.values.items():
            seen[key].add(value)
    return [key for key, values in seen.items() if len(values) > 1]

"""The rows of a run, and the groups of cases that are alike enough to compare."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, NamedTuple

from qrun.runner.analyse.keys import CaseKeys, values_of
from qrun.runner.analyse.rows import Row, rows_of
from qrun.runner.core.records import FAILED, CaseResult, Host, Results, Trouble
from qrun.runner.core.statistics import Estimate


def grouped[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


class Lead(NamedTuple):
    speedup: Estimate  # below 1 if the rival is the faster
    rival: str


@dataclass(eq=False)
class MeasuredCase:
    """A case of a run, with a row for each of its implementations."""

    number: int  # its index in `Results.cases`
    record: CaseResult
    keys: CaseKeys
    rows: list[Row]
    machine: str = ""  # if the run had unlike machines, the number of the first like this case's
    was_busy: bool = False  # whether its machine was
    has_contended_threads: bool = False  # whether its threads may have had to wait for a core

    @cached_property
    def values(self) -> dict[str, str]:
        """Its sweep keys and parameters as text, to group cases by and to name them."""
        return values_of(self.record) | ({"machine": self.machine} if self.machine else {})

    @cached_property
    def timed(self) -> dict[str, Row]:
        """The rows that compete for the best time, by label."""
        return {row.label: row for row in self.rows if row.is_ranked and not row.impl.compared_with}

    def lead_of(self, label: str, peers_only: bool = False) -> Lead | None:
        """This implementation's speedup over the fastest of the others."""
        if label not in self.timed:
            return None
        leads = (
            Lead(self.timed[label].speedup_over(rival), rival.label)
            for rival in self.timed.values()
            if rival.label != label and (rival.is_peer or not peers_only)
        )
        return min(leads, default=None)

    @property
    def users_op(self) -> str:
        """Its op if that is the user's, and empty if it is built in.

        `numpy` means the same library for every built-in op. But a label such as `reference` means
        another function for each op of the user's, so those ops are never summed up together.
        """
        return self.keys.op if self.keys.is_users_op else ""

    @property
    def competitors(self) -> Hashable:
        """Equal for cases in which the same implementations compete."""
        labels = (impl.label for impl in self.record.impls if not impl.compared_with)
        return self.users_op, *labels

    @property
    def elements(self) -> int:
        return self.rows[0].elements

    def identity_without(self, *keys: str) -> Hashable:
        """Equal for cases of one benchmark that differ in nothing but these keys."""
        kept = self.values.copy()
        for key in keys:
            kept.pop(key, None)
        return self.record.benchmark, *kept, *kept.values()


def _free_cores(host: Host) -> float:
    """How many threads could run undisturbed. A quota or a busy host can hold up any thread."""
    match host.conditions.troubles():
        case []:
            return math.inf
        case [Trouble.OTHER_PROGRAMS]:
            return host.machine.cores - host.conditions.other_cores
    return 0


class Analysis:
    def __init__(self, results: Results) -> None:
        self.results = results
        kinds = [host.machine.kind for host in results.hosts]
        are_alike = len(set(kinds)) == 1
        machines = ["" if are_alike else str(kinds.index(kind) + 1) for kind in kinds]
        were_busy = [bool(host.conditions.troubles()) for host in results.hosts]
        free_cores = list(map(_free_cores, results.hosts))
        self.cases: list[MeasuredCase] = []
        for number, (host, record) in enumerate(results.measured()):
            keys = CaseKeys(record.keys)
            rows = rows_of(record, keys, host.machine)
            machine, was_busy = machines[record.host], were_busy[record.host]
            is_contended = record.threads > max(1, free_cores[record.host])
            case = MeasuredCase(number, record, keys, rows, machine, was_busy, is_contended)
            self.cases.append(case)
        self.rows = [row for case in self.cases for row in case.rows]
        self.timed = [case for case in self.cases if case.timed]
        self._case_of = {row: case for case in self.cases for row in case.rows}
        self.cache: dict[object, Any] = {}  # see `cached_on_analysis`

    def case_of(self, row: Row) -> MeasuredCase:
        return self._case_of[row]

    def cases_of(self, rows: Iterable[Row]) -> list[MeasuredCase]:
        """The case of each row, so a case appears as often as its rows do."""
        return list(map(self.case_of, rows))

    @property
    def timed_rows(self) -> list[Row]:
        return [row for case in self.timed for row in case.timed.values()]

    @property
    def failed_rows(self) -> list[Row]:
        return [row for row in self.rows if row.impl.status in FAILED]

    @property
    def skipped_rows(self) -> list[Row]:
        return [row for row in self.rows if row.impl.status == "skipped"]

    @cached_property
    def op_names(self) -> dict[str, str]:
        """By op, its name. That has its file only if another op has the same name."""
        names = {case.keys.op: case.keys.op_name for case in self.cases}
        counts = Counter(names.values())
        return {op: name if counts[name] == 1 else op for op, name in names.items()}

    @cached_property
    def varied_keys(self) -> list[str]:
        return varying_keys(self.cases)

    def sweeps_of(self, key: str) -> list[list[MeasuredCase]]:
        """The groups of two or more timed cases that differ in this key alone."""
        if key not in self.varied_keys:
            return []
        return [group for group in alike_but_for([key], self.timed) if len(group) > 1]

    @cached_property
    def size_series(self) -> list[list[MeasuredCase]]:
        """The groups of timed cases that differ in size alone, each from the smallest up."""
        alike = (
            group
            for sweep in self.sweeps_of("shapes")
            for group in grouped(sweep, lambda case: case.keys.broadcast_pattern).values()
        )
        # Two shapes of one size differ in something other than size.
        distinct = (
            group for group in alike if 1 < len(group) == len({case.elements for case in group})
        )
        return [sorted(group, key=lambda case: case.elements) for group in distinct]


def cached_on_analysis[Item](derive: Callable[[Analysis], Item]) -> Callable[[Analysis], Item]:
    """Like `functools.cache`, but the value is freed together with the analysis."""

    @wraps(derive)
    def cached(analysis: Analysis) -> Any:
        if derive not in analysis.cache:
            analysis.cache[derive] = derive(analysis)
        return analysis.cache[derive]

    return cached


def alike_but_for(keys: Sequence[str], cases: Iterable[MeasuredCase]) -> list[list[MeasuredCase]]:
    """The cases in groups, within which they differ in nothing but these keys."""
    return list(grouped(cases, lambda case: case.identity_without(*keys)).values())


def varying_keys(cases: Iterable[MeasuredCase]) -> list[str]:
    seen: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        for key, value in case.values.items():
            seen[key].add(value)
    return [key for key, values in seen.items() if len(values) > 1]

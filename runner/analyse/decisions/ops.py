"""The questions that a run answers for each op: which implementation, and with what settings."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

from qrun.runner.analyse.analysis import (
    Analysis,
    MeasuredCase,
    alike_but_for,
    grouped,
    varying_keys,
)
from qrun.runner.analyse.decisions.contests import Candidate, Contest
from qrun.runner.analyse.decisions.settings import swept_params
from qrun.runner.analyse.decisions.speed import MeasureAgain, Order, orders_for
from qrun.runner.analyse.regions import Region, Space
from qrun.runner.analyse.rows import Row
from qrun.runner.core.records import FAILED

THREADS = "threads"


@dataclass(frozen=True)
class Decision:
    """The answer to one question about one op."""

    cases: Sequence[MeasuredCase]  # all of the op's
    keys: Sequence[str]  # the settings that its candidates differ in
    compared: Region  # the cases that had something to compare, of which alone the orders speak
    orders: Sequence[Order | MeasureAgain]


@dataclass(frozen=True)
class ImplDecision(Decision):
    """Which implementation, and how to tune it."""


@dataclass(frozen=True)
class SettingDecision(Decision):
    """The fastest value of a setting that the user may not be free to choose, in one function."""

    @property
    def changes_result(self) -> bool:
        return THREADS not in self.keys


def candidate_of(row: Row, case: MeasuredCase, keys: Sequence[str]) -> Candidate:
    used = (key for key in keys if key in case.values and key not in row.impl.unused_params)
    return Candidate(row.label, ", ".join(f"{key}={case.values[key]}" for key in used))


class _Op:
    def __init__(self, cases: Sequence[MeasuredCase], analysis: Analysis) -> None:
        self.cases, self.analysis = cases, analysis
        self.params = swept_params(cases)
        # Code that is wrong in one case is not to be shipped for the others. Nor is code that
        # raises or crashes at another size, though it may well refuse another dtype.
        self._wrong: set[Candidate] = set()
        self._failing: set[tuple[Candidate, Hashable]] = set()
        for case in cases:
            for row in case.rows:
                if row.impl.status == "wrong":
                    self._wrong.add(candidate_of(row, case, self.params.tuning))
                elif row.impl.status == "error":
                    self._failing.add(self._at_any_size(row, case))

    def _at_any_size(self, row: Row, case: MeasuredCase) -> tuple[Candidate, Hashable]:
        tuning = self.params.tuning
        where = case.identity_without("shapes", *tuning), case.keys.broadcast_pattern
        return candidate_of(row, case, tuning), where

    def _contest(
        self, sweep: list[MeasuredCase], keys: Sequence[str], labels: Collection[str]
    ) -> Contest:
        rows: dict[Candidate, Row] = {}
        for label in labels:
            for case in sweep:
                if row := case.timed.get(label):
                    is_wrong = candidate_of(row, case, self.params.tuning) in self._wrong
                    if not (is_wrong or self._at_any_size(row, case) in self._failing):
                        rows.setdefault(candidate_of(row, case, keys), row)
        return Contest(sweep, rows, self.analysis)

    def _compared(self, contests: Sequence[Contest], keys: Sequence[str]) -> Region:
        """One case stands for each sweep."""
        firsts = (sweep[0] for sweep in alike_but_for(keys, self.cases))
        needed = [contest.case for contest in contests]
        by_sweep = {case.identity_without(*keys): case for case in (*firsts, *needed)}
        return Space(by_sweep.values(), keys).region(needed)

    def impl_decision(self) -> ImplDecision:
        keys, contests = self.params.tuning, []
        for sweep in alike_but_for(keys, self.cases):
            tried = dict.fromkeys(
                candidate_of(row, case, keys)
                for case in sweep
                for row in case.rows
                if (row.time or row.impl.status in FAILED) and not row.impl.compared_with
            )
            contest = self._contest(sweep, keys, dict.fromkeys(each.label for each in tried))
            if contest.rows and len(tried) > 1:
                contests.append(contest)
        orders = list(orders_for(contests, keys))
        return ImplDecision(self.cases, keys, self._compared(contests, keys), orders)

    def setting_decisions(self, keys: Sequence[str], impls: ImplDecision) -> Iterator[Decision]:
        """In each sweep, for the chosen implementation that gets fastest."""
        chosen = {
            case: order.candidate.label
            for order in impls.orders
            if isinstance(order, Order)
            for contest in order.contests
            for case in contest.cases
        }
        is_of_threads, keys, contests = THREADS in keys, [*keys, *self.params.tuning], []
        for sweep in alike_but_for(keys, self.cases):
            rows = [
                (row, case)
                for case in sweep
                for label, row in case.timed.items()
                if chosen.get(case) == label or not impls.orders
            ]
            if rows:
                label = min(rows, key=lambda pair: pair[0].time or ())[0].label
                # Where another is chosen for some thread count, that decision says enough.
                own = [case for row, case in rows if row.label == label]
                contest = self._contest(own if is_of_threads else sweep, keys, [label])
                contests += [contest] if len(contest.rows) > 1 else []
        for alike in grouped(contests, lambda contest: contest.first.label).values():
            orders = list(orders_for(alike, keys))
            has_change = any(isinstance(order, Order) and not order.is_first for order in orders)
            if has_change or not (is_of_threads and impls.orders):
                compared = self._compared(alike, keys)
                yield SettingDecision(self.cases, keys, compared, orders)


def op_decisions(analysis: Analysis) -> Iterator[Decision]:
    for cases in grouped(analysis.cases, lambda case: case.keys.op).values():
        op = _Op(cases, analysis)
        impls = op.impl_decision()
        if impls.orders:
            yield impls
        if op.params.defining:
            yield from op.setting_decisions(op.params.defining, impls)
        if THREADS in varying_keys(cases):
            yield from op.setting_decisions([THREADS], impls)

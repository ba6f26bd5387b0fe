"""The questions that a run answers for each op: which implementation, and with what settings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped, varying_keys
from qrun.runner.analyse.decisions.accuracy import epsilon_of
from qrun.runner.analyse.decisions.contests import Contest
from qrun.runner.analyse.decisions.speed import MeasureAgain, Order, orders_for
from qrun.runner.analyse.noise import is_faster
from qrun.runner.analyse.regions import Region, Space
from qrun.runner.core.records import FAILED

THREADS = "threads"


@dataclass(frozen=True)
class Decision:
    """The answer to one question about one op."""

    cases: Sequence[MeasuredCase]  # all of the op's
    compared: Region  # those that had something to compare, of which alone the orders speak
    orders: Sequence[Order | MeasureAgain]


@dataclass(frozen=True)
class ImplDecision(Decision):
    """Its candidates are labels."""


@dataclass(frozen=True)
class SettingDecision(Decision):
    """Its candidates are values of these keys, such as `tile=32, unroll=2`."""

    keys: Sequence[str]
    label: str  # of the implementation that they were compared in
    changes_result: bool


def _wrong_labels(cases: Sequence[MeasuredCase]) -> set[str]:
    """Code that is wrong in one case is not to be shipped for the others."""
    return {row.label for case in cases for row in case.rows if row.impl.status == "wrong"}


def _impl_decision(cases: Sequence[MeasuredCase], analysis: Analysis) -> ImplDecision:
    wrong, contests = _wrong_labels(cases), []
    for case in cases:
        rows = {label: row for label, row in case.timed.items() if label not in wrong}
        tried = [
            row
            for row in case.rows
            if (row.time or row.impl.status in FAILED) and not row.impl.compared_with
        ]
        if rows and len(tried) > 1:
            contests.append(Contest(case, rows, case.record.baseline, analysis))
    compared = Space(cases).region([contest.case for contest in contests])
    return ImplDecision(cases, compared, list(orders_for(contests)))


def _setting_contests(
    sweeps: Sequence[Sequence[MeasuredCase]], keys: Sequence[str], label: str, analysis: Analysis
) -> list[Contest]:
    contests = []
    for sweep in sweeps:
        rows = {
            ", ".join(f"{key}={case.values.get(key, 'none')}" for key in keys): row
            for case in sweep
            if (row := case.timed.get(label))
        }
        if len(rows) > 1:
            contests.append(Contest(sweep[0], rows, next(iter(rows)), analysis))
    return contests


def _makes_a_difference(contest: Contest) -> bool:
    by_time = sorted(contest.rows.values(), key=lambda row: row.time or ())
    return is_faster(by_time[0], by_time[-1])


def _changes_result(contest: Contest) -> bool:
    """A tile size does not, and an exponent does. Every value is given the same inputs."""
    rows = list(contest.rows.values())
    works = [row.case.work for row in rows if row.case.work]
    largest = [work.largest_result or 0 for work in works]
    tolerance = math.sqrt(epsilon_of(rows[0]))
    is_alike = all(math.isclose(each, largest[0], rel_tol=tolerance) for each in largest)
    return not is_alike or any(work.shapes != works[0].shapes for work in works)


def _setting_decisions(
    keys: Sequence[str], impls: ImplDecision, analysis: Analysis
) -> Iterator[SettingDecision]:
    """For the chosen implementations that the setting affects, or else for others under test."""
    sweeps = list(grouped(impls.cases, lambda case: case.identity_without(*keys)).values())
    chosen = [order.candidate for order in impls.orders if isinstance(order, Order)]
    under_test = [row.label for c in impls.cases for row in c.timed.values() if row.is_under_test]
    wrong = _wrong_labels(impls.cases)
    by_label = {
        label: contests
        for label in dict.fromkeys([*chosen, *under_test])
        if label not in wrong and (contests := _setting_contests(sweeps, keys, label, analysis))
    }
    affected = [label for label in by_label if any(map(_makes_a_difference, by_label[label]))]
    for label in [label for label in affected if label in chosen] or affected or list(by_label)[:1]:
        contests = by_label[label]
        space = Space((sweep[0] for sweep in sweeps), keys)
        # A built-in op's parameters are part of what it computes.
        changes_result = THREADS not in keys and (
            not impls.cases[0].keys.is_users_op or any(map(_changes_result, contests))
        )
        yield SettingDecision(
            impls.cases,
            space.region([contest.case for contest in contests]),
            list(orders_for(contests, keys)),
            keys,
            label,
            changes_result,
        )


def _swept_params(cases: Sequence[MeasuredCase]) -> list[str]:
    """Those that say how values are quantized are chosen by size and error, in formats.py."""
    fixed = {key for case in cases for key in (*case.record.keys, *case.record.scheme_keys)}
    return [key for key in varying_keys(cases) if key not in {*fixed, "machine"}]


def _depends_on_threads(decision: Decision) -> bool:
    boxes = (box for order in decision.orders for box in order.region.boxes)
    return any(condition.attribute.name == THREADS for box in boxes for condition in box)


def op_decisions(analysis: Analysis) -> Iterator[Decision]:
    for cases in grouped(analysis.cases, lambda case: case.keys.op).values():
        impls = _impl_decision(cases, analysis)
        if impls.orders:
            yield impls
        if params := _swept_params(cases):
            yield from _setting_decisions(params, impls, analysis)
        if THREADS in varying_keys(cases) and not _depends_on_threads(impls):
            yield from _setting_decisions([THREADS], impls, analysis)

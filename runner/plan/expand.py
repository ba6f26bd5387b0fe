"""The cartesian products of a suite, less exclusions and duplicates."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from qrun.runner.core.errors import Problem, SuiteError, quote
from qrun.runner.plan import checks
from qrun.runner.plan.build import CaseBuilder
from qrun.runner.plan.case import Case
from qrun.runner.plan.context import PlanContext
from qrun.runner.plan.exclusions import Exclusion, idle_among
from qrun.runner.plan.select import Selection
from qrun.runner.suite.load import Block, LoadedSuite, Rows
from qrun.runner.suite.sweeps import noting


def refuse_oversized(suite: LoadedSuite) -> None:
    """By counting, before anything is imported, opened or expanded."""
    sizes = ((block.location, [len(s) for s in block.sweeps.values()]) for block in suite.blocks())
    try:
        checks.refuse_too_many(sizes)
    except Problem as problem:
        raise SuiteError([*suite.problems, problem]) from None


def plan_cases(
    suite: LoadedSuite, context: PlanContext, selection: Selection
) -> tuple[list[Case], list[Problem]]:
    """And what looks like a mistake, but need not stop the run."""
    problems = [*suite.problems, *checks.problems_between_keys(suite, context)]
    cases: dict[str, Case] = {}
    if not problems:
        with noting(problems):
            expansions = [
                [_Expansion(block, context) for block in rows.blocks] for rows in suite.benchmarks
            ]
            checks.refuse_too_many(
                (e.block.location, [len(v) for v in e.values.values()])
                for row in expansions
                for e in row
            )
            for rows, row_expansions in zip(suite.benchmarks, expansions, strict=True):
                with noting(problems):
                    _add_benchmark(
                        cases, rows, row_expansions, selection, must_run=not suite.overrides
                    )
    if problems:
        raise SuiteError(problems)
    exclusions = [entry for row in expansions for own in row for entry in own.exclusions]
    if suite.overrides:  # which may have taken away what the suite's own entries match
        exclusions = [entry for entry in exclusions if entry.location.is_override]
    return list(cases.values()), list(idle_among(exclusions))


class _Expansion:
    def __init__(self, block: Block, context: PlanContext) -> None:
        self.block = block
        self.values = {key: list(sweep) for key, sweep in block.sweeps.items()}
        if "data" in self.values:
            self.values["data"] = [
                data
                for written in self.values["data"]
                for data in checks.with_tensors(written, context)
            ]
        self.builders = {op: CaseBuilder(op, block, context) for op in self.values["ops"]}
        self.exclusions = [
            Exclusion(entry, context) for entry in block.options.get("exclude") or []
        ]

    def cases(self, outer: Mapping[str, Any]) -> Iterator[Case]:
        keys = [key for key in self.values if key not in outer]
        for combination in product(*(self.values[key] for key in keys)):
            values = {**outer, **dict(zip(keys, combination, strict=True))}
            case = self.builders[values["ops"]].build(values)
            # Every entry is asked, so that none seems idle because an earlier one overlaps it.
            if not [entry for entry in self.exclusions if entry.drops(values, case)]:
                yield case


def _add_benchmark(
    cases: dict[str, Case],
    rows: Rows,
    expansions: list[_Expansion],
    selection: Selection,
    must_run: bool,
) -> None:
    reason, can_run = "exclude drops every case", False
    for combination in product(*(expansions[0].values[key] for key in rows.outer_keys)):
        outer = dict(zip(rows.outer_keys, combination, strict=True))
        for expansion in expansions:
            for case in expansion.cases(outer):
                if not can_run:
                    can_run, reason = bool(case.runnable()), case.skip or case.impls[0].skip
                if selection.admits(case):
                    twin = cases.get(case.id)
                    cases[case.id] = case if twin is None else _merged(twin, case, expansion.block)
    if must_run and not can_run:
        raise Problem(rows.blocks[0].location, f"this benchmark has nothing left to run: {reason}")


def _merged(first: Case, second: Case, block: Block) -> Case:
    """Duplicates collapse into one case, which has the implementations of both."""
    impls = tuple(dict.fromkeys(first.impls + second.impls))
    agree = (first.settings, first.tolerance) == (second.settings, second.tolerance)
    if not agree or len({impl.label for impl in impls}) < len(impls):
        message = "comes twice with different settings or labels; give each benchmark a name"
        raise Problem(block.location, f"the case {quote(first.id)} {message}")
    if second.metadata.expect and first.metadata.expect != second.metadata.expect:
        if first.metadata.expect:
            message = "comes twice with different expectations; give each benchmark a name"
            raise Problem(block.location, f"the case {quote(first.id)} {message}")
        first = replace(first, metadata=second.metadata)
    return first if impls == first.impls else replace(first, impls=impls)

"""The planner's entry: validates a suite, and expands its sweeps into cases."""

import math
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from itertools import product
from typing import Any

from qrun.runner.core.errors import Location, Problem, SuiteError, quote
from qrun.runner.plan.build import CaseBuilder, Combination
from qrun.runner.plan.case import Case
from qrun.runner.plan.context import PlanContext
from qrun.runner.plan.exclusions import Exclusion, unused_exclusions
from qrun.runner.plan.impls import NUMBA_IS_ABSENT
from qrun.runner.plan.select import Selection
from qrun.runner.plan.tensor_patterns import with_each_tensor
from qrun.runner.plan.unused import unused_names
from qrun.runner.plan.validation import row_problems
from qrun.runner.suite.input_limits import MAX_CASES
from qrun.runner.suite.load import LoadedSuite
from qrun.runner.suite.merge import DATA, Group, Key, MergedBenchmark, MergedRow
from qrun.runner.suite.nodes import collect_into
from qrun.runner.suite.sweep_keys import CaseConfig


def refuse_oversized(suite: LoadedSuite) -> None:
    """Counts the cases before anything is imported, opened or expanded."""
    try:
        _refuse_too_many((row.location, row.sweeps.values()) for row in suite.rows())
    except Problem as problem:
        raise SuiteError([*suite.problems, problem]) from None


def plan_cases(
    suite: LoadedSuite, context: PlanContext, selection: Selection
) -> tuple[list[Case], list[Problem]]:
    """The cases, and warnings about likely mistakes that need not stop the run."""
    problems = list(suite.problems)
    for row in suite.rows():
        problems += row_problems(row, context)
    problems += unused_names(suite, context)
    if problems:
        raise SuiteError(problems)

    cases: dict[str, Case] = {}
    with collect_into(problems):
        benchmarks = [_BenchmarkProduct(benchmark, context) for benchmark in suite.benchmarks]
        rows = [row for benchmark in benchmarks for row in benchmark.rows]
        # Counted again, now that each file stands for all its tensors.
        _refuse_too_many((row.location, row.values.values()) for row in rows)
        for benchmark in benchmarks:
            with collect_into(problems):
                benchmark.add_cases(cases, selection, must_run=not suite.overrides)
    if problems:
        raise SuiteError(problems)

    exclusions = [exclusion for row in rows for exclusion in row.exclusions]
    if suite.overrides:  # --set may have taken away what the suite's own entries match
        exclusions = [exclusion for exclusion in exclusions if exclusion.location.is_override]
    return list(cases.values()), list(unused_exclusions(exclusions))


def _refuse_too_many(rows: Iterable[tuple[Location, Iterable[Sized]]]) -> None:
    total = 0
    for location, sweeps in rows:
        total += math.prod(map(len, sweeps))
        if total > MAX_CASES:
            count = f"{total:,}" if total < 10**15 else f"about 10^{int(math.log10(total))}"
            raise Problem(location, f"this makes {count} cases; the limit is {MAX_CASES:,}")


class _RowProduct:
    """The cartesian product of a row's sweeps."""

    def __init__(self, row: MergedRow, outer_keys: Sequence[Key], context: PlanContext) -> None:
        self.location = row.location
        self.values = {key: list(sweep) for key, sweep in row.sweeps.items()}
        if row.data.is_given:
            self.values[DATA] = [v for data in row.data for v in with_each_tensor(data, context)]
        self.exclusions = [Exclusion(entry, context) for entry in row.options.exclude or []]
        self._builders = {op: CaseBuilder(op, row, context) for op in row.ops}
        self._inner_keys = [key for key in self.values if key not in outer_keys]
        # Where each name's value is in a tuple of the outer values and then the inner ones.
        keys = [*outer_keys, *self._inner_keys]
        self._config_indices, self._dim_indices, self._param_indices = (
            [(key.name, index) for index, key in enumerate(keys) if key.group is group]
            for group in (None, Group.DIMS, Group.PARAMS)
        )

    def cases(self, outer_values: tuple[Any, ...]) -> Iterator[Case]:
        """Those that have these values of the benchmark's outer keys, and are not excluded."""
        for inner_values in product(*(self.values[key] for key in self._inner_keys)):
            values = outer_values + inner_values
            combination = Combination(
                CaseConfig(**{name: values[index] for name, index in self._config_indices}),
                {name: values[index] for name, index in self._dim_indices},
                {name: values[index] for name, index in self._param_indices},
            )
            case = self._builders[combination.config.ops].build(combination)
            # Every entry is asked, so that none seems unused because an earlier one overlaps it.
            verdicts = [exclusion.drops(combination, case) for exclusion in self.exclusions]
            if not any(verdicts):
                yield case


class _BenchmarkProduct:
    """Each combination of a benchmark's outer keys, crossed with each row's product."""

    def __init__(self, benchmark: MergedBenchmark, context: PlanContext) -> None:
        self.rows = [_RowProduct(row, benchmark.outer_keys, context) for row in benchmark.rows]
        self._outer_sweeps = [self.rows[0].values[key] for key in benchmark.outer_keys]

    def add_cases(self, cases: dict[str, Case], selection: Selection, must_run: bool) -> None:
        reason, can_run = "exclude drops every case", False
        for outer_values, row in product(product(*self._outer_sweeps), self.rows):
            for case in row.cases(outer_values):
                if not can_run:
                    can_run, reason = _could_run(case), case.skip or case.impls[0].skip
                if selection.admits(case):
                    first = cases.get(case.id)
                    cases[case.id] = _collapsed(first, case, row.location) if first else case
        if must_run and not can_run:
            raise Problem(
                self.rows[0].location, f"this benchmark has nothing left to run: {reason}"
            )


def _could_run(case: Case) -> bool:
    """A machine without numba is no mistake in the suite, whose other benchmarks may still run."""
    return not case.skip and any(impl.skip in ("", NUMBA_IS_ABSENT) for impl in case.impls)


def _collapsed(first: Case, second: Case, location: Location) -> Case:
    """One case in place of two with the same id. It has the implementations of both."""

    def conflict(what: str) -> Problem:
        message = f"comes twice with different {what}; give each benchmark a name"
        return Problem(location, f"the case {quote(first.id)} {message}")

    impls = tuple(dict.fromkeys(first.impls + second.impls))
    agree = (first.settings, first.tolerance) == (second.settings, second.tolerance)
    if not agree or len({impl.label for impl in impls}) < len(impls):
        raise conflict("settings or labels")
    if second.metadata.expect and first.metadata.expect != second.metadata.expect:
        if first.metadata.expect:
            raise conflict("expectations")
        first = replace(first, metadata=second.metadata)
    return first if impls == first.impls else replace(first, impls=impls)

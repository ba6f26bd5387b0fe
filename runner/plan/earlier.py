"""`--against`: each of the user's functions gets its earlier self as a further implementation."""

from collections.abc import Sequence
from dataclasses import replace

from qrun.runner.plan.case import Case, Impl
from qrun.runner.plan.context import PlanContext
from qrun.runner.plan.impls import reason_to_skip
from qrun.runner.suite.functions import Function, Revision


def earlier_functions(
    cases: Sequence[Case], context: PlanContext, revision: Revision
) -> dict[Function, Function]:
    """For those that are timed, and whose code is in the repository."""
    timed = dict.fromkeys(case.function_of(impl) for case in cases for impl in case.runnable())
    return {
        function: replace(function, revision=revision)
        for function in filter(None, timed)
        if any(map(revision.holds, context.functions[function].files[:1]))
    }


def with_earlier(case: Case, earlier: dict[Function, Function], context: PlanContext) -> Case:
    added = []
    for impl in case.runnable():
        function = case.function_of(impl)
        if function and (old := earlier.get(function)) and old.revision:
            twin = Impl(f"{impl.label}@{old.revision.name}", old, compared_with=impl.label)
            is_native = case.config.calls == "native"
            skip = reason_to_skip(twin, case.config.ops, case.config.inplace, is_native, context)
            if context.functions[old].is_absent:
                skip = f"it did not exist at {old.revision.name}"
            added.append(twin._replace(skip=skip))
    return replace(case, impls=(*case.impls, *added))

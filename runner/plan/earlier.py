"""`--against`: the earlier version of each of the user's functions is one more implementation."""

from collections.abc import Sequence
from dataclasses import replace

from qrun.runner.plan.case import Case
from qrun.runner.plan.context import PlanContext
from qrun.runner.plan.impls import reason_to_skip
from qrun.runner.suite.functions import Function, Revision


def earlier_functions(
    cases: Sequence[Case], context: PlanContext, revision: Revision
) -> dict[Function, Function]:
    """The earlier version of each function that is timed and whose code is in the repository."""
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
            label = f"{impl.label}@{old.revision.name}"
            old_impl = impl._replace(label=label, target=old, compared_with=impl.label)
            skip = reason_to_skip(old_impl, case.config, context)
            if context.functions[old].is_absent:
                skip = f"it did not exist at {old.revision.name}"
            added.append(old_impl._replace(skip=skip))
    return replace(case, impls=(*case.impls, *added))

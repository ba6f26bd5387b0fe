"""Names that a suite gives and nothing uses, which are most often misspelt.

A name in `defaults` or in a benchmark reaches several rows. It is a problem only if none uses it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from qrun.runner.core.errors import Location, Problem, quote, unknown
from qrun.runner.plan.build import CaseBuilder
from qrun.runner.plan.context import FunctionInfo, PlanContext
from qrun.runner.plan.impls import named_baseline
from qrun.runner.suite.functions import LIBRARIES
from qrun.runner.suite.load import LoadedSuite
from qrun.runner.suite.merge import MergedRow


class Mention(NamedTuple):
    """A name that one row is given."""

    location: Location
    complaint: str  # empty if the row uses it


def unused_names(suite: LoadedSuite, context: PlanContext) -> list[Problem]:
    complaints: dict[Location, str] = {}
    used: set[Location] = set()
    for row in suite.rows():
        functions = [context.functions[function] for function in row.functions()]
        # What could not be read or imported might have used the name.
        is_in_doubt = (
            row.may_lack_keys
            or row.ops.has_errors
            or row.options.has_unreadable_impls
            or any(info.failure for info in functions)
        )
        builders = [CaseBuilder(op, row, context) for op in row.ops]
        for location, complaint in _mentions(row, builders, functions):
            # So might what --set has replaced.
            is_excused = is_in_doubt or (suite.overrides and not location.is_override)
            if complaint and not is_excused:
                complaints.setdefault(location, complaint)
            else:
                used.add(location)
    return [Problem(where, text) for where, text in complaints.items() if where not in used]


def _mentions(
    row: MergedRow, builders: list[CaseBuilder], functions: list[FunctionInfo]
) -> Iterator[Mention]:
    known_params = {name for builder in builders for name in builder.record.params}
    for info in functions:
        known_params |= info.named - {*info.positional[:1], "out", "axis"}

    for name, values in row.params.items():
        if any(name in builder.param_names for builder in builders):
            yield Mention(values.location, "")
        else:
            hint = unknown("parameter", name, sorted(known_params))
            yield Mention(values.location, f"no op here takes it: {hint}")

    quantizes = any(builder.record.scheme_params for builder in builders)
    for key in row.options.choose or {}:
        complaint = "choose is for ops that quantize, and none here does"
        yield Mention(key.location, "" if quantizes else complaint)

    in_shapes = row.dims_in_shapes()
    for name, lengths in row.dims.items():
        is_used = row.shapes.has_errors or name in in_shapes
        yield Mention(lengths.location, "" if is_used else f"no shape uses the dim {quote(name)}")

    if baseline := row.options.baseline:
        is_found = any(named_baseline(baseline, builder.impls) for builder in builders)
        labels = dict.fromkeys(impl.label for builder in builders for impl in builder.impls)
        complaint = (
            f"{quote(baseline)} is not among impls, which are {', '.join(labels or LIBRARIES)}"
        )
        yield Mention(baseline.location, "" if is_found else complaint)

    for entry in row.options.exclude or []:
        for noun, given, known in (
            ("dim", entry.dims, [*row.dims]),
            ("param", entry.params, [*row.params, *sorted(known_params)]),
        ):
            for key in given or {}:
                yield Mention(key.location, "" if key in known else unknown(noun, key, known))

"""Problems that no single value shows: between a row's keys, or with the files that it names."""

from collections.abc import Iterator

from qrun.runner.core.errors import Problem, quote, unknown
from qrun.runner.core.kernels import OPS, REQUIRED, BuiltinOp
from qrun.runner.plan.context import PlanContext
from qrun.runner.plan.impls import labelled
from qrun.runner.plan.tensor_patterns import matching_tensors, unmatched
from qrun.runner.suite.data import TensorFile
from qrun.runner.suite.functions import Function
from qrun.runner.suite.merge import MergedRow
from qrun.runner.suite.params import ByTensor, Parameter


def row_problems(row: MergedRow, context: PlanContext) -> Iterator[Problem]:
    yield from _import_failures(row, context)
    yield from _tensor_problems(row, context)
    labels = [impl.label for impl in labelled(row.options.impls or [])]
    for label in {label for label in labels if labels.count(label) > 1}:
        yield Problem(row.location, f"two implementations are labelled {quote(label)}")
    yield from _own_parameter_problems(row, context)
    for op in row.ops:
        if isinstance(op, str):
            yield from _parameter_problems(OPS[op], row)
    if not row.may_lack_keys:
        yield from _missing_keys(row)


def _import_failures(row: MergedRow, context: PlanContext) -> Iterator[Problem]:
    """An implementation whose own code fails on import is left to fail its rows in the run."""
    essential = row.essential_functions()
    for function in row.functions():
        info = context.functions[function]
        if info.failure and (info.is_misnamed or function in essential):
            yield Problem(function.location, f"{info.failure}\n{info.detail}".strip())


def _own_parameter_problems(row: MergedRow, context: PlanContext) -> Iterator[Problem]:
    """An implementation's own `params` that its function does not take."""
    for impl in row.options.impls or []:
        if isinstance(impl.target, Function):
            info = context.functions[impl.target]
            for name, _ in impl.options.params:
                if not (info.failure or info.takes(name)):
                    hint = unknown("parameter", name, sorted(info.named - {*info.positional[:1]}))
                    yield Problem(impl.target.location, f"{impl.target} does not take it: {hint}")


def _tensor_problems(row: MergedRow, context: PlanContext) -> Iterator[Problem]:
    """Files that cannot be read, and patterns in `data` or `params` that match no tensor."""
    names: list[str] = []
    for file in row.tensor_files():
        try:
            matching_tensors(file, context)
        except Problem as problem:
            yield problem
        if not isinstance(shapes := context.tensors[file.path], str):
            names += shapes
    if not names:
        return
    for sweep in row.params.values():
        rules = [rule for v in sweep.listed() if isinstance(v, ByTensor) for rule in v.rules]
        for pattern, _ in rules:
            if complaint := unmatched(pattern, names):
                yield Problem(sweep.location, complaint)


def _parameter_problems(op: BuiltinOp, row: MergedRow) -> Iterator[Problem]:
    given = row.params
    for name, default in op.params.items():
        if default == REQUIRED and name not in given and not row.may_lack_keys:
            message = f"{op.name} needs the parameter {name}: params: {{{name}: ...}}"
            yield Problem(row.location, message)
    for name, sweep in given.items():
        if name not in op.params:
            continue
        for samples in sweep.samples():
            try:
                for value in _plain_values(samples):
                    op.checked_params({name: value})
            except (TypeError, ValueError) as error:
                yield Problem(sweep.location, str(error))


def _plain_values(parameters: list[Parameter]) -> Iterator[Parameter]:
    for parameter in parameters:
        if isinstance(parameter, ByTensor):
            yield from (value for _, value in parameter.rules)
        else:
            yield parameter


def _missing_keys(row: MergedRow) -> Iterator[Problem]:
    dims = row.dims
    for name in row.dims_in_shapes():
        if name not in dims:
            yield Problem(name.location, unknown("dim", name, dims))
    if not row.ops.is_given:
        yield Problem(row.location, "a benchmark needs ops")
    is_from_files = row.data.is_given and all(
        any(isinstance(source, TensorFile) for source in data) for data in row.data
    )
    if not (row.shapes.is_given or is_from_files):
        yield Problem(row.location, "a benchmark needs shapes, unless its data comes from a file")

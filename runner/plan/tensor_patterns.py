"""Patterns of tensor names: the tensors that they select, and the parameters that go by them."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product

from qrun.runner.core.errors import Problem, quote, unknown
from qrun.runner.plan.context import PlanContext
from qrun.runner.suite.data import Source, Tensor, TensorFile
from qrun.runner.suite.params import ByTensor, Parameter


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def unmatched(pattern: str, names: Sequence[str]) -> str:
    """A complaint if the pattern matches none of these tensors."""
    if any(matches(name, pattern) for name in names):
        return ""
    return f"no tensor matches: {unknown('tensor', pattern, names)}"


def matching_tensors(source: TensorFile, context: PlanContext) -> list[Tensor]:
    shapes = context.tensors[source.path]
    if isinstance(shapes, str):
        raise Problem(source.location, f"cannot read {quote(source.path)}: {shapes}")
    wanted = [pattern for pattern in source.patterns if not pattern.startswith("!")] or ["*"]
    unwanted = [pattern[1:] for pattern in source.patterns if pattern.startswith("!")]
    for pattern in wanted:
        if complaint := unmatched(pattern, list(shapes)):
            raise Problem(source.location, complaint)
    tensors = [
        Tensor(source.path, name, shape)
        for name, shape in shapes.items()
        if any(matches(name, pattern) for pattern in wanted)
        and not any(matches(name, pattern) for pattern in unwanted)
    ]
    if not tensors:
        raise Problem(source.location, "these patterns exclude every tensor")
    return tensors


def with_each_tensor(data: Sequence[Source], context: PlanContext) -> Iterator[tuple[Source, ...]]:
    """The values that one value of `data` stands for: each file gives each tensor it selects."""
    choices: list[Sequence[Source]] = [
        matching_tensors(source, context) if isinstance(source, TensorFile) else [source]
        for source in data
    ]
    return product(*choices)


def params_for_tensor(
    params: Mapping[str, Parameter], data: Sequence[Source]
) -> tuple[dict[str, Parameter], str]:
    """The parameters' values for the tensor in `data`, and the reason to skip it if one has none.

    A parameter without a value gets its first rule's, so that the skipped case is still complete.
    """
    tensor = next((source for source in data if isinstance(source, Tensor)), None)
    tensor_name = tensor.name if tensor else ""
    resolved, skip = dict(params), ""
    for name, parameter in params.items():
        if isinstance(parameter, ByTensor):
            found = [value for pattern, value in parameter.rules if matches(tensor_name, pattern)]
            resolved[name] = found[0] if found else parameter.rules[0][1]
            if tensor is None:
                skip = f"{name} goes by tensor name, so the data must come from a file"
            elif not found:
                skip = f'no pattern of {name} matches the tensor; "*" matches all'
    return resolved, skip

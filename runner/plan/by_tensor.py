"""Patterns of tensor names, and the parameters that go by them."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from qrun.runner.suite.data import Source, Tensor
from qrun.runner.suite.scalars import ByTensor


def matches(name: str, patterns: Sequence[str]) -> bool:
    return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def for_tensor(params: dict[str, Any], data: Sequence[Source]) -> tuple[dict[str, Any], str]:
    """The parameters for this data, or the same object if none depends on it, and any fault."""
    if ByTensor not in map(type, params.values()):
        return params, ""
    name = next((source.name for source in data if isinstance(source, Tensor)), None)
    resolved, fault = dict(params), ""
    for key, value in params.items():
        if isinstance(value, ByTensor):
            found = [own for pattern, own in value.rules if matches(name or "", [pattern])]
            resolved[key] = found[0] if found else value.rules[0][1]
            if name is None:
                fault = f"{key} goes by tensor name, so the data must come from a file"
            elif not found:
                fault = f'no pattern of {key} matches the tensor; "*" matches all'
    return resolved, fault

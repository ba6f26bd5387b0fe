"""The implementations that a benchmark lists, in their short and long forms."""

from dataclasses import dataclass, field
from typing import Any

from qrun.runner.backends import ARRAY_LIBRARIES
from qrun.runner.core.errors import Problem, quote, unknown
from qrun.runner.suite.functions import LIBRARIES, Function, names_a_function, read_function
from qrun.runner.suite.nodes import MappingNode, Node, Reader, mapping
from qrun.runner.suite.params import ByTensor, Parameter, check_parameter_name, read_parameter
from qrun.runner.suite.scalars import choice, read_name

ALIASES = {"pytorch": "torch", "np": "numpy"}
CALL, MAKE = "call", "make"

_read_library = choice("implementation", LIBRARIES, ALIASES)


def _read_params(node: Node) -> tuple[tuple[str, Parameter], ...]:
    params = []
    for name, written in mapping(node, "a mapping from names to values").items():
        check_parameter_name(name)
        if isinstance(written, MappingNode) or isinstance(
            value := read_parameter(written), ByTensor
        ):
            remedy = "to sweep it, put it under the benchmark's params"
            raise Problem(
                written.location, f"an implementation's parameter has one value; {remedy}"
            )
        params.append((str(name), value))
    return tuple(params)


@dataclass(frozen=True)
class ImplOptions:
    """What the long form says besides the function. A field with a reader is one of its keys."""

    is_made: bool = False  # the function is `make`: it returns the callable that is timed
    arrays: str | None = field(
        default=None, metadata={"read": choice("library of arrays", list(ARRAY_LIBRARIES), ALIASES)}
    )
    params: tuple[tuple[str, Parameter], ...] = field(default=(), metadata={"read": _read_params})


NO_OPTIONS = ImplOptions()
OPTION_READERS: dict[str, Reader[Any]] = {
    name: item.metadata["read"]
    for name, item in ImplOptions.__dataclass_fields__.items()
    if item.metadata
}


@dataclass(frozen=True)
class ListedImpl:
    """An implementation as `impls` lists it."""

    target: str | Function  # one of `LIBRARIES`, or the user's function
    label: str | None = None
    options: ImplOptions = NO_OPTIONS


def _read_target(node: Node) -> str | Function:
    if names_a_function(node) and node not in LIBRARIES:  # as `torch.compile` is
        return read_function(node)
    try:
        return _read_library(node)
    except Problem as problem:
        raise Problem(
            node.location, f"{problem.message} (your own is written file.py:function)"
        ) from None


def _read_labelled(label: str, node: Node) -> ListedImpl:
    if not isinstance(node, MappingNode) or names_a_function(node):
        return ListedImpl(read_function(node), label)
    known = [CALL, MAKE, *OPTION_READERS]
    for key in node:
        if key not in known:
            raise Problem(key.location, unknown("key of an implementation", key, known))
    if (CALL in node) == (MAKE in node):
        raise Problem(node.location, f"{quote(label)} needs either call or make, but not both")
    options = {name: read(node[name]) for name, read in OPTION_READERS.items() if name in node}
    function = read_function(node[MAKE if MAKE in node else CALL])
    return ListedImpl(function, label, ImplOptions(is_made=MAKE in node, **options))


def read_impls(node: Node) -> list[ListedImpl]:
    """One entry of `impls`; a mapping may label several functions."""
    if not isinstance(node, MappingNode) or names_a_function(node):
        return [ListedImpl(_read_target(node))]
    if node.keys() & {CALL, MAKE} and node.keys() & OPTION_READERS.keys():
        example = "{mine: {call: file.py:function, arrays: torch}}"
        raise Problem(node.location, f"put these keys under a label, as in {example}")
    return [_read_labelled(read_name(label), value) for label, value in node.items()]

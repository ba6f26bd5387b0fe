"""Where a case's input values come from."""

from dataclasses import dataclass, field

from qrun.runner.core.errors import Location, Problem, SuiteError, unknown
from qrun.runner.core.kernels import Shape
from qrun.runner.core.shown_paths import shown_path
from qrun.runner.suite.functions import (
    Function,
    names_a_function,
    read_function,
    tidy_path,
)
from qrun.runner.suite.nodes import MappingNode, Node, Text, collect_into, one_or_many, scalar
from qrun.runner.suite.scalars import choice, read_number, read_share
from qrun.runner.suite.tensors.files import SUFFIXES

DEFAULT = "default"  # whatever suits the op and dtype
# Each with the parameters that it takes.
DISTRIBUTIONS = {
    DEFAULT: (),
    "uniform": ("low", "high"),
    "normal": ("mean", "std"),
    "constant": ("value",),
    "cosine": ("low", "high"),
    "lognormal": ("mean", "std"),
    "laplace": ("mean", "std"),
    "ramp": ("low", "high"),
}
PARAMETERS = ("low", "high", "mean", "std", "value")
# Special values, of which a distribution can be given a share.
SHARES = ("nan", "inf", "zero", "subnormal", "outliers")

_read_distribution_name = choice("distribution", DISTRIBUTIONS, {"gaussian": "normal"})


@dataclass(frozen=True)
class Distribution:
    name: str = DEFAULT
    params: tuple[tuple[str, float], ...] = ()
    shares: tuple[tuple[str, float], ...] = ()

    def __str__(self) -> str:
        numbers = (
            f"{key}={value!r}".removesuffix(".0") for key, value in self.params + self.shares
        )
        return ",".join([self.name, *numbers])


@dataclass(frozen=True)
class TensorFile:
    """A file and patterns of names, as written. The planner replaces it with each `Tensor`."""

    path: str
    patterns: tuple[str, ...]
    location: Location = field(compare=False, repr=False)


@dataclass(frozen=True)
class Tensor:
    """One of the tensors that a `TensorFile` stands for."""

    path: str
    name: str
    shape: Shape

    @property
    def shown_name(self) -> str:
        return self.name if self.name.isprintable() else repr(self.name)

    def __str__(self) -> str:
        path = shown_path(self.path)
        return f"{path}#{self.shown_name}" if self.name else path


type Source = Distribution | TensorFile | Tensor | Function


def read_data(node: Node) -> tuple[Source, ...]:
    """One source for all the inputs, or one for each."""
    if not (isinstance(node, MappingNode) and "each" in node):
        return (_read_source(node),)
    _refuse_other_keys(node, ("each",))
    sources = tuple(map(_read_source, one_or_many(node["each"])))
    if not sources or any(isinstance(source, Function) for source in sources):
        raise Problem(
            node.location, "each lists distributions or files; a function builds all the inputs"
        )
    return sources


def _refuse_other_keys(node: MappingNode, known: tuple[str, ...]) -> None:
    if others := [key for key in node if key not in known]:
        raise SuiteError(Problem(key.location, unknown("data key", key, known)) for key in others)


def _read_source(node: Node) -> Source:
    if isinstance(node, Text) and node.lower().endswith(SUFFIXES):
        return TensorFile(tidy_path(node), (), node.location)
    if names_a_function(node):
        return read_function(node)
    if not isinstance(node, MappingNode):
        return Distribution(_read_distribution_name(node))
    if "file" not in node:
        _refuse_other_keys(node, ("dist", *PARAMETERS, *SHARES, "file", "each"))
        return _read_distribution(node)
    _refuse_other_keys(node, ("file", "tensors"))
    path = scalar(node["file"], "a path")
    if not path.lower().endswith(SUFFIXES):
        raise Problem(path.location, f"a data file ends in {', '.join(SUFFIXES)}")
    patterns = one_or_many(node["tensors"]) if "tensors" in node else []
    return TensorFile(
        tidy_path(path), tuple(str(scalar(p, "a pattern")) for p in patterns), path.location
    )


def _read_distribution(node: MappingNode) -> Distribution:
    given = [key for key in PARAMETERS if key in node]
    # Without `dist`, it is the first distribution that takes the first parameter given.
    implied = next(name for name, takes in DISTRIBUTIONS.items() if not given or given[0] in takes)
    name = _read_distribution_name(node["dist"]) if "dist" in node else implied
    problems: list[Problem] = []
    numbers = {}
    for key in (*given, *(key for key in SHARES if key in node)):
        with collect_into(problems):
            if key in given and key not in DISTRIBUTIONS[name]:
                takes = " and ".join(DISTRIBUTIONS[name]) or "no parameters"
                raise Problem(node[key].location, f"{name} takes {takes}, not {key}")
            numbers[key] = (read_number if key in given else read_share)(node[key])
    shares = tuple((key, numbers[key]) for key in SHARES if numbers.get(key))
    faults = {
        "give both low and high, or neither": ("low" in node) != ("high" in node),
        "low must not be above high": numbers.get("low", -1e308) > numbers.get("high", 1e308),
        "std cannot be negative": numbers.get("std", 0) < 0,
        "the shares add up to more than 100%": sum(share for _, share in shares) > 1 + 1e-9,
    }
    problems += [Problem(node.location, message) for message, found in faults.items() if found]
    if problems:
        raise SuiteError(problems)
    return Distribution(name, tuple((key, numbers[key]) for key in given), shares)

"""Lists of values with ranges in them, which can be counted without being expanded."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any

from qrun.runner.core.errors import Location, Problem, SuiteError, unknown
from qrun.runner.suite.limits import MAX_CASES
from qrun.runner.suite.nodes import Fields, Node, Text, one_or_many
from qrun.runner.suite.scalars import Reader, names_tensors, read_decimal, read_parameter

RANGE_KEYS = ("from", "to", "step", "times")
SLACK = Decimal("1e-9")  # lets a logarithm land on the end of a range


@contextmanager
def noting(problems: list[Problem]) -> Iterator[None]:
    """Record a problem and go on, so that all of a file's problems come at once."""
    try:
        yield
    except Problem as problem:
        problems.append(problem)
    except SuiteError as error:
        problems += error.problems


@dataclass(frozen=True)
class Range:
    count: int
    value_at: Callable[[int], Any]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Any]:
        return map(self.value_at, range(self.count))

    def ends(self) -> list[Any]:
        return [self.value_at(index) for index in (0, min(1, self.count - 1), self.count - 1)]


@dataclass(frozen=True)
class Sweep:
    location: Location
    parts: Sequence[Range | Sequence[Any]]
    is_damaged: bool = False  # some of what was written could not be read

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.parts)

    def listed(self) -> Iterator[Any]:
        """The values that were written one by one."""
        return chain.from_iterable(part for part in self.parts if not isinstance(part, Range))


def read_sweep(node: Node, read: Reader, problems: list[Problem], ranges: bool = True) -> Sweep:
    if node == []:
        raise Problem(node.location, "an empty list leaves nothing to run")
    parts: list[Range | Sequence[Any]] = []
    for item in one_or_many(node):
        with noting(problems):
            is_range = ranges and isinstance(item, Fields) and not names_tensors(item)
            parts.append(read_range(item, read) if is_range else [read(item)])
    return Sweep(node.location, parts, len(parts) < len(one_or_many(node)))


def read_range(node: Any, read: Reader) -> Range:
    for key in node:
        if key not in RANGE_KEYS:
            raise Problem(key.location, unknown("range key", key, RANGE_KEYS))
    if "from" not in node or "to" not in node or ("step" in node and "times" in node):
        raise Problem(node.location, "a range has from and to, and either step or times")
    first, last = read_decimal(node["from"]), read_decimal(node["to"])
    deciding = [node[key] for key in ("from", "to", "step") if key in node]
    is_whole = all(isinstance(read_parameter(Text(text, text.location)), int) for text in deciding)
    if "times" in node:
        factor = read_decimal(node["times"])
        if min(first, last, factor) <= 0 or factor == 1:
            raise Problem(
                node.location, "with times, all three numbers must be positive, and times not 1"
            )
        steps = (last / first).ln() / factor.ln() + SLACK
    else:
        step = read_decimal(node["step"]) if "step" in node else Decimal(1)
        if not step:
            raise Problem(node["step"].location, "a range's step cannot be 0")
        steps = (last - first) / step
    if steps < 0:
        raise Problem(node.location, f"this range never gets from {node['from']} to {node['to']}")
    if steps >= MAX_CASES:
        raise Problem(
            node.location,
            f"this range has {steps + 1:.3g} values; the limit is {MAX_CASES:,} cases",
        )

    def value_at(index: int) -> Any:
        number = first * factor**index if "times" in node else first + step * index
        text = str(round(number)) if is_whole else repr(float(number))
        return read(Text(text, node.location))

    values = Range(math.floor(steps) + 1, value_at)
    values.ends()  # a bad end is reported now, beside the file's other problems
    return values

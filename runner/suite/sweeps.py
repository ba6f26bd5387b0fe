"""A key's list of values, with any ranges in it, which can be counted without being expanded."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain

from qrun.runner.core.errors import Location, Problem, unknown
from qrun.runner.suite.input_limits import MAX_CASES
from qrun.runner.suite.nodes import (
    MappingNode,
    Node,
    Reader,
    Text,
    collect_into,
    one_or_many,
    scalar,
)
from qrun.runner.suite.params import has_tensor_patterns, is_written_as_int
from qrun.runner.suite.scalars import read_decimal

RANGE_KEYS = ("from", "to", "step", "times")
# Added to a logarithm before it is rounded down, or rounding error could drop a range's last value.
SLACK = Decimal("1e-9")


@dataclass(frozen=True)
class Range[Value]:
    count: int
    value_at: Callable[[int], Value]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Value]:
        return map(self.value_at, range(self.count))

    def samples(self) -> list[Value]:
        """The first, second and last values, which are checked in place of all of them."""
        return [self.value_at(index) for index in (0, min(1, self.count - 1), self.count - 1)]


@dataclass(frozen=True)
class Sweep[Value]:
    location: Location
    parts: Sequence[Range[Value] | Sequence[Value]] = ()
    has_errors: bool = False  # some of what was written could not be read, and is left out

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __iter__(self) -> Iterator[Value]:
        return chain.from_iterable(self.parts)

    @property
    def is_given(self) -> bool:
        return bool(self.parts) or self.has_errors

    def listed(self) -> list[Value]:
        """The values that were written one by one, and not as a range."""
        return [value for part in self.parts if not isinstance(part, Range) for value in part]

    def samples(self) -> list[list[Value]]:
        """For each value or range as written, the values that are enough to check it by."""
        return [part.samples() if isinstance(part, Range) else list(part) for part in self.parts]


def read_sweep[Value](
    node: Node, read: Reader[Value], problems: list[Problem], takes_ranges: bool = True
) -> Sweep[Value]:
    """One value or a list of them. A value that cannot be read is added to `problems`."""
    if node == []:
        raise Problem(node.location, "an empty list leaves nothing to run")
    items = one_or_many(node)
    parts: list[Range[Value] | Sequence[Value]] = []
    for item in items:
        with collect_into(problems):
            if takes_ranges and isinstance(item, MappingNode) and not has_tensor_patterns(item):
                parts.append(_read_range(item, read))
            else:
                parts.append([read(item)])
    return Sweep(node.location, parts, has_errors=len(parts) < len(items))


def _read_range[Value](node: MappingNode, read: Reader[Value]) -> Range[Value]:
    numbers = _range_numbers(node)
    are_ints = all(
        is_written_as_int(scalar(node[key], "a number"))
        for key in ("from", "to", "step")
        if key in node
    )

    def value_at(index: int) -> Value:
        # Each number is read as if it had been typed, so a key needs only one reader, and its
        # bounds and messages hold for ranges too.
        number = numbers.value_at(index)
        return read(Text(str(round(number) if are_ints else float(number)), node.location))

    values = Range(numbers.count, value_at)
    values.samples()  # raises now, so that a bad value is reported with the file's other problems
    return values


def _range_numbers(node: MappingNode) -> Range[Decimal]:
    """In decimal arithmetic, so that steps of 0.1 reach 0.3 exactly."""
    for key in node:
        if key not in RANGE_KEYS:
            raise Problem(key.location, unknown("range key", key, RANGE_KEYS))
    if "from" not in node or "to" not in node or ("step" in node and "times" in node):
        raise Problem(node.location, "a range has from and to, and either step or times")
    first, last = read_decimal(node["from"]), read_decimal(node["to"])
    if "times" in node:
        factor = read_decimal(node["times"])
        if min(first, last, factor) <= 0 or factor == 1:
            raise Problem(
                node.location, "with times, all three numbers must be positive, and times not 1"
            )
        steps = (last / first).ln() / factor.ln() + SLACK
        return Range(_count(steps, node), lambda index: first * factor**index)
    step = read_decimal(node["step"]) if "step" in node else Decimal(1)
    if not step:
        raise Problem(node["step"].location, "a range's step cannot be 0")
    return Range(_count((last - first) / step, node), lambda index: first + step * index)


def _count(steps: Decimal, node: MappingNode) -> int:
    """How many values a range has whose end is this many steps from its start."""
    if steps < 0:
        raise Problem(node.location, f"this range never gets from {node['from']} to {node['to']}")
    if steps >= MAX_CASES:
        raise Problem(
            node.location,
            f"this range has {steps + 1:.3g} values; the limit is {MAX_CASES:,} cases",
        )
    return math.floor(steps) + 1

"""Describes a set of cases by the few conditions that set it apart from the others."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from qrun.runner.analyse.analysis import MeasuredCase

MOST_BOXES = 3  # more than these would not be read


class Attribute(NamedTuple):
    """Something in which cases can differ: a sweep key, a parameter, a dimension or their size."""

    name: str
    is_ordered: bool = False


BENCHMARK, SHAPES, SIZE = Attribute("benchmark"), Attribute("shapes"), Attribute("", True)
type Value = str | int
type Limits = dict[Attribute, list[Value]]  # the values that the cases of a box may have


class OneOf(NamedTuple):
    attribute: Attribute
    values: list[str]


class Between(NamedTuple):
    """From one measured case to another. An end is open if nothing was measured beyond it."""

    attribute: Attribute
    least: MeasuredCase
    most: MeasuredCase
    is_open_below: bool
    is_open_above: bool
    has_one_shape_each: bool  # then a shape can stand for its size


type Condition = OneOf | Between
type Box = list[Condition]  # the cases that meet all of these


@dataclass(frozen=True)
class Region:
    cases: Sequence[MeasuredCase]
    boxes: Sequence[Box]  # they hold no other cases than these
    undescribed: int  # how many of the cases lie in no box
    out_of: int  # how many cases these were picked from


def has_one_shape_each(cases: Collection[MeasuredCase]) -> bool:
    """Whether no two of their shapes have the same size."""
    return len({case.values["shapes"] for case in cases}) == len({case.elements for case in cases})


def _attributes(case: MeasuredCase, ignoring: Collection[str]) -> dict[Attribute, Value]:
    """The later an attribute comes, the sooner a description uses it."""
    found: dict[Attribute, Value] = {}
    if SHAPES.name not in ignoring:
        found[SHAPES] = case.values[SHAPES.name]
    for key, value in reversed(case.values.items()):
        if key not in ignoring:
            found[Attribute(key)] = value
    if SHAPES.name not in ignoring:
        found[SIZE] = case.elements
        found |= {Attribute(name, True): length for name, length in case.record.dims.items()}
    return found | {BENCHMARK: case.record.benchmark}


class Space:
    """Some cases, indexed by their attributes. Keys that are given as `ignoring` are never used."""

    def __init__(self, cases: Iterable[MeasuredCase], ignoring: Collection[str] = ()) -> None:
        self._values = {case: _attributes(case, ignoring) for case in cases}
        self._index: dict[Attribute, dict[Value, set[MeasuredCase]]] = {}
        for attribute in dict.fromkeys(a for values in self._values.values() for a in values):
            by_value = defaultdict(set)
            for case, values in self._values.items():
                by_value[values.setdefault(attribute, 0 if attribute.is_ordered else "")].add(case)
            if len(by_value) > 1:
                self._index[attribute] = by_value

    def region(
        self, needed: Sequence[MeasuredCase], allowed: Iterable[MeasuredCase] = ()
    ) -> Region:
        """Holds the needed cases, and any of the allowed ones that make it simpler to describe."""
        inside, left = {*needed, *allowed}, list(needed)
        boxes: list[Box] = []
        described: set[MeasuredCase] = set()
        while left and len(boxes) < MOST_BOXES:
            limits = self._grow(left[0], inside, set(left))
            members = self._members(limits)
            if not members <= inside:  # another case is like this one in every attribute
                break
            boxes.append([self._condition(attribute, limits) for attribute in reversed(limits)])
            described |= members
            left = [case for case in left if case not in members]
        cases = sorted(described.union(left), key=lambda case: case.number)
        return Region(cases, boxes, len(left), len(self._values))

    def _members(self, limits: Limits, but_for: Attribute | None = None) -> set[MeasuredCase]:
        members = set(self._values)
        for attribute, values in limits.items():
            if attribute != but_for:
                members &= set().union(*(self._index[attribute][value] for value in values))
        return members

    def _slices(self, attribute: Attribute, limits: Limits) -> dict[Value, set[MeasuredCase]]:
        """The cases within the other limits, by their value of this attribute."""
        members, by_value = self._members(limits, but_for=attribute), self._index[attribute]
        values = sorted(by_value) if attribute.is_ordered else by_value
        return {value: cases for value in values if (cases := by_value[value] & members)}

    def _grow(
        self, seed: MeasuredCase, inside: set[MeasuredCase], needed: set[MeasuredCase]
    ) -> Limits:
        """Starts from the seed alone, drops what limits it can, and widens the rest."""
        limits = {attribute: [self._values[seed][attribute]] for attribute in self._index}
        # A reader is helped least by being told that a case lacks something.
        by_worth = sorted(limits, key=lambda attribute: bool(limits[attribute][0]))
        # Other benchmarks' cases would interrupt a range of sizes, so that limit goes last.
        self._drop([each for each in by_worth if each != BENCHMARK], limits, inside)
        for attribute, (own,) in list(limits.items()):
            slices = self._slices(attribute, limits)
            fitting = {value for value, cases in slices.items() if cases <= inside} | {own}
            values = list(slices)
            if attribute.is_ordered:
                below = values[: values.index(own)]
                skipped = len(below) - len(list(takewhile(fitting.__contains__, reversed(below))))
                limits[attribute] = list(takewhile(fitting.__contains__, values[skipped:]))
            else:
                limits[attribute] = [v for v in values if v in fitting and slices[v] & needed]
        self._drop(list(limits), limits, inside)
        return limits

    def _drop(self, attributes: list[Attribute], limits: Limits, inside: set[MeasuredCase]) -> None:
        """Removes each of these limits that keeps out no unwanted case."""
        for attribute in attributes:
            if self._members(limits, but_for=attribute) <= inside:
                del limits[attribute]

    def _condition(self, attribute: Attribute, limits: Limits) -> Condition:
        values = limits[attribute]
        if not attribute.is_ordered:
            return OneOf(attribute, list(map(str, values)))
        slices = self._slices(attribute, limits)
        measured = list(slices)
        within = [value for value in values if value in slices]
        least, most = (min(slices[within[end]], key=lambda case: case.number) for end in (0, -1))
        is_open_below, is_open_above = within[0] == measured[0], within[-1] == measured[-1]
        by_shape = has_one_shape_each([case for value in within for case in slices[value]])
        return Between(attribute, least, most, is_open_below, is_open_above, by_shape)

"""A YAML document as plain containers that know where they were written."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qrun.runner.core.errors import Location, Problem, SuiteError


class Text(str):
    """A scalar as typed. Each key reads it in its own way: YAML would make 0x32 into 50."""

    location: Location
    quoted: bool

    def __new__(cls, value: str, location: Location, quoted: bool = False) -> Text:
        text = super().__new__(cls, value)
        text.location, text.quoted = location, quoted
        return text

    def part(self, value: str) -> Text:
        """A piece of this text, whose problems are reported at the same location."""
        return Text(value.strip(), self.location, self.quoted)


class ListNode(list["Node"]):
    location: Location


class MappingNode(dict[Any, "Node"]):
    """Its keys are `Text`, and can be looked up by plain strings."""

    location: Location

    @classmethod
    def of_one(cls, key: str, value: Node, location: Location) -> MappingNode:
        node = cls({Text(key, location): value})
        node.location = location
        return node


type Node = Text | ListNode | MappingNode
# A reader turns a node into a value, or raises a `Problem` that says what to write instead.
type Reader[Value] = Callable[[Node], Value]


@contextmanager
def collect_into(problems: list[Problem]) -> Iterator[None]:
    """Adds what the block raises to `problems`, so that a file's problems are reported together."""
    try:
        yield
    except Problem as problem:
        problems.append(problem)
    except SuiteError as error:
        problems += error.problems


def scalar(node: Node, wanted: str) -> Text:
    """The node, if it is a scalar that is not empty. `wanted` describes it in the message."""
    if isinstance(node, Text) and node.strip():
        return node
    found = {Text: "nothing", ListNode: "a list", MappingNode: "a mapping"}[type(node)]
    raise Problem(node.location, f"expected {wanted}, found {found}")


def mapping(node: Node, wanted: str) -> MappingNode:
    if isinstance(node, MappingNode):
        return node
    hint = "; a colon needs a space after it" if isinstance(node, Text) and ":" in node else ""
    raise Problem(node.location, f"expected {wanted}{hint}")


def one_or_many(node: Node) -> list[Node]:
    return node if isinstance(node, ListNode) else [node]

"""A YAML document as plain containers that know where they were written."""

from typing import Any

from qrun.runner.core.errors import Location, Problem


class Text(str):
    """A scalar as typed. Each field reads it in its own way: YAML would make 0x32 into 50."""

    location: Location
    quoted: bool

    def __new__(cls, value: str, location: Location, quoted: bool = False) -> Text:
        text = super().__new__(cls, value)
        text.location, text.quoted = location, quoted
        return text

    def part(self, value: str) -> Text:
        return Text(value.strip(), self.location, self.quoted)


class Items(list["Node"]):
    location: Location


class Fields(dict[Any, "Node"]):
    """Its keys are `Text` too."""

    location: Location


type Node = Text | Items | Fields


def scalar(node: Node, wanted: str) -> Text:
    if isinstance(node, Text) and node.strip():
        return node
    found = {Text: "nothing", Items: "a list", Fields: "a mapping"}[type(node)]
    raise Problem(node.location, f"expected {wanted}, found {found}")


def mapping(node: Node, wanted: str) -> Fields:
    if isinstance(node, Fields):
        return node
    hint = "; a colon needs a space after it" if isinstance(node, Text) and ":" in node else ""
    raise Problem(node.location, f"expected {wanted}{hint}")


def one_or_many(node: Node) -> list[Node]:
    return node if isinstance(node, Items) else [node]

"""A YAML document as plain containers that know where they were written."""

from typing import Any

from qrun.runner.core.errors import Mark, Problem


class Text(str):
    """A scalar as typed. Each field reads it in its own way: YAML would make 0x32 into 50."""

    mark: Mark
    quoted: bool

    def __new__(cls, value: str, mark: Mark, quoted: bool = False) -> Text:
        text = super().__new__(cls, value)
        text.mark, text.quoted = mark, quoted
        return text

    def part(self, value: str) -> Text:
        return Text(value.strip(), self.mark, self.quoted)


class Items(list["Node"]):
    mark: Mark


class Fields(dict[Any, "Node"]):
    """Its keys are `Text` too."""

    mark: Mark


type Node = Text | Items | Fields


def scalar(node: Node, wanted: str) -> Text:
    if isinstance(node, Text) and node.strip():
        return node
    found = {Text: "nothing", Items: "a list", Fields: "a mapping"}[type(node)]
    raise Problem(node.mark, f"expected {wanted}, found {found}")


def mapping(node: Node, wanted: str) -> Fields:
    if isinstance(node, Fields):
        return node
    hint = "; a colon needs a space after it" if isinstance(node, Text) and ":" in node else ""
    raise Problem(node.mark, f"expected {wanted}{hint}")


def one_or_many(node: Node) -> list[Node]:
    return node if isinstance(node, Items) else [node]

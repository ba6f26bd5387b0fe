"""Shapes as written: `32x256`, `(32, 256)`, `MxK`, `scalar`, `L2`, and one per operand."""

import re

from qrun.runner.core.errors import Problem, quote, unknown
from qrun.runner.suite.limits import MAX_AXES
from qrun.runner.suite.nodes import Items, Node, Text, scalar
from qrun.runner.suite.scalars import read_integer

SCALAR = "scalar"
LEVELS = ("L1", "L2", "L3", "RAM")
WORDS = {word.lower(): word for word in (SCALAR, *LEVELS)}
DIM_NAME = re.compile(r"[A-Z][A-Z0-9_]*")

# One of the words, or lengths and names of dims. The names are `Text`, to say where they stand.
type WrittenShape = str | tuple[int | str, ...]


def read_shapes(node: Node) -> tuple[WrittenShape, ...]:
    if isinstance(node, Items):
        if node and all(isinstance(item, Items) for item in node):
            return tuple(shape for item in node for shape in read_shapes(item))
        return (_lengths([scalar(item, "a length") for item in node], node),)
    text = scalar(node, "a shape such as 32x256")
    return tuple(_read_shape(scalar(text.part(piece), "a shape")) for piece in text.split("/"))


def _read_shape(text: Text) -> WrittenShape:
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    if text[0] + text[-1] in ("()", "[]"):
        inside = text[1:-1].strip().removesuffix(",")
        return _lengths([text.part(piece) for piece in inside.split(",") if inside], text)
    if "(" in text or ")" in text:
        raise Problem(text.location, f"unmatched bracket in {quote(text)}; write a shape as 32x256")
    if re.fullmatch(r"\w+(\s*[,* ]\s*\w+)+", text) and not re.search(
        r"\bx\b|^\d{1,3}([, ]\d{3})+$", text.lower()
    ):
        pieces = re.findall(r"\w+", text)
        fixes = f"{'x'.join(pieces)} for one shape, or [{', '.join(pieces)}] for several"
        raise Problem(text.location, f"{quote(text)} could mean two things; write {fixes}")
    pieces = re.split(r"[x\u00d7]|(?<=[0-9 ])X(?=[0-9 ])", text)
    if not all(
        DIM_NAME.fullmatch(piece.strip()) or not piece.strip()[:1].isalpha() for piece in pieces
    ):
        hint = (
            "names of dims are upper-case"
            if len(pieces) > 1
            else unknown("word", text, WORDS.values())
        )
        raise Problem(text.location, f"{quote(text)} is not a shape: {hint}")
    return _lengths([text.part(piece) for piece in pieces], text)


def _lengths(pieces: list[Text], whole: Node) -> tuple[int | str, ...]:
    if len(pieces) > MAX_AXES:
        raise Problem(whole.location, f"a shape has at most {MAX_AXES} axes")
    return tuple(piece if DIM_NAME.fullmatch(piece) else read_length(piece) for piece in pieces)


def read_length(node: Node) -> int:
    return read_integer(node, least=0)


def spell_shape(shape: WrittenShape) -> str:
    return shape if isinstance(shape, str) else "x".join(map(str, shape)) or "()"

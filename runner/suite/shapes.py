"""Shapes as written: `32x256`, `(32, 256)`, `MxK`, `scalar`, `L2`, and one per operand."""

import re

from qrun.runner.core.errors import Problem, quote, unknown
from qrun.runner.suite.input_limits import MAX_AXES
from qrun.runner.suite.nodes import ListNode, Node, Text, scalar
from qrun.runner.suite.scalars import read_integer

SCALAR = "scalar"
LEVELS = ("L1", "L2", "L3", "RAM")
WORDS = {word.lower(): word for word in (SCALAR, *LEVELS)}
DIM_NAME = re.compile(r"[A-Z][A-Z0-9_]*")

# One of `WORDS`, or a tuple of lengths and names of dims. The names are `Text`, so that a problem
# with one can give its location.
type WrittenShape = str | tuple[int | str, ...]


def read_shapes(node: Node) -> tuple[WrittenShape, ...]:
    if isinstance(node, ListNode):
        if node and all(isinstance(item, ListNode) for item in node):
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
    has_separators = re.fullmatch(r"\w+(\s*[,* ]\s*\w+)+", text)  # as in "32, 256" or "32*256"
    is_clear = re.search(r"\bx\b|^\d{1,3}([, ]\d{3})+$", text.lower())  # "32 x 256" or "1,000"
    if has_separators and not is_clear:
        pieces = re.findall(r"\w+", text)
        fixes = f"{'x'.join(pieces)} for one shape, or [{', '.join(pieces)}] for several"
        raise Problem(text.location, f"{quote(text)} could mean two things; write {fixes}")
    pieces = re.split(r"[x\u00d7]|(?<=[0-9 ])X(?=[0-9 ])", text)
    names = [piece.strip() for piece in pieces if piece.strip()[:1].isalpha()]
    if not all(map(DIM_NAME.fullmatch, names)):
        if len(pieces) > 1:
            hint = "names of dims are upper-case"
        else:
            hint = unknown("word", text, WORDS.values())
        raise Problem(text.location, f"{quote(text)} is not a shape: {hint}")
    return _lengths([text.part(piece) for piece in pieces], text)


def _lengths(pieces: list[Text], whole: Node) -> tuple[int | str, ...]:
    if len(pieces) > MAX_AXES:
        raise Problem(whole.location, f"a shape has at most {MAX_AXES} axes")
    return tuple(piece if DIM_NAME.fullmatch(piece) else read_length(piece) for piece in pieces)


def read_length(node: Node) -> int:
    return read_integer(node, least=0)


def dim_names(shapes: tuple[WrittenShape, ...]) -> list[Text]:
    lengths = (length for shape in shapes if not isinstance(shape, str) for length in shape)
    return [length for length in lengths if isinstance(length, Text)]


def spell_shape(shape: WrittenShape) -> str:
    return shape if isinstance(shape, str) else "x".join(map(str, shape)) or "()"

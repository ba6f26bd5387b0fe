"""The values of `params`, whose type follows from how they are written."""

import re
from dataclasses import dataclass

from qrun.runner.core.errors import Problem, quote
from qrun.runner.core.shown_paths import with_shown_paths
from qrun.runner.suite.nodes import ListNode, MappingNode, Node, Text, scalar
from qrun.runner.suite.scalars import NULLS, exact_number, read_number

type Parameter = bool | int | float | str | tuple[Parameter, ...] | ByTensor | None

KEYWORDS = {"true": True, "false": False} | dict.fromkeys(NULLS)
LARGEST_INT = 2**64


@dataclass(frozen=True)
class ByTensor:
    """A parameter's value for the tensors that match each pattern. The first match counts."""

    rules: tuple[tuple[str, Parameter], ...]

    def __repr__(self) -> str:
        return "{" + ",".join(f"{pattern!r}:{spell(value)}" for pattern, value in self.rules) + "}"


def has_tensor_patterns(node: MappingNode) -> bool:
    """Tells a mapping from tensor names to values, such as {"*.weight": q4_0}, from a range."""
    return any(re.search(r"[*?.]", key) for key in node)


def check_parameter_name(name: Text) -> None:
    if not name.isidentifier() or name in ("axis", "out"):
        hint = "; sweep axes with the key axes" if name == "axis" else ""
        raise Problem(name.location, f"{quote(name)} cannot name a parameter{hint}")


def is_written_as_int(text: str) -> bool:
    """True of 3, 2e4 and 2^10, but not of 2.0 or 10e-1."""
    number = exact_number(text)
    if number is None or "." in text or "e-" in text.lower():
        return False
    return number == number.to_integral_value() and abs(number) <= LARGEST_INT


def read_parameter(node: Node) -> Parameter:
    """Numbers, `true`, `false` and `null` become Python's. Anything else, or quoted, is text."""
    if isinstance(node, ListNode):
        return tuple(map(read_parameter, node))
    if isinstance(node, MappingNode):
        if not has_tensor_patterns(node):
            raise Problem(node.location, "expected a value, a list, or a range with from and to")
        values = [read_parameter(scalar(value, "one value")) for value in node.values()]
        return ByTensor(tuple(zip(map(str, node), values, strict=True)))
    if node.quoted:
        return str(node)
    word = scalar(node, "a value").lower()
    if word in KEYWORDS:
        return KEYWORDS[word]
    if re.fullmatch(r"[-+]?\.(inf|nan)", word):
        return float(word.replace(".", ""))
    if (number := exact_number(word)) is None:
        return str(node)
    return int(number) if is_written_as_int(word) else read_number(node)


def spell(value: object) -> str:
    """A value as ids and result files show it.

    `read_parameter` reads this back as the same value, unless it holds an absolute path, which is
    shortened so as not to give away a home folder.
    """
    if isinstance(value, tuple):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, str):
        is_plain = re.fullmatch(r"[A-Za-z_][\w.+-]*", value) and value.lower() not in KEYWORDS
        return value if is_plain else repr(with_shown_paths(value))
    return repr(value)

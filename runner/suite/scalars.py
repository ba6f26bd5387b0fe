"""Readers of single values, in the spellings that people type."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from qrun.runner.core.errors import Problem, quote, unknown
from qrun.runner.core.shown_paths import with_shown_paths
from qrun.runner.suite.limits import MAX_INTEGER
from qrun.runner.suite.nodes import Fields, Items, Node, Text, scalar

type Reader = Callable[[Node], Any]

DIGITS = r"[0-9]+(?:_[0-9]+)*"
DECIMAL = re.compile(rf"[-+]?(?:{DIGITS}(?:\.(?:{DIGITS})?)?|\.{DIGITS})(?:[eE][-+]?[0-9]{{1,3}})?")
POWER = re.compile(r"([-+]?)([0-9]{1,6})\s*(?:\^|\*\*)\s*([-+]?[0-9]{1,3})")
LONGEST_NUMBER = 60
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
NULLS = ("null", "none", "~")
SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "μs": 1e-6,
    "ms": 1e-3,
    "s": 1,
    "sec": 1,
    "m": 60,
    "min": 60,
    "h": 3600,
}
BYTES = {"": 1, "b": 1} | {
    f"{prefix}{kind}b": base**power
    for power, prefix in enumerate("kmg", 1)
    for kind, base in (("", 1000), ("i", 1024))
}


def exact_number(text: str) -> Decimal | None:
    if len(text) > LONGEST_NUMBER:
        return None
    if DECIMAL.fullmatch(text):
        return Decimal(text)
    if (power := POWER.fullmatch(text)) and int(power[2]):
        return Decimal(f"{power[1]}1") * Decimal(power[2]) ** int(power[3])
    return None


def _number_hint(text: str) -> str:
    if re.fullmatch(r"\d{1,3}([, ]\d{3})+", text):
        return f"; write {re.sub('[, ]', '_', text)} for one number, or a list in brackets"
    if re.fullmatch(r"-?\d+,\d+", text):
        return f"; write {text.replace(',', '.')} for a fraction, or a list in brackets"
    if span := re.fullmatch(r"(\d+)\s*(?::|\.\.\.?|-)\s*(\d+)(?::(\d+))?", text):
        return f"; write a range as {{from: {span[1]}, to: {span[2]}, step: {span[3] or 1}}}"
    if scaled := re.fullmatch(r"(\d{1,9})\s*([kmg])i?b?", text.lower()):
        count, power = int(scaled[1]), "kmg".index(scaled[2]) + 1
        return f"; write {count * 1000**power} or {count * 1024**power}, whichever you mean"
    return ""


def read_decimal(node: Node, wanted: str = "a number") -> Decimal:
    text = scalar(node, wanted)
    number = exact_number(text.strip())
    if number is None or math.isinf(number):
        raise Problem(text.location, f"expected {wanted}, found {quote(text)}{_number_hint(text)}")
    return number


def read_number(node: Node) -> float:
    return float(read_decimal(node))


def read_integer(node: Node, least: int = -MAX_INTEGER, most: int = MAX_INTEGER) -> int:
    number = read_decimal(node, "a whole number")
    if number != number.to_integral_value():
        raise Problem(node.location, f"expected a whole number, found {node}")
    if not least <= number <= most:
        bound = f"at least {least}" if number < least else f"at most {most:,}"
        raise Problem(node.location, f"expected a number that is {bound}, found {node}")
    return int(number)


def read_size(node: Node) -> float:
    number = read_number(node)
    if number < 0:
        raise Problem(node.location, f"expected a number that is not negative, found {node}")
    return number


def read_share(node: Node) -> float:
    """`5%` or `0.05`."""
    text = scalar(node, "a share such as 2%")
    if text.endswith("%"):
        share = float(read_decimal(text.part(text[:-1])) / 100)
    elif (share := read_number(text)) >= 1:
        raise Problem(
            text.location, f"{text} could mean two things; write {text}% or a fraction below 1"
        )
    if not 0 <= share <= 1:
        raise Problem(text.location, f"expected a share from 0% to 100%, found {text}")
    return share


def read_seconds(node: Node) -> float:
    text = scalar(node, "a time such as 200ms")
    number = text.lower().rstrip("abcdefghijklmnopqrstuvwxyzµμ")
    unit = re.sub("^(sec|min)(ond|ute)?s?$", r"\1", text[len(number) :].lower()) or "s"
    if unit not in SECONDS or not number:
        raise Problem(
            text.location, f"expected a time such as 200ms, 30s or 2min, found {quote(text)}"
        )
    return read_size(text.part(number)) * SECONDS[unit]


def read_bytes(node: Node) -> int:
    text = scalar(node, "a size such as 64kB")
    number = text.rstrip("kmgibytesKMGIB")
    if (unit := re.sub("ytes?$", "", text[len(number) :].lower())) not in BYTES or not number:
        raise Problem(
            text.location, f"expected a size such as 4096, 64kB or 1MiB, found {quote(text)}"
        )
    return round(read_size(text.part(number)) * BYTES[unit])


def read_ratio(node: Node) -> float:
    """`1.5` or `1.5x`."""
    text = scalar(node, "a ratio such as 1.5")
    return read_size(text.part(text.rstrip("xX\N{MULTIPLICATION SIGN}") or text))


def choice(
    kind: str, names: Iterable[str], aliases: Mapping[str, str] | None = None
) -> Callable[[Node], str]:
    """A reader of one of `names`, in any case."""
    names = list(names)
    spellings = {name.lower(): name for name in names} | dict(aliases or {})

    def read(node: Node) -> str:
        text = scalar(node, f"a {kind} name")
        if (name := spellings.get(text.strip().lower())) is None:
            several = "," in text and f"{quote(text)} is one value; write a list as [{text}]"
            raise Problem(text.location, several or unknown(kind, text, names))
        return name

    return read


def read_boolean(node: Node) -> bool:
    text = scalar(node, "true or false")
    if (value := (BOOLEANS | {"1": True, "0": False}).get(text.strip().lower())) is None:
        raise Problem(text.location, f"expected true or false, found {quote(text)}")
    return value


def read_name(node: Node) -> str:
    if node == "":
        return ""
    text = scalar(node, "a name")
    if any(unicodedata.category(c) in ("Cc", "Cs") for c in " ".join(text.split())):
        raise Problem(text.location, f"the name {quote(text)} holds a control character")
    return " ".join(text.split())


@dataclass(frozen=True)
class ByTensor:
    """A parameter's value for the tensors that match each pattern. The first match counts."""

    rules: tuple[tuple[str, Any], ...]

    def __repr__(self) -> str:
        return "{" + ",".join(f"{pattern!r}:{spell(value)}" for pattern, value in self.rules) + "}"


def names_tensors(node: Node) -> bool:
    return isinstance(node, Fields) and any(re.search(r"[*?.]", key) for key in node)


def read_parameter(node: Node) -> Any:
    """Numbers, `true`, `false` and `null` are Python's; anything else, or quoted, is text."""
    if isinstance(node, Items):
        return tuple(map(read_parameter, node))
    if isinstance(node, Fields) and names_tensors(node):
        rules = [(str(key), read_parameter(scalar(own, "one value"))) for key, own in node.items()]
        return ByTensor(tuple(rules))
    if isinstance(node, Fields):
        raise Problem(node.location, "expected a value, a list, or a range with from and to")
    if node.quoted:
        return str(node)
    word = scalar(node, "a value").lower()
    if word in ("true", "false", *NULLS):
        return BOOLEANS.get(word)
    if re.fullmatch(r"[-+]?\.(inf|nan)", word):
        return float(word.replace(".", ""))
    if (number := exact_number(word)) is None:
        return str(node)
    is_whole = "." not in word and number == number.to_integral_value() and "e-" not in word
    return int(number) if is_whole and abs(number) <= 2**64 else read_number(node)


def spell(value: Any) -> str:
    """The canonical spelling, which `read_parameter` reads back, but for absolute paths."""
    if isinstance(value, tuple):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, str):
        is_plain = re.fullmatch(r"[A-Za-z_][\w.+-]*", value) and value.lower() not in (
            "true",
            "false",
            *NULLS,
        )
        return value if is_plain else repr(with_shown_paths(value))
    return repr(value)


def slashed(read: Reader) -> Callable[[Node], tuple[Any, ...]]:
    """A reader of one value per operand."""

    def read_each(node: Node) -> tuple[Any, ...]:
        if isinstance(node, Items) and all(isinstance(item, Text) for item in node) and node:
            joined = "/".join(map(str, node))
            raise Problem(node.location, f"for one value per operand, write {quote(joined)}")
        text = scalar(node, "a value")
        return tuple(read(text.part(piece)) for piece in text.split("/"))

    return read_each

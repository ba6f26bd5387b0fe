"""Readers of single values, in the spellings that people type."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal

from qrun.runner.core.errors import Problem, quote, unknown
from qrun.runner.suite.input_limits import MAX_INTEGER
from qrun.runner.suite.nodes import ListNode, Node, Reader, Text, scalar

DIGITS = r"[0-9]+(?:_[0-9]+)*"
DECIMAL = re.compile(rf"[-+]?(?:{DIGITS}(?:\.(?:{DIGITS})?)?|\.{DIGITS})(?:[eE][-+]?[0-9]{{1,3}})?")
POWER = re.compile(r"([-+]?)([0-9]{1,6})\s*(?:\^|\*\*)\s*([-+]?[0-9]{1,3})")
LONGEST_NUMBER = 60
BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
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
    """The value of text such as 1_000, 1e-3 or 2^10, or None if it is not a number."""
    if len(text) > LONGEST_NUMBER:
        return None
    if DECIMAL.fullmatch(text):
        return Decimal(text)
    if (power := POWER.fullmatch(text)) and int(power[2]):
        return Decimal(f"{power[1]}1") * Decimal(power[2]) ** int(power[3])
    return None


def _number_hint(text: str) -> str:
    """What to write in place of 1,000 or 0,5 or 1:4 or 4k."""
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


def read_non_negative(node: Node) -> float:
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
    return read_non_negative(text.part(number)) * SECONDS[unit]


def read_bytes(node: Node) -> int:
    text = scalar(node, "a size such as 64kB")
    number = text.rstrip("kmgibytesKMGIB")
    if (unit := re.sub("ytes?$", "", text[len(number) :].lower())) not in BYTES or not number:
        raise Problem(
            text.location, f"expected a size such as 4096, 64kB or 1MiB, found {quote(text)}"
        )
    return round(read_non_negative(text.part(number)) * BYTES[unit])


def read_ratio(node: Node) -> float:
    """`1.5` or `1.5x`."""
    text = scalar(node, "a ratio such as 1.5")
    return read_non_negative(text.part(text.rstrip("xX\N{MULTIPLICATION SIGN}") or text))


def choice(
    kind: str, names: Iterable[str], aliases: Mapping[str, str] | None = None
) -> Reader[str]:
    """A reader of one of `names`, in upper or lower case. `kind` is what messages call a name."""
    names = list(names)
    spellings = {name.lower(): name for name in names} | dict(aliases or {})

    def read(node: Node) -> str:
        text = scalar(node, f"a {kind} name")
        if name := spellings.get(text.strip().lower()):
            return name
        if "," in text:
            raise Problem(text.location, f"{quote(text)} is one value; write a list as [{text}]")
        raise Problem(text.location, unknown(kind, text, names))

    return read


def read_boolean(node: Node) -> bool:
    text = scalar(node, "true or false")
    if (value := BOOLEANS.get(text.strip().lower())) is None:
        raise Problem(text.location, f"expected true or false, found {quote(text)}")
    return value


def read_name(node: Node) -> str:
    if node == "":
        return ""
    text = scalar(node, "a name")
    name = " ".join(text.split())
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise Problem(text.location, f"the name {quote(text)} holds a control character")
    return name


def slashed[Value](read: Reader[Value]) -> Reader[tuple[Value, ...]]:
    """A reader of one value for each operand, written with slashes between them."""

    def read_each(node: Node) -> tuple[Value, ...]:
        if isinstance(node, ListNode) and all(isinstance(item, Text) for item in node) and node:
            joined = "/".join(map(str, node))
            raise Problem(node.location, f"for one value per operand, write {quote(joined)}")
        text = scalar(node, "a value")
        return tuple(read(text.part(piece)) for piece in text.split("/"))

    return read_each

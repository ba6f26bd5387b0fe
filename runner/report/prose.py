"""Sentences in which names stand out, for the terminal, Markdown and HTML alike.

A sentence is a template string, such as `t"Use {Name(label)}"`. The user's text is only ever a
value in it, so it cannot be taken for markup.
"""

from collections.abc import Iterable, Iterator
from string.templatelib import Interpolation, Template

from qrun.runner.report.phrases import MOST_LISTED, listed

type Prose = str | Template


class Name(str):
    """The name of an implementation, op or format, or a piece of code. It is shown as code."""


def pieces(prose: Prose) -> Iterator[str]:
    """Its plain strings and names, in order. Its values may be prose themselves."""
    if isinstance(prose, str):
        yield prose
        return
    for part in prose:
        if isinstance(part, str):
            yield part
        elif isinstance(part.value, str | Template):
            yield from pieces(part.value)
        else:
            yield format(part.value, part.format_spec)


def as_text(prose: Prose, quote: str = "`") -> str:
    return "".join(quote + p + quote if isinstance(p, Name) else p for p in pieces(prose))


def names_in(prose: Prose) -> set[str]:
    return {piece for piece in pieces(prose) if isinstance(piece, Name)}


def chained(separator: str, *parts: Prose) -> Prose:
    """The parts that are not empty. Without any, it is the empty string, and so is false."""
    kept = [part for part in parts if as_text(part)]
    separated = [piece for part in kept for piece in (separator, Interpolation(part))]
    return Template(*separated[1:]) if kept else ""


def series(parts: Iterable[Prose], conjunction: str = "and") -> Prose:
    """Such as `a, b and c`."""
    *others, last = parts
    return chained(f" {conjunction} ", chained(", ", *others), last)


def names(labels: Iterable[str], conjunction: str = "and", most: int = MOST_LISTED) -> Prose:
    """Such as `a, b and c`, or `a, b, c and 4 more`."""
    distinct = list(dict.fromkeys(labels))
    shown: list[Prose] = [Name(label) for label in listed(distinct, most)]
    if hidden := len(distinct) - len(shown):
        shown.append(f"{hidden} more")
    return series(shown, conjunction)


def as_sentence(prose: Prose) -> Prose:
    """With a capital, unless it starts with a name, and a full stop."""
    first, *rest = filter(None, pieces(prose))
    if not isinstance(first, Name):
        first = first[0].upper() + first[1:]
    return chained("", first, *rest, ".")

"""Faults in what the user gave, which end in a message and exit status 2."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

LISTED_NAMES = 16
SHOWN_PROBLEMS = 100


class QrunError(Exception):
    """A bad suite, call or result file."""


class Location(NamedTuple):
    source: str
    line: int = 0  # from 1; 0 where the source has no lines
    column: int = 0

    @property
    def is_override(self) -> bool:
        return self.source.startswith("--set")

    def __str__(self) -> str:
        return f"{self.source}:{self.line}:{self.column}" if self.line else self.source


class Problem(QrunError):
    def __init__(self, location: Location, message: str) -> None:
        super().__init__(f"{location}: {message}")
        self.location, self.message = location, message


class SuiteError(QrunError):
    """All of a suite's problems, in the order of its lines."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted({str(p): p for p in problems}.values(), key=lambda p: p.location)
        lines = [str(problem) for problem in self.problems[:SHOWN_PROBLEMS]]
        if len(self.problems) > SHOWN_PROBLEMS:
            lines.append(f"and {len(self.problems) - SHOWN_PROBLEMS} more")
        super().__init__("\n".join(lines))


def without_controls(text: str) -> str:
    """The user's text must not steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def quote(text: str) -> str:
    return repr(str(text) if len(text) <= 60 else text[:57] + "...")


def unknown(kind: str, name: str, known: Iterable[str], most: int = LISTED_NAMES) -> str:
    """A message that names the nearest valid name, or else lists some."""
    known = list(known)
    names = {candidate.lower(): candidate for candidate in known}
    message = f"unknown {kind} {quote(name)}"
    if nearest := get_close_matches(name[:100].lower(), names, n=1):
        best = nearest[0] if nearest[0] in known else names[nearest[0]]
        return f"{message}; did you mean {quote(best)}?"
    listed = list(names.values())
    more = ", ..." if len(listed) > most else ""
    return f"{message}; choose from {', '.join(listed[:most])}{more}" if listed else message

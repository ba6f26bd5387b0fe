"""What a rule gives, and how the rules' sentences are ranked."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from qrun.runner.analyse.analysis import Analysis, Entry

MOST_SENTENCES = 10
# Each further sentence of one rule counts this much less, so that no rule crowds out the rest.
REPETITION = 0.6


class Advice(NamedTuple):
    text: str
    weight: float  # roughly the logarithm of the ratio at stake
    entries: Sequence[Entry]
    is_fault: bool = False


Rule: TypeAlias = Callable[[Analysis], Iterable[Advice]]
RULES: list[Rule] = []


def rule(function: Rule) -> Rule:
    RULES.append(function)
    return function


def recommend(analysis: Analysis) -> list[Advice]:
    ranked = []
    for function in RULES:
        sentences = sorted(function(analysis), key=lambda advice: -advice.weight)
        ranked += [
            a._replace(weight=a.weight * REPETITION**place) for place, a in enumerate(sentences)
        ]
    return sorted(ranked, key=lambda advice: (not advice.is_fault, -advice.weight))[:MOST_SENTENCES]

"""What a rule gives, and how the rules' sentences are ranked."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.analyse.caveats import precision_text

MOST_SENTENCES = 10
# Each further sentence of one rule counts this much less, so that no rule crowds out the rest.
REPETITION = 0.6


class Advice(NamedTuple):
    where: str  # the cases, in words
    finding: str
    weight: float  # roughly the logarithm of the ratio at stake
    entries: Sequence[Entry]
    is_fault: bool = False
    winner: str = ""  # the implementation or value that it favours
    loser: str = ""
    topic: Hashable = None  # of two sentences on one topic and the same cases, one is enough
    rule: str = ""

    @property
    def text(self) -> str:
        return f"{self.where}: " * bool(self.where) + self.finding

    @property
    def first_row(self) -> int:
        return min(entry.number for entry in self.entries)


type Rule = Callable[[Analysis], Iterable[Advice]]
RULES: list[Rule] = []


def rule(function: Rule) -> Rule:
    RULES.append(function)
    return function


def _with_precisions(advice: Advice) -> Advice:
    """Done here, so that no rule can name a row of lower precision without its error."""
    rough = (
        row
        for entry in advice.entries
        for row in entry.rows
        if row.impl.lower_precision and row.impl.status == "ok"
    )
    additions = [
        f"{label} has {precision_text(rows)}."
        for label, rows in grouped(rough, lambda row: row.impl.label).items()
        if re.search(rf"(?<!\w){re.escape(label)}(?!\w)", advice.finding)
    ]
    return advice._replace(finding=" ".join([advice.finding, *additions]))


def recommend(analysis: Analysis, most: int = MOST_SENTENCES) -> list[Advice]:
    ranked = []
    for function in RULES:
        sentences = sorted(function(analysis), key=lambda advice: -advice.weight)
        ranked += [
            advice._replace(weight=advice.weight * REPETITION**place, rule=function.__name__)
            for place, advice in enumerate(sentences)
        ]
    kept: list[Advice] = []
    for advice in sorted(ranked, key=lambda advice: (not advice.is_fault, -advice.weight)):
        if len(kept) < most and not any(
            advice.topic and advice.topic == said.topic and set(advice.entries) <= set(said.entries)
            for said in kept
        ):
            kept.append(advice)
    return list(map(_with_precisions, kept))

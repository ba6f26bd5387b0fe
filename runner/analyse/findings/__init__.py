"""The rules that find what is worth fixing. Every file in this folder is searched.

A rule is a function marked `@rule` that yields findings. A finding holds facts and no words: the
file of the same name in report/sentences/ gives its symptom, cause and remedy.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import Estimate

# A finding about a library has its weight multiplied by this, since the reader cannot change one.
LIBRARY_WEIGHT = 0.5


class Slower(NamedTuple):
    """The topic of findings that say that this implementation is slower in some cases."""

    label: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Each kind of finding is a frozen dataclass that adds its own facts to these."""

    is_fault: ClassVar[bool] = False  # faults are listed apart, before all else

    cases: Sequence[MeasuredCase]  # those that it is true of
    compared_with: Sequence[MeasuredCase] = ()  # other cases that its link must show too
    # The five heaviest are shown. `weight_of` gives it for ratios. Otherwise, 0.5 suits a side
    # remark, 2 a main result, and 20 or more what changes the meaning of the other findings.
    weight: float

    @property
    def topic(self) -> Hashable | None:
        """A finding is left out if a heavier one has the same topic and covers all of its cases."""
        return None


type Rule = Callable[[Analysis], Iterable[Finding]]
RULES: list[Rule] = []


def rule(function: Rule) -> Rule:
    RULES.append(function)
    return function


def weight_of(row: Row, ratios: Sequence[Estimate]) -> float:
    """For slowdowns of this row's code. It grows with their lower ends, and with their number."""
    typical = sum(math.log(max(ratio.low, 1)) for ratio in ratios) / len(ratios)
    weight = min(typical, 3.0) * (1 + math.log10(len(ratios)))
    return weight if row.is_editable else weight * LIBRARY_WEIGHT

"""The rules that find what is worth telling the reader. Every file in this folder is searched.

A rule is a function marked `@rule` that yields findings. A finding holds facts and no words: the
file of the same name in report/sentences/ makes its sentence.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.core.statistics import Estimate

# A finding about a peer has its weight multiplied by this, since the reader cannot change a peer.
PEERS_WEIGHT = 0.5


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Each kind of finding is a frozen dataclass that adds its own facts to these."""

    is_fault: ClassVar[bool] = False  # faults come first, whatever their weight

    cases: Sequence[MeasuredCase]  # those that it is true of, which its sentence links to
    # The ten heaviest are shown. `importance` gives it for ratios. Otherwise, 0.5 suits a side
    # remark, 2 a main result, and 20 or more what changes the meaning of the other findings.
    weight: float
    # If it favours one thing over another: labels, or a key and its value. Two runs of a suite
    # should agree in these, which tests/benchmarks/steadiness.py measures.
    winner: tuple[str, ...] = ()
    loser: tuple[str, ...] = ()

    @property
    def topic(self) -> Hashable | None:
        """A finding is left out if a heavier one has the same topic and covers all of its cases."""
        return None


type Rule = Callable[[Analysis], Iterable[Finding]]
RULES: list[Rule] = []


def rule(function: Rule) -> Rule:
    RULES.append(function)
    return function


def importance(ratios: Sequence[Estimate]) -> float:
    """A weight that grows with the ratios' lower ends, and with how many cases show them."""
    typical = sum(math.log(max(ratio.low, 1)) for ratio in ratios) / len(ratios)
    return min(typical, 3.0) * (1 + math.log10(len(ratios)))

"""Rows of which the reader would ship one, and the choices that the measurements allow."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.analyse.noise import firm_lead, is_faster, is_firm, is_steady
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import Estimate

# A noisy rival is no reason to measure again if, at its best, it gains no more than this.
SMALL_GAIN = 1.1


class Choice(NamedTuple):
    candidate: str
    over: str | None  # the one that it replaces; None if it is itself the first written


@dataclass(eq=False)
class Contest:
    """The implementations of one case, or one implementation under each value of a setting."""

    case: MeasuredCase  # says where the contest is. For a setting, it has the first value
    rows: Mapping[str, Row]  # by candidate, in the order written
    baseline: str
    analysis: Analysis = field(repr=False)

    @property
    def first(self) -> str:
        return next(iter(self.rows))

    def lead(self, candidate: str, over: str) -> Estimate | None:
        if over not in self.rows or over == candidate:
            return None
        return firm_lead(self.rows[candidate], self.rows[over], self.analysis)

    def _is_unbeaten(self, candidate: str) -> bool:
        """No rival is clearly faster, and noise cannot be hiding one that is."""
        row = self.rows[candidate]
        for rival in self.rows.values():
            if rival is not row:
                gain = rival.speedup_over(row)
                if is_faster(rival, row) or not (is_firm(gain) or gain.high <= SMALL_GAIN):
                    return False
        return is_steady(row, self.analysis)

    @cached_property
    def choices(self) -> list[Choice]:
        """The most conservative first. There are none if the contest must be measured again."""
        usual = list(dict.fromkeys([self.baseline, self.first]))
        choices = []
        for candidate in filter(self._is_unbeaten, self.rows):
            if candidate == self.first:
                choices.append(Choice(candidate, None))
            else:
                choices += (Choice(candidate, over) for over in usual if self.lead(candidate, over))
        return choices

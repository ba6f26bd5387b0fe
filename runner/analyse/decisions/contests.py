"""Rows of which the reader would ship one, and the choices that the measurements allow."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.analyse.decisions.accuracy import gives_worse_results
from qrun.runner.analyse.noise import firm_lead, is_faster, is_firm, is_steady
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import UNPAIRED_MARGIN, Estimate

# A noisy rival is no reason to measure again if, at its best, it gains no more than this.
SMALL_GAIN = 1.1
MOST_FINALISTS = 16  # of a long sweep's fastest; the rest could at best tie with them


class Candidate(NamedTuple):
    label: str
    setting: str = ""  # such as `tile=32, unroll=2`, if it was timed with several


class Choice(NamedTuple):
    candidate: Candidate
    over: Candidate | None  # the one that it replaces; None if it is itself the first written


@dataclass(eq=False)
class Contest:
    """The rows of one case, or of several cases that differ only in settings."""

    cases: list[MeasuredCase]
    rows: Mapping[Candidate, Row]  # in the order written
    analysis: Analysis = field(repr=False)

    @property
    def case(self) -> MeasuredCase:
        """It says where the contest is."""
        return self.cases[0]

    @property
    def first(self) -> Candidate:
        return next(iter(self.rows))

    @cached_property
    def baseline(self) -> Candidate:
        label = self.case.record.baseline
        return next((each for each in self.rows if each.label == label), self.first)

    def row(self, candidate: Candidate, beside: Candidate) -> Row:
        """One without settings ran in every case, so also in the same rounds as the other."""
        own = self.rows[candidate]
        if candidate.setting:
            return own
        return self.analysis.case_of(self.rows[beside]).timed.get(candidate.label, own)

    def pair(self, one: Candidate, other: Candidate) -> tuple[Row, Row]:
        if one.setting:
            return self.rows[one], self.row(other, beside=one)
        return self.row(one, beside=other), self.rows[other]

    def _through_anchor(self, one: Candidate, other: Candidate) -> Estimate | None:
        """Each setting's speedup over code that has none is free of the machine's drift."""
        if not (self._anchor and self.rows[one].case is not self.rows[other].case):
            return None
        pairs = [self.pair(each, self._anchor) for each in (one, other) if each.setting]
        if len(pairs) < 2 or any(row.case is not anchor.case for row, anchor in pairs):
            return None
        mine, theirs = (row.speedup_over(anchor) for row, anchor in pairs)
        return mine.divided_by(theirs)

    @cached_property
    def _anchor(self) -> Candidate | None:
        return next((each for each in self.rows if not each.setting), None)

    def speedup(self, one: Candidate, over: Candidate) -> Estimate:
        row, other = self.pair(one, over)
        return self._through_anchor(one, over) or row.speedup_over(other)

    def is_faster(self, one: Candidate, than: Candidate) -> bool:
        if speedup := self._through_anchor(one, than):
            return speedup.low > UNPAIRED_MARGIN
        return is_faster(*self.pair(one, than))

    def lead(self, one: Candidate, over: Candidate) -> Estimate | None:
        """The speedup, if it is clear and advice may quote it."""
        if over == one or not self.rows.keys() >= {one, over}:
            return None
        rows = self.pair(one, over)
        if speedup := self._through_anchor(one, over):
            is_sure = is_firm(speedup) and all(is_steady(row, self.analysis) for row in rows)
            return speedup if is_sure and self.is_faster(one, over) else None
        return firm_lead(*rows, self.analysis)

    def _is_unbeaten(self, candidate: Candidate) -> bool:
        """No rival is clearly faster, and noise cannot be hiding one that is.

        A change to what looks fastest rests on its firm lead alone, however noisy the others are.
        """
        rests_on_lead = candidate == self.fastest_first[0] and candidate != self.first
        for rival in self.fastest_first:
            if rival != candidate:
                gain = self.speedup(rival, candidate)
                is_known = rests_on_lead or is_firm(gain) or gain.high <= SMALL_GAIN
                if self.is_faster(rival, candidate) or not is_known:
                    return False
        return is_steady(self.rows[candidate], self.analysis)

    @cached_property
    def fastest_first(self) -> list[Candidate]:
        usual = self._anchor or self.first
        return sorted(
            self.rows, key=lambda each: 1 if each == usual else self.speedup(usual, each).value
        )

    @cached_property
    def choices(self) -> list[Choice]:
        """The most conservative first. There are none if the contest must be measured again."""
        usual = list(dict.fromkeys([self.baseline, self.first]))
        finalists = {*self.fastest_first[:MOST_FINALISTS], *usual}
        choices: list[Choice] = []
        for each in self.rows:
            if each in finalists and self._is_unbeaten(each):
                overs = [None] if each == self.first else [o for o in usual if self.lead(each, o)]
                choices += (Choice(each, over) for over in overs)
        return [choice for choice in choices if not self._is_needless(choice, choices)]

    def _is_needless(self, choice: Choice, choices: list[Choice]) -> bool:
        """Nobody would change to worse results for no gain."""
        rivals = (other.candidate for other in choices if other.candidate != choice.candidate)
        return choice.over is not None and any(
            gives_worse_results(*self.pair(choice.candidate, rival))
            and not gives_worse_results(*self.pair(rival, choice.candidate))
            for rival in rivals
        )

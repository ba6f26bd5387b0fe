"""One order about an op, as a sentence or as the cells of a table's row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from qrun.runner.analyse.analysis import MeasuredCase, grouped
from qrun.runner.analyse.decisions.contests import Candidate
from qrun.runner.analyse.decisions.ops import Decision, ImplDecision, SettingDecision, candidate_of
from qrun.runner.analyse.decisions.speed import MeasureAgain, Order
from qrun.runner.analyse.rows import Row
from qrun.runner.report.decisions.costs import CostWords, cost_words
from qrun.runner.report.links import name_of
from qrun.runner.report.phrases import joined, times
from qrun.runner.report.prose import Name, Prose, chained, names, series
from qrun.runner.report.scope import is_spelled_out, region_text, sizes_text

NOISE = "the times vary too much to choose"


def cases_of(order: Order | MeasureAgain) -> list[MeasuredCase]:
    return [case for contest in order.contests for case in contest.cases]


def region_words(order: Order | MeasureAgain) -> str:
    if isinstance(order, Order) and order.is_usual and not is_spelled_out(order.region):
        return "except as below"
    return region_text(order.region)


def where_text(order: Order | MeasureAgain) -> str:
    """An order for all cases still gives their sizes, since it says nothing of others."""
    cases = order.region.cases
    has_sizes = len({case.elements for case in cases}) > 1
    return region_words(order) or (sizes_text(cases) if has_sizes else "")


def _name(candidate: Candidate, order: Order | MeasureAgain) -> Prose:
    name = name_of(next(c.rows[candidate] for c in order.contests if candidate in c.rows))
    return t"{name} with {Name(candidate.setting)}" if candidate.setting else name


def measure_again_words(order: MeasureAgain) -> Prose:
    action = joined(" ", "measure again", where_text(order))
    fastest, *others = {contest.fastest_first[0] for contest in order.contests}
    if others or not fastest.setting:
        return f"{action}: {NOISE}"
    return t"{action}: {_name(fastest, order)} looks fastest, but {NOISE}"


@dataclass
class OrderWords:
    decision: Decision
    order: Order

    def name(self, other: Candidate) -> Prose:
        """Another setting of the chosen implementation needs no more than its values."""
        is_alike = other.label == self.order.candidate.label and other.setting
        return Name(other.setting) if is_alike else _name(other, self.order)

    @property
    def verb(self) -> str:
        """Only what was written first can be kept. It is used if it beats another baseline."""
        order, contest = self.order, self.order.contests[0]
        if isinstance(self.decision, ImplDecision):
            written = next(row for row in contest.case.rows if row.impl.status != "skipped")
            if candidate_of(written, contest.case, self.decision.keys) != order.candidate:
                return "use"
        beats_baseline = order.gain and order.candidate != contest.baseline
        return "keep" if order.is_first and not beats_baseline else "use"

    @property
    def choice(self) -> Prose:
        return _name(self.order.candidate, self.order)

    @cached_property
    def costs(self) -> list[tuple[Candidate, CostWords]]:
        """Each with its alternative."""
        costs = self.order.costs
        dtypes = {contest.case.keys.dtypes for contest in self.order.contests}
        return [
            (cost.alternative, cost_words(cost, self.name(cost.alternative), len(dtypes)))
            for cost in costs
        ]

    @property
    def conditions(self) -> Prose:
        """What must be acceptable for the order to stand."""
        conditions = [words.only_if for _, words in self.costs if words.only_if]
        decision = self.decision
        if isinstance(decision, SettingDecision) and decision.changes_result:
            conditions.append("any value will do, since it may change the result")
        return t"only if {series(conditions)}" if conditions else ""

    @property
    def drawbacks(self) -> Prose:
        drawbacks = [words.but for _, words in self.costs if words.but]
        return chained("; it also ", *drawbacks)

    @cached_property
    def _alternatives(self) -> dict[Candidate, Prose]:
        """For when the conditions are not acceptable: each name, with its merit."""
        by_name = grouped(((n, w) for n, w in self.costs if w.only_if), lambda pair: pair[0])
        return {
            each: chained(", ", self.name(each), *(words.merit for _, words in pairs))
            for each, pairs in by_name.items()
        }

    @property
    def alternatives(self) -> Prose:
        if not self._alternatives:
            return ""
        words = t"otherwise use {series(self._alternatives.values(), 'or')}"
        if gain := self.order.alternatives_gain:
            figure, interval = times(gain.speedups)
            return t"{words}, still {figure} faster than {_name(gain.over, self.order)}{interval}"
        return words

    @property
    def share_won(self) -> str:
        """Empty if the gain holds in every contest."""
        order = self.order
        if order.gain is None or order.wins_throughout:
            return ""
        return f"in {len(order.gain.speedups):,} of these {len(order.contests):,} cases"

    @cached_property
    def left_out(self) -> list[Row]:
        """Rows that have a time but did not compete, which a reader would wonder about."""
        if not isinstance(self.decision, ImplDecision):
            return []
        return [
            row
            for contest in self.order.contests
            for case in contest.cases
            for row in case.rows
            if row.time and not row.impl.compared_with
            if candidate_of(row, case, self.decision.keys) not in contest.rows
        ]

    def remarks(self) -> Iterator[Prose]:
        for is_ranked, rows in grouped(self.left_out, lambda row: row.is_ranked).items():
            who = dict.fromkeys(map(name_of, rows))
            reason = "failing in another case" if is_ranked else "using too many cores"
            yield t"{names(who)} {'are' if len(who) > 1 else 'is'} left out for {reason}"

    def _reason(self) -> tuple[Prose, Prose]:
        """Why to do it, and the alternatives that this has not named already."""
        order, alternatives = self.order, self.alternatives
        nothing = f"nothing {'else ' if self.left_out else ''}is clearly faster"
        if all(len(contest.rows) == 1 for contest in order.contests):
            return "no other implementation could be ranked", alternatives
        if order.gain is None:
            return nothing, alternatives
        over = self.name(order.gain.over)
        figure, interval = times(order.gain.speedups)
        if (
            list(self._alternatives) == [order.gain.over]
            and order.wins_throughout
            and not order.alternatives_gain
        ):
            return t"it is {figure}{interval} faster than {self._alternatives[order.gain.over]}", ""
        gain = t"{figure} faster than {over}{interval}"
        if not order.wins_throughout:
            return t"{nothing}, and {self.share_won} it is {gain}", alternatives
        return (t"it is {gain}" if self.conditions or self.verb == "keep" else gain), alternatives

    def sentence(self) -> Prose:
        where = where_text(self.order)
        if self.order.candidate.setting and where.startswith("with "):
            where = where.replace("with", "and", 1)
        action = chained(" ", self.verb, self.choice, where)
        action = chained(", " if ", " in where else " ", action, self.conditions)
        reason, alternatives = self._reason()
        if self.drawbacks:
            reason = t"{reason}, but it {self.drawbacks}"
        return chained("; ", t"{action}: {reason}", alternatives)

    def short_sentence(self) -> Prose:
        """For the other side of a crossover."""
        return t"{where_text(self.order)}, {self.verb} {self.choice}"

    def cells(self) -> Sequence[Prose]:
        """For the columns use, gain, over and cost."""
        use = t"keep {self.choice}" if self.verb == "keep" else self.choice
        cost = chained("; ", self.conditions, self.alternatives, self.drawbacks, *self.remarks())
        cost = cost or "none"
        if not (gain := self.order.gain):
            return use, "nothing is clearly faster", "", cost
        return (
            use,
            joined(" ", "".join(times(gain.speedups)), self.share_won),
            self.name(gain.over),
            cost,
        )

"""The section that a report opens with: for each op, what to use where."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.analyse.decisions import formats
from qrun.runner.analyse.decisions.ops import Decision, ImplDecision, op_decisions
from qrun.runner.analyse.decisions.speed import MeasureAgain, Order
from qrun.runner.analyse.regions import Between
from qrun.runner.core.units import counted
from qrun.runner.report.decisions.formats import choice_words, subject_of_choice
from qrun.runner.report.decisions.orders import (
    OrderWords,
    cases_of,
    measure_again_words,
    region_words,
)
from qrun.runner.report.links import Link, name_of, precision_warnings
from qrun.runner.report.phrases import joined
from qrun.runner.report.prose import Name, Prose, as_sentence, as_text, chained, names_in
from qrun.runner.report.scope import is_spelled_out, region_text
from qrun.runner.suite.functions import NUMBA, REFERENCE

MOST_OPS_IN_SENTENCES = 5
INTERVAL = re.compile(r"\([\d.]+ to [\d.]+\)")


@dataclass(frozen=True)
class Statement(Link):
    words: Prose


@dataclass(frozen=True)
class Line:
    subject: str  # empty where the run has only one
    statements: Sequence[Statement]

    @property
    def text(self) -> str:
        return joined(": ", self.subject, " ".join(as_text(s.words) for s in self.statements))


@dataclass(frozen=True)
class TableRow(Link):
    cells: Sequence[Prose]


@dataclass(frozen=True)
class Decisions:
    headings: ClassVar = ("op", "where", "use", "gain", "over", "cost")

    lines: Sequence[Line]
    table: Sequence[TableRow]  # for the ops, if they are many
    legend: Sequence[Prose]

    @property
    def links(self) -> list[Statement | TableRow]:
        return [*(statement for line in self.lines for statement in line.statements), *self.table]


def _statement(cases: Sequence[MeasuredCase], *sentences: Prose) -> Statement:
    words = chained(" ", *map(as_sentence, sentences))
    return Statement(cases, chained(" ", words, *precision_warnings(words, cases)))


def _subject(decision: Decision, analysis: Analysis) -> str:
    """The op, and which of its cases were compared."""
    return joined(" ", analysis.op_names[decision.cases[0].keys.op], region_text(decision.compared))


def _is_side_of_crossover(words: OrderWords) -> bool:
    """Whether it only says to keep what there is, at some sizes."""
    region = words.order.region
    if words.verb != "keep" or words.costs or words.left_out or not is_spelled_out(region):
        return False
    return all(any(isinstance(each, Between) for each in box) for box in region.boxes)


def _statements(decision: Decision) -> Iterator[list[Statement]]:
    """Each list makes a line."""
    orders = [OrderWords(decision, o) for o in decision.orders if isinstance(o, Order)]
    sides = list(filter(_is_side_of_crossover, orders)) if len(orders) == 2 else []
    other_side = [_statement(cases_of(side.order), side.short_sentence()) for side in sides[:1]]
    for words in orders:
        if words not in sides[:1]:
            whole = _statement(cases_of(words.order), words.sentence(), *words.remarks())
            yield [whole, *other_side]
    for order in decision.orders:
        if isinstance(order, MeasureAgain):
            yield [_statement(cases_of(order), measure_again_words(order))]


def _table_rows(decision: Decision, op: str) -> Iterator[TableRow]:
    for order in decision.orders:
        cases = cases_of(order)
        cells: Sequence[Prose] = ("measure again", "too noisy to tell", "", "")
        if isinstance(order, Order):
            *cells, cost = OrderWords(decision, order).cells()
            cells = (
                *cells,
                chained(" ", cost, *precision_warnings(chained(" ", *cells, cost), cases)),
            )
        yield TableRow(cases, [op, region_words(order) or "everywhere", *cells])


def _headline(decisions: Sequence[Decision]) -> Iterator[Line]:
    """What a table of built-in ops comes to. Among users' ops, one label means many functions."""
    of_impls = [decision for decision in decisions if isinstance(decision, ImplDecision)]
    orders = [order for decision in of_impls for order in decision.orders]
    chosen = [
        (order.candidate.label, case)
        for order in orders
        if isinstance(order, Order) and not (order.costs or order.candidate.setting)
        for case in cases_of(order)
        if not case.users_op
    ]
    total = sum(len(cases_of(order)) for order in orders)
    for label, count in Counter(label for label, _ in chosen).most_common(1):
        if 2 * count > total:
            where = f"{count:,} of" if count < total else "all"
            words = t"use {Name(label)} in {where} {counted(total, 'case')}: it wins or ties"
            yield Line("", [_statement([case for name, case in chosen if name == label], words)])


def _legend(
    decisions: Sequence[Decision], said: Sequence[Prose], analysis: Analysis
) -> Iterator[Prose]:
    orders = [order for decision in decisions for order in decision.orders]
    if any(isinstance(order, Order) and order.gain for order in orders):
        yield "A decision names any cost that was found in accuracy, memory or compiling."
    if any(INTERVAL.search(as_text(words)) for words in said):
        yield "Brackets after a gain hold its 95% interval."
    named = set().union(*map(names_in, said))
    rows = [row for case in analysis.timed for row in case.timed.values()]
    if NUMBA in named and any(row.label == NUMBA and not row.is_users_code for row in rows):
        yield t"{Name(NUMBA)} means qrun's own kernels."
    references = (name_of(row) for row in rows if row.label == REFERENCE)
    if renamed := {name for name in references if name != REFERENCE and name in named}:
        who = Name(*renamed) if len(renamed) == 1 else "each op's own function"
        yield t"In the tables, {who} is called {Name(REFERENCE)}."
    if any(isinstance(order, MeasureAgain) for order in orders):
        remedy = t"close other programs, or raise {Name('time')} in the suite's settings"
        yield t"Before you measure again, {remedy}."


def _nothing_to_decide(analysis: Analysis) -> Prose:
    if not analysis.timed:
        return "There is nothing to choose from, since no row could be ranked."
    remedy = t"Add another to {Name('impls')}, or sweep a parameter."
    return t"There is nothing to choose between, since no case ranks two implementations. {remedy}"


def decisions_of(analysis: Analysis) -> Decisions:
    """Formats come first, since a suite that compares them was written to choose one."""
    lines = [
        Line(
            subject_of_choice(choice, analysis),
            [_statement(formats.cases_of(choice), choice_words(choice))],
        )
        for choice in formats.format_decisions(analysis)
    ]
    decisions, table = list(op_decisions(analysis)), list[TableRow]()
    if len({decision.cases[0].keys.op for decision in decisions}) > MOST_OPS_IN_SENTENCES:
        lines += _headline(decisions)
        table += (row for d in decisions for row in _table_rows(d, _subject(d, analysis)))
    else:
        has_subjects = bool(lines) or len(analysis.op_names) > 1
        for decision in decisions:
            is_named = has_subjects or region_text(decision.compared)
            subject = _subject(decision, analysis) if is_named else ""
            lines += (Line(subject, statements) for statements in _statements(decision))
    said = [s.words for line in lines for s in line.statements]
    said += (cell for row in table for cell in row.cells)
    if not said:
        return Decisions([], [], [_nothing_to_decide(analysis)])
    return Decisions(lines, table, list(_legend(decisions, said, analysis)))

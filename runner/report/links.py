"""What all advice has in common: the rows that it links to, and what qualifies them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from qrun.runner.analyse.analysis import MeasuredCase, grouped
from qrun.runner.analyse.rows import Row
from qrun.runner.report.caveats import precision_text
from qrun.runner.report.prose import Name, Prose, names_in
from qrun.runner.suite.functions import REFERENCE


@dataclass(frozen=True)
class Link:
    cases: Sequence[MeasuredCase]  # those that the words are true of, and those they compare with

    @property
    def first_row(self) -> int:
        return min(case.number for case in self.cases)


def name_of(row: Row) -> Name:
    """The user knows their op's reference by its function's name, unless another row has that."""
    own_name = row.keys.op_name
    is_taken = any(impl.label == own_name for impl in row.case.impls)
    is_renamed = row.label == REFERENCE and row.keys.is_users_op and not is_taken
    return Name(own_name if is_renamed else row.label)


def precision_warnings(words: Prose, cases: Iterable[MeasuredCase]) -> Iterator[Prose]:
    """So that no sentence names a row of lower precision without giving its error."""
    rows = (row for case in cases for row in case.rows if row.has_lower_precision)
    named = names_in(words)
    for name, of_name in grouped(rows, name_of).items():
        if name in named:
            yield t"{name} has {precision_text(of_name)}."

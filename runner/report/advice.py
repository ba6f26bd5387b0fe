"""A report's recommendations: the top findings, each put into words."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped
from qrun.runner.analyse.findings import Finding
from qrun.runner.analyse.ranking import MOST_FINDINGS, top_findings
from qrun.runner.report import sentences
from qrun.runner.report.caveats import precision_text
from qrun.runner.report.phrases import joined


class Advice(NamedTuple):
    rule: str
    facts: Finding
    where: str  # the cases, in words
    finding: str  # what is true of them

    @property
    def text(self) -> str:
        return joined(": ", self.where, self.finding)

    @property
    def is_fault(self) -> bool:
        return self.facts.is_fault

    @property
    def cases(self) -> Sequence[MeasuredCase]:
        return self.facts.cases

    @property
    def first_row(self) -> int:
        return min(case.number for case in self.cases)


def writer_of(kind: type[Finding]) -> sentences.Writer:
    """The function that words this kind of finding, from the file named as its rule's is."""
    name = kind.__module__.rpartition(".")[2]
    if find_spec(module := f"{sentences.__name__}.{name}"):
        import_module(module)
    if kind not in sentences.WRITERS:
        raise NotImplementedError(
            f"the finding {kind.__name__} has no sentence: add a function marked "
            f"@sentence_for({kind.__name__}) to runner/report/sentences/{name}.py"
        )
    return sentences.WRITERS[kind]


def _precision_warnings(finding: Finding, sentence: sentences.Sentence) -> Iterator[str]:
    """Added here, so that no sentence names a row of lower precision without giving its error."""
    rows = (row for case in finding.cases for row in case.rows if row.has_lower_precision)
    for label, of_label in grouped(rows, lambda row: row.label).items():
        if label in sentence.labels:
            yield f"{label} has {precision_text(of_label)}."


def advice_of(analysis: Analysis, most: int = MOST_FINDINGS) -> list[Advice]:
    advice = []
    for rule, finding in top_findings(analysis, most):
        sentence = writer_of(type(finding))(finding, analysis)
        text = " ".join([f"{sentence.text}.", *_precision_warnings(finding, sentence)])
        advice.append(Advice(rule, finding, sentence.where, text))
    return advice

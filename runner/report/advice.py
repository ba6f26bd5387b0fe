"""A report's failures, and what is worth fixing: the top findings, each put into words."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings import Finding
from qrun.runner.analyse.ranking import MOST_FINDINGS, top_findings
from qrun.runner.report import sentences
from qrun.runner.report.links import Link, precision_warnings
from qrun.runner.report.phrases import joined
from qrun.runner.report.prose import Prose, as_sentence, as_text, chained


@dataclass(frozen=True)
class Advice(Link):
    rule: str
    facts: Finding
    where: str  # the cases, in words
    # Whole sentences. The cause may be empty.
    symptom: Prose
    cause: Prose
    remedy: Prose

    @property
    def finding(self) -> str:
        return as_text(chained(" ", self.symptom, self.cause, self.remedy))

    @property
    def text(self) -> str:
        return joined(": ", self.where, self.finding)

    @property
    def is_fault(self) -> bool:
        return self.facts.is_fault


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


def advice_of(analysis: Analysis, most: int = MOST_FINDINGS) -> list[Advice]:
    advice = []
    for rule, finding in top_findings(analysis, most):
        where, *parts = writer_of(type(finding))(finding, analysis)
        symptom, cause, remedy = (as_sentence(part) if part else "" for part in parts)
        warnings = precision_warnings(chained(" ", *parts), finding.cases)
        cases = list(dict.fromkeys([*finding.cases, *finding.compared_with]))
        advice.append(
            Advice(cases, rule, finding, where, chained(" ", symptom, *warnings), cause, remedy)
        )
    return advice

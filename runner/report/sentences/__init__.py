"""The words for findings. Each file words the findings of its namesake in analyse/findings/."""

from collections.abc import Callable
from typing import Any, NamedTuple

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings import Finding
from qrun.runner.report.prose import Prose


class Words(NamedTuple):
    """Each part is a sentence without its capital and its full stop."""

    where: str  # the cases, usually as `scope` names them
    symptom: Prose  # what was measured
    cause: Prose = ""  # where there is evidence of one
    remedy: Prose = ""  # what to try. Only a failure may lack it


type Writer[Kind: Finding = Any] = Callable[[Kind, Analysis], Words]
WRITERS: dict[type[Finding], Writer] = {}


def sentence_for[Kind: Finding](kind: type[Kind]) -> Callable[[Writer[Kind]], Writer[Kind]]:
    """Marks the function that words this kind of finding."""

    def register(writer: Writer[Kind]) -> Writer[Kind]:
        WRITERS[kind] = writer
        return writer

    return register

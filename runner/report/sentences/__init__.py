"""The words for findings. Each file words the findings of its namesake in analyse/findings/."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings import Finding


class Sentence(NamedTuple):
    where: str  # the cases, usually as `scope` names them
    text: str  # without its last full stop
    # The implementations that the text names. If one has lower precision, its error is added.
    labels: Collection[str]


type Writer[Kind: Finding = Any] = Callable[[Kind, Analysis], Sentence]
WRITERS: dict[type[Finding], Writer] = {}


def sentence_for[Kind: Finding](kind: type[Kind]) -> Callable[[Writer[Kind]], Writer[Kind]]:
    """Marks the function that words this kind of finding."""

    def register(writer: Writer[Kind]) -> Writer[Kind]:
        WRITERS[kind] = writer
        return writer

    return register

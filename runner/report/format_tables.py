"""The studies of formats as tables."""

from collections.abc import Iterator
from typing import NamedTuple

from qrun.runner.analyse.advice.formats import (
    bests_sentence,
    choice_sentence,
    coverage_of,
    share_of,
    subject_of,
)
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.caveats import error_text, precision_text
from qrun.runner.analyse.schemes import Ranking, Score, Study
from qrun.runner.core.units import (
    format_bits,
    format_bytes,
    format_count,
    format_decibels,
    plus_minus,
)
from qrun.runner.report.tables import Grid

WORST_TENSORS = 5
EXACT_DB = 200  # stands for infinity in a mean
HEADINGS = (
    "format",
    "bits per value",
    "SNR",
    "MSE",
    "max error",
    "values/s",
    "extra memory",
    "Pareto front",
    "coverage",
    "suffers most",
    "note",
)


class FormatTable(NamedTuple):
    title: str
    sentences: list[str]
    grid: Grid


def _snr(score: Score) -> str:
    if score.is_usable:
        return format_decibels(score.snr_db)
    return "overflows" if score.overflows else "not finite"


def _grid(study: Study, ranking: Ranking) -> Grid:
    rows = []
    for score in sorted(ranking.scores, key=lambda score: (round(score.bits, 2), score.scheme)):
        own, coverage, worst = study.rows[score.scheme], "", ""
        if len(study.sizes) > 1:
            coverage = f"{share_of(study, own)} ({len(own)} of {len(study.sizes)})"
            name, least = next(
                (name, least)
                for name, least in study.by_tensor(score.scheme).items()
                if name in ranking.tensors or least.overflows
            )
            worst = f"{name}, {_snr(least)}"
        rows.append(
            [
                score.scheme,
                format_bits(score.bits),
                _snr(score),
                f"{score.mse:.3g}" * score.is_usable,
                error_text([own[name] for name in ranking.tensors]) * score.is_usable,
                f"{format_count(score.rate.value, 2)} {plus_minus(score.rate.spread)}"
                if score.rate
                else "",
                "" if score.memory is None else format_bytes(score.memory),
                "yes" * (score in ranking.front),
                coverage,
                worst,
                precision_text(own.values()),
            ]
        )
    return Grid(HEADINGS, rows).without_empty_columns()


def _worst_tensors(study: Study) -> Grid:
    """By their mean SNR under the formats of the widest ranking."""
    widest = study.rankings[0]
    scores = {s.scheme: study.by_tensor(s.scheme) for s in widest.scores}
    by_tensor = {name: [own.get(name) for own in scores.values()] for name in study.sizes}
    known = {
        name: [min(score.snr_db, EXACT_DB) for score in own if score]
        for name, own in by_tensor.items()
    }
    ordered = sorted(filter(known.get, known), key=lambda name: sum(known[name]) / len(known[name]))
    rows = [
        [name, *(_snr(score) if score else "" for score in by_tensor[name])]
        for name in ordered[:WORST_TENSORS]
    ]
    return Grid(["tensor", *scores], rows)


def format_tables(study: Study, analysis: Analysis) -> Iterator[FormatTable]:
    subject = subject_of(study, analysis)
    for ranking in study.rankings:
        sentences = [bests_sentence(ranking)] if len(ranking.usable) > 1 else []
        if study.constraints and ranking is study.rankings[0]:
            sentences.insert(0, choice_sentence(study)[0])
        title = "; ".join(filter(None, [subject, coverage_of(study, ranking.tensors)]))
        yield FormatTable(
            title, [f"{text[0].upper()}{text[1:]}." for text in sentences], _grid(study, ranking)
        )
    if len(study.rankings[0].tensors) > 1:
        yield FormatTable(f"{subject}; the tensors that suffer most", [], _worst_tensors(study))

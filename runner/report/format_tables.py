"""The studies of formats as tables."""

from collections.abc import Iterator
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.decisions.formats import choice_of
from qrun.runner.analyse.schemes import FormatStudy, SchemeRanking, Score
from qrun.runner.core.units import (
    format_bits,
    format_bytes,
    format_count,
    format_decibels,
    plus_minus,
)
from qrun.runner.report.caveats import error_text, precision_text
from qrun.runner.report.decisions.formats import choice_words
from qrun.runner.report.prose import as_text
from qrun.runner.report.studies import (
    bests_text,
    share_of,
    subject_of,
    title_of,
)
from qrun.runner.report.tables import TextTable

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
    table: TextTable


def _snr(score: Score) -> str:
    if score.is_usable:
        return format_decibels(score.snr_db)
    return "overflows" if score.overflows else "not finite"


def _worst_tensor(study: FormatStudy, ranking: SchemeRanking, scheme: str) -> str:
    name, score = next(
        (name, score)
        for name, score in study.by_tensor(scheme).items()
        if name in ranking.tensors or score.overflows
    )
    return f"{name}, {_snr(score)}"


def _cells(study: FormatStudy, ranking: SchemeRanking, score: Score) -> list[str]:
    rows, rate = study.rows[score.scheme], score.rate
    coverage = worst = ""
    if len(study.sizes) > 1:
        coverage = f"{share_of(study, rows)} ({len(rows)} of {len(study.sizes)})"
        worst = _worst_tensor(study, ranking, score.scheme)
    return [
        score.scheme,
        format_bits(score.bits),
        _snr(score),
        f"{score.mse:.3g}" if score.is_usable else "",
        error_text([rows[name] for name in ranking.tensors]) if score.is_usable else "",
        f"{format_count(rate.value, 2)} {plus_minus(rate.spread)}" if rate else "",
        "" if score.memory is None else format_bytes(score.memory),
        "yes" if score in ranking.pareto_front else "",
        coverage,
        worst,
        precision_text(rows.values()),
    ]


def _ranking_table(study: FormatStudy, ranking: SchemeRanking) -> TextTable:
    scores = sorted(ranking.scores, key=lambda score: (round(score.bits, 2), score.scheme))
    rows = [_cells(study, ranking, score) for score in scores]
    return TextTable(HEADINGS, rows).without_empty_columns()


def _worst_tensors(study: FormatStudy) -> TextTable:
    """The tensors with the lowest mean SNR under the schemes of the first ranking."""
    by_scheme = {s.scheme: study.by_tensor(s.scheme) for s in study.rankings[0].scores}
    by_tensor = {name: [scores.get(name) for scores in by_scheme.values()] for name in study.sizes}
    mean_snrs = {}
    for name, scores in by_tensor.items():
        if snrs := [min(score.snr_db, EXACT_DB) for score in scores if score]:
            mean_snrs[name] = sum(snrs) / len(snrs)
    rows = [
        [name, *(_snr(score) if score else "" for score in by_tensor[name])]
        for name in sorted(mean_snrs, key=mean_snrs.__getitem__)[:WORST_TENSORS]
    ]
    return TextTable(["tensor", *by_scheme], rows)


def format_tables(study: FormatStudy, analysis: Analysis) -> Iterator[FormatTable]:
    for ranking in study.rankings:
        texts = []
        if study.constraints and ranking is study.rankings[0]:
            texts.append(as_text(choice_words(choice_of(study)), quote=""))
        if len(ranking.usable) > 1:
            texts.append(bests_text(ranking))
        sentences = [f"{text[0].upper()}{text[1:]}." for text in texts]
        title = title_of(study, ranking, analysis)
        yield FormatTable(title, sentences, _ranking_table(study, ranking))
    if len(study.rankings[0].tensors) > 1:
        title = f"{subject_of(study, analysis)}; the tensors that suffer most"
        yield FormatTable(title, [], _worst_tensors(study))

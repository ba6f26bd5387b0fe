"""Which format to use, in words."""

from collections.abc import Mapping

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.decisions.formats import (
    FormatChosen,
    FormatDecision,
    FormatsBySize,
    NoFormatWillDo,
    cases_of,
)
from qrun.runner.analyse.schemes import Score
from qrun.runner.core.units import format_bits, format_decibels
from qrun.runner.report.phrases import times
from qrun.runner.report.prose import Name, Prose, series
from qrun.runner.report.scope import scope
from qrun.runner.report.studies import coverage_of, where_of


def _figures(score: Score) -> str:
    return f"{format_decibels(score.snr_db)} in {format_bits(score.bits)} bits"


def _wanted(constraints: Mapping[str, float]) -> str:
    phrases = {"min_snr_db": "an SNR of at least {:g} dB", "max_bits": "at most {:g} bits"}
    return " in ".join(
        text.format(constraints[key]) for key, text in phrases.items() if key in constraints
    )


def _chosen(choice: FormatChosen) -> Prose:
    limits, name = choice.studies[0].constraints, Name(choice.chosen.scheme)
    merit = "nothing smaller has" if "min_snr_db" in limits else "nothing is more accurate in"
    figures = f"{_figures(choice.chosen)} a value{' at worst' if choice.studies[1:] else ''}"
    words = t"use {name} ({figures}): {merit} {_wanted(limits)}"
    if choice.quicker:
        other, speedups = choice.quicker
        slower = f"but it quantizes {times(speedups).figure} slower than"
        return t"{words}, {slower} {Name(other.scheme)} ({_figures(other)})"
    return words


def _none_will_do(choice: NoFormatWillDo) -> Prose:
    words: Prose = t"relax {Name('choose')}: no format gives {_wanted(choice.study.constraints)}"
    if nearest := choice.nearest:
        words = t"{words}; the nearest is {Name(nearest.scheme)} ({_figures(nearest)})"
    if choice.partial:
        score, tensors = choice.partial
        words = t"{words}, though {Name(score.scheme)} does on {coverage_of(choice.study, tensors)}"
    return words


def _by_size(choice: FormatsBySize) -> Prose:
    steps = (
        t"{Name(step.scheme)} at {format_bits(step.bits)} bits ({format_decibels(step.snr_db)})"
        for step in choice.steps
    )
    return t"use {series(steps, 'or')}: each has the best SNR for its size"


def choice_words(choice: FormatDecision) -> Prose:
    match choice:
        case FormatChosen():
            return _chosen(choice)
        case NoFormatWillDo():
            return _none_will_do(choice)
        case FormatsBySize():
            return _by_size(choice)


def subject_of_choice(choice: FormatDecision, analysis: Analysis) -> str:
    """The values that it is about."""
    if not isinstance(choice, FormatChosen):
        return where_of(choice.study, choice.study.rankings[0].tensors, analysis)
    study, *others = choice.studies
    if others:
        return scope(cases_of(choice), analysis, study.cases[0].record.scheme_keys)
    return where_of(study, study.rows[choice.chosen.scheme], analysis)

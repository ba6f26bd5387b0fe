"""Which format or scheme to use."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.findings import Finding, rule
from qrun.runner.analyse.schemes import FormatStudy, Score, studies_of

# The suite asked for a choice, so that outweighs any ratio, and an overflow limits the choice.
CHOICE_WEIGHT, OVERFLOW_WEIGHT = 30, 40


@dataclass(frozen=True)
class Overflow(Finding):
    """The values of these cases are too large for their formats."""


@dataclass(frozen=True)
class NothingToChooseFrom(Finding):
    """These cases have `choose`, but no format's accuracy was measured."""


@dataclass(frozen=True)
class FormatChosen(Finding):
    study: FormatStudy
    chosen: Score
    is_worst_of_several: bool = False  # several studies agree, and this is the least accurate


class PartialFit(NamedTuple):
    """A scheme that meets the limits, but fits only some of the tensors."""

    score: Score
    tensors: Collection[str]


@dataclass(frozen=True)
class NoFormatWillDo(Finding):
    study: FormatStudy
    nearest: Score | None
    partial: PartialFit | None


@dataclass(frozen=True)
class BestFormats(Finding):
    """The fastest, most accurate and smallest schemes of a study's first ranking."""

    study: FormatStudy


def choice_of(study: FormatStudy) -> FormatChosen | NoFormatWillDo:
    """The answer to a study's `choose`."""
    candidates, limits = study.candidates, study.constraints
    if chosen := candidates.choice(**limits):
        winner = (chosen.scheme,)
        return FormatChosen(study, chosen, cases=study.cases, weight=CHOICE_WEIGHT, winner=winner)
    nearest = None
    if candidates.usable:
        nearest = candidates.choice(max_bits=limits.get("max_bits")) or candidates.smallest[0]
    partials = (
        PartialFit(score, ranking.tensors)
        for ranking in study.rankings[1:]
        if (score := ranking.choice(**limits))
    )
    partial = next(partials, None)
    return NoFormatWillDo(study, nearest, partial, cases=study.cases, weight=CHOICE_WEIGHT)


@rule
def overflowing_formats(analysis: Analysis) -> Iterator[Finding]:
    if cases := [case for case in analysis.cases if case.rows[0].overflow]:
        yield Overflow(cases=cases, weight=OVERFLOW_WEIGHT)


def _outcome(choice: FormatChosen | NoFormatWillDo) -> Hashable:
    """Equal for studies of made-up data that lead to the same choice in one benchmark."""
    if isinstance(choice, NoFormatWillDo) or choice.study.file:
        return id(choice)
    benchmark, limits = choice.cases[0].record.benchmark, choice.study.constraints
    return benchmark, frozenset(limits.items()), choice.chosen.scheme, choice.chosen.bits


@rule
def format_choices(analysis: Analysis) -> Iterator[Finding]:
    choices = [choice_of(study) for study in studies_of(analysis) if study.constraints]
    # The planner refuses `choose` for ops that take no format. For the others, only a run shows
    # that none was scored.
    if not choices and (asking := [case for case in analysis.cases if case.record.choose]):
        yield NothingToChooseFrom(cases=asking, weight=CHOICE_WEIGHT)
    for alike in grouped(choices, _outcome).values():
        if len(alike) == 1:
            yield alike[0]
        else:
            agreeing = [choice for choice in alike if isinstance(choice, FormatChosen)]
            worst = min(agreeing, key=lambda choice: choice.chosen.snr_db)
            cases = [case for choice in agreeing for case in choice.cases]
            yield replace(worst, cases=cases, is_worst_of_several=True)


@rule
def best_formats(analysis: Analysis) -> Iterator[Finding]:
    """For the largest study of each benchmark and file. The report's tables have the others."""
    studies = (study for study in studies_of(analysis) if len(study.rankings[0].usable) > 1)
    by_source = grouped(studies, lambda study: (study.cases[0].record.benchmark, study.file))
    for alike in by_source.values():
        study = max(alike, key=lambda study: sum(study.sizes.values()))
        ranking = study.rankings[0]
        yield BestFormats(
            study,
            cases=study.cases,
            weight=2 + min(len(ranking.scores), 20) / 10,
            winner=(ranking.most_accurate[0].scheme,),
        )

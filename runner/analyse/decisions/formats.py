"""Which format or scheme to use."""

import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped
from qrun.runner.analyse.noise import is_firm
from qrun.runner.analyse.pareto import pareto_front
from qrun.runner.analyse.schemes import FormatStudy, Score, studies_of
from qrun.runner.core.statistics import Estimate

MUCH_FASTER = 2  # a scheme that also meets the limits is worth naming if it is so much faster
MOST_STEPS = 4
LEAST_STEP_DB = 3  # a larger scheme that gains less than this is not worth its bits


class Quicker(NamedTuple):
    """The smallest scheme that meets the limits too, and quantizes much faster than the chosen."""

    score: Score
    speedups: Sequence[Estimate]  # one for each study


@dataclass(frozen=True)
class FormatChosen:
    """Each of these studies leads to the same scheme."""

    studies: Sequence[FormatStudy]
    chosen: Score  # in the study where it is least accurate
    quicker: Quicker | None


class PartialFit(NamedTuple):
    """A scheme that meets the limits, but fits only some of the tensors."""

    score: Score
    tensors: Collection[str]


@dataclass(frozen=True)
class NoFormatWillDo:
    study: FormatStudy
    nearest: Score | None
    partial: PartialFit | None


@dataclass(frozen=True)
class FormatsBySize:
    """For a study without `choose`: schemes that nothing of their size or less beats in error."""

    study: FormatStudy
    steps: Sequence[Score]  # from the smallest up


type FormatDecision = FormatChosen | NoFormatWillDo | FormatsBySize


def cases_of(decision: FormatDecision) -> list[MeasuredCase]:
    studies = decision.studies if isinstance(decision, FormatChosen) else [decision.study]
    return [case for study in studies for case in study.cases]


def _speedup(score: Score, over: Score) -> Estimate | None:
    """If it is large and firm."""
    if not (score.rate and over.rate):
        return None
    speedup = score.rate.divided_by(over.rate)
    return speedup if is_firm(speedup) and speedup.low > MUCH_FASTER else None


def _quicker(choices: Sequence[tuple[FormatStudy, Score]]) -> Quicker | None:
    """It must hold in every study, on the same tensors as the chosen scheme."""
    found = [
        (score, speedup)
        for study, chosen in choices
        for score in study.candidates.meeting(**study.constraints)
        if study.rows[score.scheme].keys() == study.rows[chosen.scheme].keys()
        and (speedup := _speedup(score, chosen))
    ]
    quicker = (
        Quicker(min((score for score, _ in pairs), key=lambda s: s.snr_db), [s for _, s in pairs])
        for pairs in grouped(found, lambda pair: (pair[0].scheme, pair[0].bits)).values()
        if len(pairs) == len(choices)
    )
    if "min_snr_db" in choices[0][0].constraints:
        return min(quicker, key=lambda each: each.score.bits, default=None)
    return max(quicker, key=lambda each: each.score.snr_db, default=None)


def _no_format(study: FormatStudy) -> NoFormatWillDo:
    candidates, limits = study.candidates, study.constraints
    nearest = None
    if candidates.usable:
        nearest = candidates.choice(max_bits=limits.get("max_bits")) or candidates.smallest[0]
    partials = (
        PartialFit(score, ranking.tensors)
        for ranking in study.rankings[1:]
        if (score := ranking.choice(**limits))
    )
    return NoFormatWillDo(study, nearest, next(partials, None))


def _outcome(choice: tuple[FormatStudy, Score]) -> Hashable:
    """Equal for studies of made-up data that lead to the same choice in one benchmark."""
    study, chosen = choice
    if study.file:
        return id(study)
    limits = frozenset(study.constraints.items())
    return study.cases[0].record.benchmark, limits, chosen.scheme, chosen.bits


def _answers_to_choose(studies: Sequence[FormatStudy]) -> Iterator[FormatChosen | NoFormatWillDo]:
    choices = []
    for study in studies:
        if chosen := study.candidates.choice(**study.constraints):
            choices.append((study, chosen))
        else:
            yield _no_format(study)
    for alike in grouped(choices, _outcome).values():
        worst = min((chosen for _, chosen in alike), key=lambda score: score.snr_db)
        yield FormatChosen([study for study, _ in alike], worst, _quicker(alike))


def choice_of(study: FormatStudy) -> FormatChosen | NoFormatWillDo:
    """The answer to this study's `choose` alone."""
    return next(_answers_to_choose([study]))


def _steps(scores: Sequence[Score]) -> list[Score]:
    """At most one for each whole number of bits, spread evenly from the smallest to the largest."""
    front = pareto_front(scores, Score.is_smaller, Score.is_more_accurate)
    by_bits = grouped(sorted(front, key=lambda s: s.bits), lambda s: math.floor(round(s.bits, 2)))
    steps: list[Score] = []
    for alike in by_bits.values():
        best = max(alike, key=lambda score: round(score.snr_db, 1))
        if not steps or best.snr_db > steps[-1].snr_db + LEAST_STEP_DB:
            steps.append(best)
    if len(steps) <= MOST_STEPS:
        return steps
    return [steps[round(n * (len(steps) - 1) / (MOST_STEPS - 1))] for n in range(MOST_STEPS)]


def format_decisions(analysis: Analysis) -> Iterator[FormatDecision]:
    """Without `choose`, the largest study of each benchmark and file speaks for the others."""
    studies = studies_of(analysis)
    yield from _answers_to_choose([study for study in studies if study.constraints])
    open_ended = (s for s in studies if not s.constraints and len(s.rankings[0].usable) > 1)
    by_source = grouped(open_ended, lambda study: (study.cases[0].record.benchmark, study.file))
    for alike in by_source.values():
        study = max(alike, key=lambda study: sum(study.sizes.values()))
        yield FormatsBySize(study, _steps(study.rankings[0].usable))

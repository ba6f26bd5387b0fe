"""The words that the decisions, tables and charts of a study of formats share."""

from collections.abc import Collection, Iterable

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.schemes import FormatStudy, SchemeRanking, Score
from qrun.runner.core.units import (
    counted,
    format_bits,
    format_count,
    format_decibels,
    plus_minus,
)
from qrun.runner.report.phrases import (
    MOST_LISTED,
    joined,
    listing,
)
from qrun.runner.report.scope import scope

MOST_FORMATS = 8  # in one list


def subject_of(study: FormatStudy, analysis: Analysis) -> str:
    """The values that the study quantizes."""
    tensor_keys = ("data", "shapes") if study.file else ()
    ignoring = [*study.cases[0].record.scheme_keys, "machine", *tensor_keys]
    where = scope(study.cases, analysis, ignoring)
    return f"{study.file}, {where}" if study.file else where


def share_of(study: FormatStudy, tensors: Collection[str]) -> str:
    """It is never rounded up to 100%."""
    is_all = len(tensors) == len(study.sizes)
    return f"{min(study.share(tensors), 1 if is_all else 0.99):.0%}"


def coverage_of(study: FormatStudy, tensors: Collection[str]) -> str:
    """Empty for a study of a single array."""
    whole = counted(len(study.sizes), "tensor")
    if len(tensors) == len(study.sizes):
        return whole if len(tensors) > 1 else ""
    return f"{len(tensors)} of {whole}, {share_of(study, tensors)} of the values"


def title_of(study: FormatStudy, ranking: SchemeRanking, analysis: Analysis) -> str:
    return joined("; ", subject_of(study, analysis), coverage_of(study, ranking.tensors))


def where_of(study: FormatStudy, tensors: Collection[str], analysis: Analysis) -> str:
    subject, coverage = subject_of(study, analysis), coverage_of(study, tensors)
    return f"{subject} ({coverage})" if coverage else subject


def _name(score: Score) -> str:
    """Brackets keep a scheme's own commas apart from those of a list."""
    needs_brackets = "," in score.scheme and not score.scheme.startswith("{")
    return f"[{score.scheme}]" if needs_brackets else score.scheme


def _names(scores: Iterable[Score], most: int = MOST_LISTED) -> str:
    return listing(map(_name, scores), most)


def criteria_of(ranking: SchemeRanking) -> str:
    """What its Pareto front weighs."""
    is_timed = any(score.rate for score in ranking.usable)
    return "size, error and speed" if is_timed else "size and error"


def bests_text(ranking: SchemeRanking) -> str:
    smallest, most_accurate, parts = ranking.smallest, ranking.most_accurate, []
    fastest = sorted(ranking.fastest, key=lambda score: score.rate or (), reverse=True)
    if rate := fastest[0].rate:
        figure = f"{format_count(rate.value, 2)} values/s {plus_minus(rate.spread)}"
        parts.append(f"fastest {_names(fastest)} ({figure})")
    best_snr = format_decibels(max(score.snr_db for score in most_accurate))
    parts.append(f"most accurate {_names(most_accurate)} ({best_snr})")
    if len(smallest) < len(ranking.usable):
        parts.append(f"smallest {_names(smallest)} ({format_bits(smallest[0].bits)} bits)")
    criteria = criteria_of(ranking)
    parts.append(f"the Pareto front of {criteria} is {_names(ranking.pareto_front, MOST_FORMATS)}")
    return "; ".join(parts)

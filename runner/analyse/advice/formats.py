"""Which format or scheme to use."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from qrun.runner.analyse.advice.phrases import listing, scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.analyse.schemes import Ranking, Score, Study, studies_of
from qrun.runner.core.units import counted, format_bits, format_count, format_decibels, plus_minus

MOST_ON_FRONT = 8


def subject_of(study: Study, analysis: Analysis) -> str:
    first = study.entries[0].case
    hidden = [*first.scheme_keys, "machine", *(("data", "shapes") if study.file else ())]
    where = scope(study.entries, analysis, hidden)
    return f"{study.file}, {where}" if study.file else where


def share_of(study: Study, tensors: Collection[str]) -> str:
    return f"{min(study.share(tensors), 1 if len(tensors) == len(study.sizes) else 0.99):.0%}"


def coverage_of(study: Study, tensors: Collection[str]) -> str:
    whole = counted(len(study.sizes), "tensor")
    if len(tensors) == len(study.sizes):
        return whole * (len(tensors) > 1)
    return f"{len(tensors)} of {whole}, {share_of(study, tensors)} of the values"


def _names(scores: Sequence[Score], most: int = 3) -> str:
    return listing(
        (f"[{s.scheme}]" if "," in s.scheme and s.scheme[0] != "{" else s.scheme for s in scores),
        most,
    )


def _figures(score: Score) -> str:
    return f"{format_decibels(score.snr_db)} in {format_bits(score.bits)} bits per value"


def _wanted(constraints: Mapping[str, float]) -> str:
    phrases = {"min_snr_db": "at least {:g} dB", "max_bits": "at most {:g} bits"}
    return " in ".join(
        text.format(constraints[key]) for key, text in phrases.items() if key in constraints
    )


def choice_sentence(study: Study) -> tuple[str, Score | None]:
    widest, wanted = study.candidates, _wanted(study.constraints)
    if chosen := widest.choice(**study.constraints):
        return f"for {wanted}, choose {_names([chosen])}, which gives {_figures(chosen)}", chosen
    text = f"no format gives {wanted}"
    if widest.usable:
        nearest = widest.choice(max_bits=study.constraints.get("max_bits")) or widest.unbeaten(0)[0]
        text += f"; the nearest is {_names([nearest])}, with {_figures(nearest)}"
    for narrower in study.rankings[1:]:
        if partial := narrower.choice(**study.constraints):
            return (
                f"{text}, though {_names([partial])} does on "
                f"{coverage_of(study, narrower.tensors)}",
                None,
            )
    return text, None


def bests_sentence(ranking: Ranking) -> str:
    smallest, finest, fastest = map(ranking.unbeaten, range(3))
    parts = [
        f"most accurate {_names(finest)} ({format_decibels(max(s.snr_db for s in finest))})",
    ]
    if len(smallest) < len(ranking.usable):
        parts.append(f"smallest {_names(smallest)} ({format_bits(smallest[0].bits)} bits)")
    if rates := [score.rate for score in fastest if score.rate]:
        rate = f"{format_count(max(rates).value, 2)} values/s {plus_minus(max(rates).spread)}"
        parts.insert(
            0,
            f"fastest {_names(sorted(fastest, key=lambda s: s.rate or (), reverse=True))} ({rate})",
        )
    axes = "size, error and speed" if rates else "size and error"
    return (
        f"{'; '.join(parts)}; the Pareto front of {axes} is {_names(ranking.front, MOST_ON_FRONT)}"
    )


def _where(study: Study, analysis: Analysis, chosen: Score | None = None) -> str:
    coverage = coverage_of(
        study, study.rows[chosen.scheme] if chosen else study.rankings[0].tensors
    )
    return subject_of(study, analysis) + f" ({coverage})" * bool(coverage)


@rule
def overflowing_formats(analysis: Analysis) -> Iterator[Advice]:
    if entries := [entry for entry in analysis.entries if entry.rows[0].overflow]:

        def name(entry: Entry) -> str:
            own, culprit = entry.case.format or entry.rows[0].overflow, entry.rows[0].overflow
            return own if own == culprit else f"{own} (its dot product, in {culprit})"

        text = (
            f"the values are too large for {listing(map(name, entries), MOST_ON_FRONT)}, and "
            "overflow. These cases have no accuracy figures; scale the values down, or use "
            "another format."
        )
        yield Advice(scope(entries, analysis, ["format"]), text, 40, entries)


@rule
def format_choices(analysis: Analysis) -> Iterator[Advice]:
    """Made-up data that leads to one choice shares a sentence, with the least accuracy of any."""
    stated = [
        (study, *choice_sentence(study)) for study in studies_of(analysis) if study.constraints
    ]

    # The planner refuses ops that take no format. Only a run shows that none was scored.
    if not stated and (idle := [entry for entry in analysis.entries if entry.case.choose]):
        text = (
            "choose has nothing to choose from: only quantize and observe measure a format's "
            "accuracy."
        )
        yield Advice(scope(idle, analysis), text, 30, idle)

    def outcome(found: tuple[Study, str, Score | None]) -> object:
        study, _, chosen = found
        benchmark = study.entries[0].case.benchmark
        return (
            (benchmark, _wanted(study.constraints), chosen.scheme, chosen.bits)
            if chosen and not study.file
            else id(study)
        )

    for alike in grouped(stated, outcome).values():
        study, text, chosen = min(alike, key=lambda found: found[2].snr_db if found[2] else 0)
        entries = [entry for own, _, _ in alike for entry in own.entries]
        where = (
            scope(entries, analysis, entries[0].case.scheme_keys)
            if alike[1:]
            else _where(study, analysis, chosen)
        )
        yield Advice(
            where,
            text + " at worst" * bool(alike[1:]) + ".",
            30,
            entries,
            winner=chosen.scheme if chosen else "",
        )


@rule
def best_formats(analysis: Analysis) -> Iterator[Advice]:
    """For the largest study of each benchmark and file. The report's tables have the others."""
    studies = (study for study in studies_of(analysis) if len(study.rankings[0].usable) > 1)
    for alike in grouped(
        studies, lambda study: (study.entries[0].case.benchmark, study.file)
    ).values():
        study = max(alike, key=lambda study: sum(study.sizes.values()))
        widest = study.rankings[0]
        weight, winner = 2 + min(len(widest.scores), 20) / 10, widest.unbeaten(1)[0].scheme
        yield Advice(
            _where(study, analysis),
            f"{bests_sentence(widest)}.",
            weight,
            study.entries,
            winner=winner,
        )

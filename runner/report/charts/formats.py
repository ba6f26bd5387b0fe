"""Error against bits and against speed, with the Pareto front."""

import math
from collections.abc import Callable, Sequence

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.pareto import pareto_front
from qrun.runner.analyse.schemes import FormatStudy, SchemeRanking, Score
from qrun.runner.core.units import format_bits, format_count, format_decibels
from qrun.runner.report.charts.colours import Colours
from qrun.runner.report.charts.crowding import name_dots, separate_dots
from qrun.runner.report.charts.geometry import TOP, Chart, Dot, Series
from qrun.runner.report.charts.scales import LogScale, Scale
from qrun.runner.report.studies import criteria_of, title_of

FEWEST_SCHEMES, MOST_STUDIES, PLOT_HEIGHT = 3, 2, 360


def _finite(scores: Sequence[Score]) -> list[Score]:
    """An exact scheme has no place on an axis of SNR."""
    return [score for score in scores if math.isfinite(score.snr_db)]


def _best_on_axes(
    scores: Sequence[Score], value: Callable[[Score], float], is_speed: bool
) -> list[Score]:
    """Those that no other beats on both of the chart's axes, from the lowest SNR up."""
    best = pareto_front(
        scores,
        lambda a, b: value(a) > value(b) if is_speed else value(a) < value(b),
        lambda a, b: a.snr_db > b.snr_db,
    )
    return sorted(best, key=lambda score: score.snr_db)


def _chart(subtitle: str, ranking: SchemeRanking, colours: Colours, *, is_speed: bool) -> Chart:
    """SNR against speed, or else against size. Its Pareto front is the table's."""

    def value(score: Score) -> float:
        return score.rate.value if is_speed and score.rate else score.bits

    scores, front = _finite(ranking.usable), _finite(ranking.pareto_front)
    subject, x_label = ("speed", "values per second") if is_speed else ("size", "bits per value")
    chart = Chart(
        f"Accuracy against {subject}", subtitle, x_label, "SNR, dB", bottom=TOP + PLOT_HEIGHT
    )
    y = chart.y_axis(Scale, (score.snr_db for score in scores), "{:g}".format)
    x = chart.x_axis(LogScale, map(value, scores), format_count)
    best = [(x(value(s)), y(s.snr_db)) for s in _best_on_axes(front, value, is_speed)]
    if len(set(best)) > 1:
        chart.dashed, chart.dashed_label = [best], f"best SNR for the {subject}"
    chart.footnotes.append(f"Filled dots are on the Pareto front of {criteria_of(ranking)}.")

    def hover(score: Score) -> str:
        text = f"{score.scheme}: {format_decibels(score.snr_db)}, {format_bits(score.bits)} bits"
        return f"{text}, {format_count(score.rate.value)} values/s" if score.rate else text

    def dot(score: Score) -> Dot:
        at, rate = (x(value(score)), y(score.snr_db)), score.rate
        interval = [(x(end), at[1]) for end in (rate.low, rate.high)] if rate and is_speed else []
        return Dot(*at, hover(score), interval, score not in front)

    by_label = grouped(scores, lambda score: score.label)
    chart.series = [
        Series(label, colours[label], list(map(dot, group))) for label, group in by_label.items()
    ]
    separate_dots(chart, may_merge=False)
    # Dots may have moved. Their text tells which is which.
    at = {
        text: (drawn.x, drawn.y)
        for series in chart.series
        for drawn in series.dots
        for text in drawn.hover.split("\n")
    }
    ordered = sorted(scores, key=lambda score: (score not in front, -score.snr_db))
    name_dots(chart, [(at[hover(s)], s.scheme) for s in ordered if hover(s) in at])
    return chart


def format_charts(
    studies: Sequence[FormatStudy], analysis: Analysis, colours: Colours
) -> list[Chart]:
    """The studies with the most schemes come first."""
    charts = []
    by_size = sorted(studies, key=lambda study: (-len(study.rows), -sum(study.sizes.values())))
    for study in by_size[:MOST_STUDIES]:
        ranking = study.rankings[0]
        scores = _finite(ranking.usable)
        if len(scores) < FEWEST_SCHEMES:
            continue
        subtitle = title_of(study, ranking, analysis)
        if len({score.bits for score in scores}) > 1:
            charts.append(_chart(subtitle, ranking, colours, is_speed=False))
        if all(score.rate for score in scores):
            charts.append(_chart(subtitle, ranking, colours, is_speed=True))
    return charts

"""Error against bits and against speed, with the Pareto front."""

import math
from collections.abc import Callable, Sequence

from qrun.runner.analyse.advice.formats import coverage_of, subject_of
from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.schemes import Score, Study
from qrun.runner.core.units import format_bits, format_count, format_decibels
from qrun.runner.report.charts.geometry import (
    LETTER_WIDTH,
    Chart,
    Colours,
    Dot,
    Label,
    LogScale,
    Point,
    Scale,
    Series,
    shortened,
)

FEWEST_SCHEMES, MOST_STUDIES, HEIGHT = 3, 2, 440
# Beside a dot, then above and below it.
PLACES = ((7, 4), (-7, 4), (5, -7), (-5, -7), (5, 14), (-5, 14))


def _label_dots(chart: Chart, named: Sequence[tuple[Point, str]]) -> None:
    """A name that has no room is left to the hover text."""
    taken = [(x - 4, y - 4, x + 4, y + 4) for (x, y), _ in named]
    for (x, y), name in named:
        width = 0.9 * LETTER_WIDTH * len(name)
        for dx, dy in PLACES:
            left, base = x + dx - width * (dx < 0), y + dy
            box = left, base - 9, left + width, base + 1
            is_free = not any(
                box[0] < b[2] and b[0] < box[2] and box[1] < b[3] and b[1] < box[3] for b in taken
            )
            if is_free and chart.left < left and box[2] < chart.width:
                taken.append(box)
                chart.labels.append(
                    Label(round(x + dx, 1), round(base, 1), name, "end" if dx < 0 else "start")
                )
                break


def _chart(
    chart: Chart,
    scores: Sequence[Score],
    cost: Callable[[Score], float],
    sign: int,
    colours: Colours,
) -> Chart:
    """The front is of these two axes alone. `sign` is 1 where less is better."""
    x = (Scale if sign > 0 else LogScale)(map(cost, scores), chart.left, chart.right)
    y = Scale((score.snr_db for score in scores), chart.bottom, chart.top)
    chart.x_ticks, chart.y_ticks = x.ticks(format_count), y.ticks()
    front: list[Score] = []
    for score in sorted(scores, key=lambda score: (sign * cost(score), -score.snr_db)):
        if not front or score.snr_db > front[-1].snr_db:
            front.append(score)
    chart.dashed, chart.dashed_label = (
        [[(x(cost(s)), y(s.snr_db)) for s in front]],
        "Pareto front; hollow dots are off it",
    )

    def dot(score: Score) -> Dot:
        at, rate = (x(cost(score)), y(score.snr_db)), score.rate
        hover = f"{score.scheme}: {format_decibels(score.snr_db)}, {format_bits(score.bits)} bits"
        hover += f", {format_count(rate.value)} values/s" if rate else ""
        interval = [(x(end), at[1]) for end in (rate.low, rate.high)] if rate and sign < 0 else []
        return Dot(*at, hover, interval, score not in front)

    by_label = grouped(scores, lambda score: score.label)
    chart.series = [
        Series(label, colours[label], list(map(dot, own))) for label, own in by_label.items()
    ]
    ordered = sorted(scores, key=lambda score: score not in front)
    _label_dots(chart, [((x(cost(s)), y(s.snr_db)), shortened(s.scheme, 30)) for s in ordered])
    return chart


def format_charts(studies: Sequence[Study], analysis: Analysis, colours: Colours) -> list[Chart]:
    """The studies with the most schemes come first."""
    charts = []
    for study in sorted(studies, key=lambda study: (-len(study.rows), -sum(study.sizes.values())))[
        :MOST_STUDIES
    ]:
        ranking = study.rankings[0]
        scores = [score for score in ranking.usable if math.isfinite(score.snr_db)]
        if len(scores) < FEWEST_SCHEMES:
            continue
        subtitle = "; ".join(
            filter(None, [subject_of(study, analysis), coverage_of(study, ranking.tensors)])
        )
        if len({score.bits for score in scores}) > 1:
            frame = Chart(
                "Accuracy against size", subtitle, "bits per value", "SNR, dB", height=HEIGHT
            )
            charts.append(_chart(frame, scores, lambda score: score.bits, 1, colours))
        if all(score.rate for score in scores):
            frame = Chart(
                "Accuracy against speed", subtitle, "values per second", "SNR, dB", height=HEIGHT
            )
            charts.append(
                _chart(
                    frame, scores, lambda score: score.rate.value if score.rate else 1, -1, colours
                )
            )
    return charts

"""Error against bits and against speed, with the Pareto front."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.pareto import pareto_front
from qrun.runner.analyse.schemes import FormatStudy, Score
from qrun.runner.core.units import format_bits, format_count, format_decibels
from qrun.runner.report.charts.geometry import (
    LETTER_WIDTH,
    Chart,
    Colours,
    Dot,
    Label,
    LogScale,
    Position,
    Scale,
    Series,
    shortened,
)
from qrun.runner.report.sentences.formats import title_of

FEWEST_SCHEMES, MOST_STUDIES, HEIGHT = 3, 2, 440
# Where a dot's name may go, in pixels and in order of preference: beside, above or below it.
LABEL_OFFSETS = ((7, 4), (-7, 4), (5, -7), (-5, -7), (5, 14), (-5, 14))


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: Box) -> bool:
        share_columns = self.left < other.right and other.left < self.right
        return share_columns and self.top < other.bottom and other.top < self.bottom


def _label_dots(chart: Chart, named: Sequence[tuple[Position, str]]) -> None:
    """A name that has no room is left to the hover text."""
    taken = [Box(x - 4, y - 4, x + 4, y + 4) for (x, y), _ in named]
    for (x, y), name in named:
        width = 0.9 * LETTER_WIDTH * len(name)
        for dx, dy in LABEL_OFFSETS:
            left, base = x + dx - width if dx < 0 else x + dx, y + dy
            box = Box(left, base - 9, left + width, base + 1)
            is_free = not any(map(box.overlaps, taken))
            if is_free and chart.left < box.left and box.right < chart.width:
                taken.append(box)
                chart.labels.append(
                    Label(round(x + dx, 1), round(base, 1), name, "end" if dx < 0 else "start")
                )
                break


def _front(scores: Sequence[Score], value: Callable[[Score], float], is_speed: bool) -> list[Score]:
    """The Pareto front of the chart's two axes alone, from the lowest SNR up."""
    # Of schemes at the very same position, the first stands for all.
    distinct = [alike[0] for alike in grouped(scores, lambda s: (value(s), s.snr_db)).values()]
    front = pareto_front(
        distinct,
        lambda a, b: value(a) > value(b) if is_speed else value(a) < value(b),
        lambda a, b: a.snr_db > b.snr_db,
    )
    return sorted(front, key=lambda score: score.snr_db)


def _chart(subtitle: str, scores: Sequence[Score], colours: Colours, *, is_speed: bool) -> Chart:
    """SNR against speed, or else against size."""

    def value(score: Score) -> float:
        return score.rate.value if is_speed and score.rate else score.bits

    title = "Accuracy against speed" if is_speed else "Accuracy against size"
    x_label = "values per second" if is_speed else "bits per value"
    chart = Chart(title, subtitle, x_label, "SNR, dB", height=HEIGHT)
    x = (LogScale if is_speed else Scale)(map(value, scores), chart.left, chart.right)
    y = Scale((score.snr_db for score in scores), chart.bottom, chart.top)
    chart.x_ticks, chart.y_ticks = x.ticks(format_count), y.ticks()
    front = _front(scores, value, is_speed)
    chart.dashed, chart.dashed_label = (
        [[(x(value(s)), y(s.snr_db)) for s in front]],
        "Pareto front; hollow dots are off it",
    )

    def dot(score: Score) -> Dot:
        at, rate = (x(value(score)), y(score.snr_db)), score.rate
        hover = f"{score.scheme}: {format_decibels(score.snr_db)}, {format_bits(score.bits)} bits"
        hover += f", {format_count(rate.value)} values/s" if rate else ""
        interval = [(x(end), at[1]) for end in (rate.low, rate.high)] if rate and is_speed else []
        return Dot(*at, hover, interval, score not in front)

    by_label = grouped(scores, lambda score: score.label)
    chart.series = [
        Series(label, colours[label], list(map(dot, group))) for label, group in by_label.items()
    ]
    ordered = sorted(scores, key=lambda score: score not in front)
    _label_dots(chart, [((x(value(s)), y(s.snr_db)), shortened(s.scheme, 30)) for s in ordered])
    return chart


def format_charts(
    studies: Sequence[FormatStudy], analysis: Analysis, colours: Colours
) -> list[Chart]:
    """The studies with the most schemes come first."""
    charts = []
    by_size = sorted(studies, key=lambda study: (-len(study.rows), -sum(study.sizes.values())))
    for study in by_size[:MOST_STUDIES]:
        ranking = study.rankings[0]
        scores = [score for score in ranking.usable if math.isfinite(score.snr_db)]
        if len(scores) < FEWEST_SCHEMES:
            continue
        subtitle = title_of(study, ranking, analysis)
        if len({score.bits for score in scores}) > 1:
            charts.append(_chart(subtitle, scores, colours, is_speed=False))
        if all(score.rate for score in scores):
            charts.append(_chart(subtitle, scores, colours, is_speed=True))
    return charts

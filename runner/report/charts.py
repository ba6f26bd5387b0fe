"""The geometry of the pictures. templates/charts.svg.j2 draws it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from qrun.runner.analyse.advice.phrases import labelled, scope
from qrun.runner.analyse.analysis import Analysis, Entry
from qrun.runner.analyse.bounds import bandwidth, pattern_of
from qrun.runner.report.tables import Table, cell_of
from qrun.runner.units import format_count, format_rate, format_ratio

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#B8A900")
WIDTH, HEIGHT = 560, 300
LEFT, RIGHT, TOP, BOTTOM = 64, 16, 56, 44
LINE_HEIGHT, LETTER_WIDTH = 18, 6.4
MOST_CHARTS, MOST_LINES, FEWEST_SIZES = 6, 40, 3


class Tick(NamedTuple):
    at: float
    label: str


class Dot(NamedTuple):
    x: float
    y: float
    interval: tuple[float, float, float, float]  # a line from x1, y1 to x2, y2
    hover: str


class Series(NamedTuple):
    label: str
    colour: str
    dots: list[Dot]


@dataclass
class Chart:
    title: str
    x_label: str
    y_label: str
    left: float = LEFT
    height: float = HEIGHT
    width: float = WIDTH
    joins_dots: bool = False
    x_ticks: list[Tick] = field(default_factory=list)
    y_ticks: list[Tick] = field(default_factory=list)
    guides: list[Tick] = field(default_factory=list)  # upright, labelled lines
    ceiling: list[tuple[float, float]] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)

    top = TOP

    @property
    def right(self) -> float:
        return self.width - RIGHT

    @property
    def bottom(self) -> float:
        return self.height - BOTTOM


class LogScale:
    def __init__(self, values: Iterable[float], start: float, end: float) -> None:
        logs = [math.log10(value) for value in values]
        margin = 0.05 * (max(logs) - min(logs)) + 0.03
        self.low, self.high, self.start, self.end = (
            min(logs) - margin,
            max(logs) + margin,
            start,
            end,
        )

    def __call__(self, value: float) -> float:
        share = (math.log10(max(value, 1e-300)) - self.low) / (self.high - self.low)
        return round(self.start + min(max(share, 0), 1) * (self.end - self.start), 1)

    def holds(self, value: float) -> bool:
        return self.low <= math.log10(value) <= self.high

    def ticks(self, label: Callable[[float], str]) -> list[Tick]:
        span = self.high - self.low
        steps = (1,) if span > 3 else (1, 2, 5) if span > 0.8 else (1, 1.2, 1.5, 2, 3, 4, 5, 6, 8)
        values = [
            step * 10.0**power
            for power in range(math.floor(self.low), math.ceil(self.high))
            for step in steps
        ]
        return [Tick(self(value), label(value)) for value in values if self.holds(value)]


def colours_of(analysis: Analysis) -> dict[str, str]:
    labels = dict.fromkeys(row.impl.label for row in analysis.rows)
    return {label: PALETTE[index % len(PALETTE)] for index, label in enumerate(labels)}


def size_chart(series: Sequence[Entry], analysis: Analysis, colours: dict[str, str]) -> Chart:
    chart = Chart(
        scope(series, analysis, ["shapes"]), "elements", "throughput, GB/s", joins_dots=True
    )
    machine, rows = (
        analysis.results.machine,
        [row for entry in series for row in entry.timed.values()],
    )
    works = [(entry, entry.case.work) for entry in series if entry.case.work]
    limits = [
        bandwidth(machine, w.working_set, pattern_of(e.case, w), e.case.threads) for e, w in works
    ]
    x = LogScale((entry.elements for entry in series), chart.left, chart.right)
    y = LogScale(
        [*limits, *(row.per_second(row.bytes_moved) or 1 for row in rows)], chart.bottom, chart.top
    )
    chart.x_ticks, chart.y_ticks = x.ticks(format_count), y.ticks(lambda rate: f"{rate / 1e9:g}")
    chart.ceiling = [
        (x(entry.elements), y(limit)) for (entry, _), limit in zip(works, limits, strict=True)
    ]
    per_element = works[-1][1].working_set / works[-1][1].elements
    edges = {level: size / per_element for level, size in machine.caches.items()}
    chart.guides = [Tick(x(edge), level) for level, edge in edges.items() if x.holds(edge)]
    for label in dict.fromkeys(row.impl.label for row in rows):
        dots = []
        for row in (row for row in rows if row.impl.label == label and row.time):
            assert row.time is not None
            rate, at, slack = (
                row.per_second(row.bytes_moved) or 1,
                x(row.elements),
                math.exp(min(row.time.spread, 9)),
            )
            hover = (
                f"{label}, {row.case.keys['shapes']}: {cell_of(row).time}, {format_rate(rate, 'B')}"
            )
            dots.append(Dot(at, y(rate), (at, y(rate / slack), at, y(rate * slack)), hover))
        chart.series.append(Series(label, colours[label], dots))
    return chart


def speedup_chart(table: Table, colours: dict[str, str]) -> Chart | None:
    lines = [line for line in table.lines if any(cell.speedup for cell in line.cells)]
    if not 0 < len(lines) <= MOST_LINES:
        return None
    names = [
        " ".join(labelled("ops", key) if ".py:" in key else key for key in line.keys)[:48]
        for line in lines
    ]
    left = 16 + LETTER_WIDTH * max(map(len, names))
    chart = Chart(
        table.title,
        f"speedup over {table.baseline}",
        "",
        left,
        TOP + BOTTOM + LINE_HEIGHT * len(lines),
    )
    speedups = [
        (n, row, row.speedup)
        for n, line in enumerate(lines)
        for row in line.entry.rows
        if row.speedup and row.verdict != "baseline"
    ]
    x = LogScale([1, *(speedup.value for _, _, speedup in speedups)], chart.left, chart.right)
    chart.x_ticks, chart.guides = x.ticks(lambda ratio: f"{ratio:g}x"), [Tick(x(1), table.baseline)]
    chart.y_ticks = [Tick(TOP + LINE_HEIGHT * (n + 0.5), name) for n, name in enumerate(names)]
    for label in dict.fromkeys(row.impl.label for _, row, _ in speedups):
        dots = [
            Dot(
                x(s.value),
                y,
                (x(s.low), y, x(s.high), y),
                f"{label}, {names[n]}: {format_ratio(s.value)}, {row.verdict}",
            )
            for n, row, s in speedups
            if row.impl.label == label and (y := chart.y_ticks[n].at)
        ]
        chart.series.append(Series(label, colours[label], dots))
    return chart


def charts_of(analysis: Analysis, tables: Sequence[Table]) -> list[Chart]:
    """Throughput against size where the suite sweeps size, and speedups for the other tables."""
    colours = colours_of(analysis)
    sweeps = [
        s
        for s in analysis.size_series
        if len(s) >= FEWEST_SIZES and s[0].elements and s[0].rows[0].bytes_moved
    ]
    drawn = {entry for series in sweeps for entry in series}
    others = [
        speedup_chart(table, colours)
        for table in tables
        if not any(line.entry in drawn for line in table.lines)
    ]
    return [size_chart(series, analysis, colours) for series in sweeps[:MOST_CHARTS]] + [
        c for c in others if c
    ][:MOST_CHARTS]

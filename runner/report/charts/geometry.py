"""What every picture is made of.

A picture is as wide as a phone, so that its text is never scaled down. Its heading and footnotes
wrap, and make it taller. Positions are measured from the bottom of the heading.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from qrun.runner.analyse.analysis import grouped
from qrun.runner.analyse.rows import Row
from qrun.runner.report.caveats import precision_text
from qrun.runner.report.charts.scales import Scale, Tick
from qrun.runner.report.charts.text import BOLD, LINE_HEIGHT, width_of, wrapped

WIDTH, PADDING = 356, 8
TOP, PLOT_HEIGHT, BELOW = 36, 200, 42
GAP = 6  # between a label and what it names, or the next label
SYMBOL_WIDTH = 16  # in the legend
WIDEST_ROW_NAME = 130

type Position = tuple[float, float]  # x and y, in pixels


class Label(NamedTuple):
    x: float
    y: float  # of the first line's base
    lines: Sequence[str]
    anchor: str = "start"
    is_upright: bool = False  # whether it reads from the bottom up


class Dot(NamedTuple):
    x: float
    y: float
    hover: str
    interval: Sequence[Position] = ()
    is_hollow: bool = False
    moved_from: Position | None = None  # its true position, if another dot is there


class Series(NamedTuple):
    label: str
    colour: str  # empty for tiles that have only an outline
    dots: Sequence[Dot] = ()
    line: Sequence[Position] = ()


class LegendItem(NamedTuple):
    series: int | None  # its index; None for the dashed line
    label: Label


class Tile(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str  # empty for an outline alone
    opacity: float
    text: str
    hover: str


def centred_on(x: float, y: float, lines: Sequence[str], anchor: str) -> Label:
    return Label(x, y + 4 - LINE_HEIGHT * (len(lines) - 1) / 2, lines, anchor)


def _spaced(ticks: Sequence[Tick], room: Callable[[Tick], float]) -> Sequence[Tick]:
    """Every tick, or every second or third, or as few as it takes to give each its room."""
    if len(ticks) < 2:
        return ticks
    distance = abs(ticks[-1].at - ticks[0].at) / (len(ticks) - 1)
    thinned = ticks[:: math.ceil(max(map(room, ticks)) / distance)]
    kept = [thinned[0]]
    for tick in thinned[1:]:  # on a log scale, some are closer than the mean distance
        if abs(tick.at - kept[-1].at) >= (room(tick) + room(kept[-1])) / 2:
            kept.append(tick)
    return kept


@dataclass
class Chart:
    title: str
    subtitle: str
    x_label: str
    y_label: str
    width: float = WIDTH
    # The edges of the plot, and the room under it for the x axis.
    left: float = PADDING
    right: float = WIDTH - 2 * PADDING
    top: float = TOP
    bottom: float = TOP + PLOT_HEIGHT
    below: float = BELOW
    upright_rules: list[float] = field(default_factory=list)
    level_rules: list[float] = field(default_factory=list)
    guides: list[Tick] = field(default_factory=list)  # upright, labelled lines
    dashed: list[Sequence[Position]] = field(default_factory=list)
    dashed_label: str = ""
    series: list[Series] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    leaders: list[Sequence[Position]] = field(default_factory=list)  # from dots to their labels
    footnotes: list[str] = field(default_factory=list)

    def y_axis[S: Scale](
        self, kind: type[S], values: Iterable[float], spell: Callable[[float], str]
    ) -> S:
        """Its labels decide where the plot starts, so it comes before the x axis."""
        scale = kind(values, self.bottom, self.top)
        ticks = _spaced(scale.ticks(spell), lambda _: LINE_HEIGHT)
        self.name_rows([(tick.at, [tick.label]) for tick in ticks])
        self.level_rules = [tick.at for tick in ticks]
        return scale

    def x_axis[S: Scale](
        self, kind: type[S], values: Iterable[float], spell: Callable[[float], str]
    ) -> S:
        scale = kind(values, self.left, self.right)
        ticks = _spaced(scale.ticks(spell), lambda tick: width_of(tick.label) + GAP)
        self.upright_rules = [tick.at for tick in ticks]
        self.labels += (
            Label(tick.at, self.bottom + LINE_HEIGHT, [tick.label], "middle")
            for tick in ticks
            if width_of(tick.label) / 2 < min(tick.at, self.width - tick.at)
        )
        return scale

    def name_rows(self, names: Sequence[tuple[float, Sequence[str]]]) -> None:
        """Writes these lines at these heights, and starts the plot to their right."""
        widest = max((width_of(line) for _, lines in names for line in lines), default=0)
        self.left = PADDING + math.ceil(widest) + GAP
        self.labels += (centred_on(self.left - GAP, y, lines, "end") for y, lines in names)

    def note_precisions(self, rows: Iterable[Row]) -> None:
        """A footnote for each implementation among the rows drawn that has lower precision."""
        for label, group in grouped(rows, lambda row: row.label).items():
            if precision := precision_text(group):
                self.footnotes.append(f"{label} has {precision}")

    # A wider picture scrolls sideways on a phone, so its text still keeps to a phone's width.

    @property
    def title_label(self) -> Label:
        return Label(PADDING, PADDING + 12, wrapped(self.title, (WIDTH - 2 * PADDING) / BOLD))

    @property
    def subtitle_label(self) -> Label:
        return _paragraph(self.subtitle, _after(self.title_label))

    @property
    def legend(self) -> list[LegendItem]:
        """The items flow from left to right, and wrap as words do."""
        texts: dict[int | None, str] = {n: series.label for n, series in enumerate(self.series)}
        if self.dashed_label:
            texts[None] = self.dashed_label
        start = PADDING + SYMBOL_WIDTH
        items: list[LegendItem] = []
        x, y = float(start), _after(self.subtitle_label) + 3
        for series, text in texts.items():
            if items and x + width_of(text) > WIDTH - PADDING:
                x, y = start, _after(items[-1].label)
            items.append(LegendItem(series, Label(x, y, wrapped(text, WIDTH - PADDING - start))))
            x += width_of(text) + GAP + SYMBOL_WIDTH
        return items

    @property
    def heading_height(self) -> float:
        return _after(self.legend[-1].label) - LINE_HEIGHT + 4

    @property
    def y_title(self) -> Label:
        return _paragraph(self.y_label, LINE_HEIGHT)

    @property
    def footer(self) -> list[Label]:
        """The x axis's title, and then the footnotes."""
        middle, base = (self.left + min(self.right, WIDTH)) / 2, self.bottom + self.below - PADDING
        lines = wrapped(self.x_label, 2 * (WIDTH - PADDING - middle))
        labels = [Label(middle, base, lines, "middle")]
        for footnote in self.footnotes:
            labels.append(_paragraph(footnote, _after(labels[-1]) + 2))
        return labels

    @property
    def height(self) -> int:
        return math.ceil(self.heading_height + _after(self.footer[-1]) - LINE_HEIGHT + PADDING + 2)

    @property
    def is_wide(self) -> bool:
        return self.width > WIDTH


def _paragraph(text: str, y: float) -> Label:
    return Label(PADDING, y, wrapped(text, WIDTH - 2 * PADDING))


def _after(label: Label) -> float:
    """The base of the line that follows it."""
    return label.y + LINE_HEIGHT * len(label.lines)

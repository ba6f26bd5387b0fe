"""What every picture is made of."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, cycle
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.rows import Row
from qrun.runner.report.caveats import precision_text

# Okabe and Ito's colours, which colour-blind readers can tell apart, and then four of Tol's.
LIBRARY_COLOURS = {
    "numba": "#0072B2",
    "numpy": "#E69F00",
    "torch": "#009E73",
    "ggml": "#CC79A7",
    "reference": "#8C8C8C",
}
OTHER_COLOURS = ("#D55E00", "#56B4E9", "#B8A900", "#AA4499", "#6A5ACD", "#44AA99", "#8B5A2B")
WIDTH, HEIGHT = 560, 330
LEFT, RIGHT, TOP, BOTTOM = 58, 18, 72, 44
LINE_HEIGHT, LETTER_WIDTH = 18, 6.3
LONGEST_LABEL = 36
# For an axis that spans more than so many powers of ten, where the ticks are in each of them.
STEPS_BY_DECADES: list[tuple[float, Sequence[float]]] = [
    (3, [1]),
    (0.9, [1, 2, 5]),
    (0.3, [1, 1.5, 2, 3, 4, 5, 7]),
    (0, [1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9]),
]

type Colours = Mapping[str, str]
type Position = tuple[float, float]  # x and y, in pixels


def colours_of(analysis: Analysis) -> Colours:
    """A library has its colour in every report. The user's functions take those that are left."""
    labels = dict.fromkeys(row.label for row in analysis.rows if row.impl.status != "skipped")
    free = cycle(
        chain((c for name, c in LIBRARY_COLOURS.items() if name not in labels), OTHER_COLOURS)
    )
    return {label: LIBRARY_COLOURS.get(label) or next(free) for label in labels}


def shortened(text: str, most: int = LONGEST_LABEL) -> str:
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most - most // 2) :]}"


class Tick(NamedTuple):
    at: float
    label: str


class Label(NamedTuple):
    x: float
    y: float
    text: str
    anchor: str = "start"


class Dot(NamedTuple):
    x: float
    y: float
    hover: str
    interval: Sequence[Position] = ()
    is_hollow: bool = False


class Series(NamedTuple):
    label: str
    colour: str
    dots: Sequence[Dot] = ()
    is_joined: bool = False


class LegendItem(NamedTuple):
    x: int
    y: int
    colour: str  # empty for the dashed line
    text: str


class Tile(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str
    opacity: float
    text: str
    hover: str


@dataclass
class Chart:
    title: str
    subtitle: str
    x_label: str
    y_label: str
    left: float = LEFT
    height: float = HEIGHT
    x_ticks: list[Tick] = field(default_factory=list)
    y_ticks: list[Tick] = field(default_factory=list)
    slants_ticks: bool = False
    below: float = BOTTOM
    guides: list[Tick] = field(default_factory=list)  # upright, labelled lines
    dashed: list[Sequence[Position]] = field(default_factory=list)
    dashed_label: str = ""
    series: list[Series] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    footnotes: list[str] = field(default_factory=list)

    width, top, right = WIDTH, TOP, WIDTH - RIGHT

    @property
    def bottom(self) -> float:
        return self.height - self.below

    def note_precisions(self, rows: Iterable[Row]) -> None:
        """A footnote for each implementation among the rows drawn that has lower precision."""
        for label, group in grouped(rows, lambda row: row.label).items():
            if precision := precision_text(group):
                self.footnotes.append(f"{shortened(label, 24)} has {precision}")

    @property
    def legend(self) -> list[LegendItem]:
        """The items flow from left to right, and wrap as words do."""
        colours_and_texts = [(series.colour, shortened(series.label)) for series in self.series]
        if self.dashed_label:
            colours_and_texts.append(("", self.dashed_label))
        items, x, y = [], 12, 0
        for colour, text in colours_and_texts:
            width = round(LETTER_WIDTH * (len(text) + 5))
            x, y = (12, y + LINE_HEIGHT) if x + width > WIDTH + 12 else (x, y)
            items.append(LegendItem(x, y, colour, text))
            x += width
        return items


class Scale:
    """From values to pixels, with a little room at each end."""

    def __init__(self, values: Iterable[float], start: float, end: float) -> None:
        transformed = [self._transform(value) for value in values]
        margin = 0.05 * (max(transformed) - min(transformed)) + self._least_margin
        self.low, self.high, self.start, self.end = (
            min(transformed) - margin,
            max(transformed) + margin,
            start,
            end,
        )

    _least_margin = 0.5

    def _transform(self, value: float) -> float:
        return value

    def _round_values(self) -> list[float]:
        rough = (self.high - self.low) / 9
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * n for n in (1, 2, 5, 10) if unit * n >= rough)
        return [step * n for n in range(math.floor(self.low / step), math.ceil(self.high / step))]

    def __call__(self, value: float) -> float:
        share = (self._transform(value) - self.low) / (self.high - self.low)
        return round(self.start + min(max(share, 0), 1) * (self.end - self.start), 1)

    def holds(self, value: float) -> bool:
        return self.low <= self._transform(value) <= self.high

    def ticks(self, label: Callable[[float], str] = "{:g}".format) -> list[Tick]:
        return [
            Tick(self(value), label(value)) for value in self._round_values() if self.holds(value)
        ]


class LogScale(Scale):
    _least_margin = 0.04

    def _transform(self, value: float) -> float:
        return math.log10(min(max(value, 1e-300), 1e300))

    def _round_values(self) -> list[float]:
        span = self.high - self.low
        steps = next(steps for least, steps in STEPS_BY_DECADES if span > least)
        return [
            step * 10.0**power
            for power in range(math.floor(self.low), math.ceil(self.high))
            for step in steps
        ]

    @property
    def ends(self) -> tuple[float, float]:
        return 10**self.low, 10**self.high

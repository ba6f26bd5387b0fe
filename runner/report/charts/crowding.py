"""Keeping dots, and the names beside them, from hiding each other."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qrun.runner.report.charts.geometry import Chart, Dot, Label, Position
from qrun.runner.report.charts.text import width_of

APART = 9  # pixels between the centres of dots that do not overlap
DENSE = 24  # points on a line
SIDEWAYS = [(APART * step, 0) for step in (0, 1, -1, 2, -2, 3, -3)]
DIAGONAL = 0.71
DIRECTIONS = [(1, 0), (-1, 0), (0, -1), (0, 1)] + [
    (dx * DIAGONAL, dy * DIAGONAL) for dy in (-1, 1) for dx in (1, -1)
]
AROUND = [(APART * n * dx, APART * n * dy) for n in range(5) for dx, dy in DIRECTIONS]
BESIDE = 7  # from a dot's centre to its name
FURTHEST_NAME, FURTHEST_NUMBER = 2, 12  # in steps of `APART`
WIDEST_NAME = 110


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: Box) -> bool:
        share_columns = self.left < other.right and other.left < self.right
        return share_columns and self.top < other.bottom and other.top < self.bottom


def _true_position(dot: Dot) -> Position:
    return dot.moved_from or (dot.x, dot.y)


def _moved_clear(
    dot: Dot, others: Sequence[Dot], moves: Sequence[Position], chart: Chart
) -> Dot | None:
    """The dot after the first of these moves that leaves it in the plot and clear of the others."""
    for dx, dy in moves:
        x, y = dot.x + dx, dot.y + dy
        is_inside = chart.left <= x <= chart.right and chart.top <= y <= chart.bottom
        if is_inside and all(math.dist((x, y), (o.x, o.y)) > APART - 0.1 for o in others):
            return dot._replace(x=x, y=y, moved_from=(dot.x, dot.y)) if dx or dy else dot
    return None


def separate_dots(chart: Chart, *, may_merge: bool) -> None:
    """Moves each dot that would overlap another, and keeps its true position for a line to it.

    With `may_merge`, dots of one series that overlap become one, which gives all of their values.
    A dot that finds no room nearby joins the nearest in the same way.
    """
    # The dots of a dense line would leave no room for those of another that runs along it.
    is_dense = any(len(series.line) > DENSE for series in chart.series)
    reach = APART * (len(chart.series) + 1 if is_dense else 1)
    placed: list[Dot] = []
    owners: list[int] = []  # the series of each
    dots = [(number, dot) for number, series in enumerate(chart.series) for dot in series.dots]
    for number, dot in sorted(dots, key=lambda item: item[1].x):
        distances = [math.dist((dot.x, dot.y), _true_position(other)) for other in placed]
        twins = [i for i, far in enumerate(distances) if far < reach and owners[i] == number]
        if may_merge and twins:
            host = twins[-1]
        elif moved := _moved_clear(dot, placed, SIDEWAYS if may_merge else AROUND, chart):
            placed.append(moved)
            owners.append(number)
            continue
        else:
            host = distances.index(min(distances))
        placed[host] = placed[host]._replace(hover=f"{placed[host].hover}\n{dot.hover}")
    chart.series = [
        series._replace(dots=[d for d, n in zip(placed, owners, strict=True) if n == number])
        for number, series in enumerate(chart.series)
    ]


def _spots(at: Position, text: str, furthest: int) -> Iterator[tuple[Box, Position | None]]:
    """Where the text could go, the nearest first, and where a line from the dot would end."""
    half_width, half_height = width_of(text) / 2 + 1, 7
    for step in range(furthest):
        for dx, dy in DIRECTIONS:
            end = at[0] + dx * (BESIDE + APART * step), at[1] + dy * (BESIDE + APART * step)
            x, y = end[0] + round(dx) * half_width, end[1] + round(dy) * half_height
            box = Box(x - half_width, y - half_height, x + half_width, y + half_height)
            yield box, end if step else None


def name_dots(chart: Chart, named: Sequence[tuple[Position, str]]) -> None:
    """A name that has no room beside its dot becomes a number, which a footnote explains."""
    dots = [dot for series in chart.series for dot in series.dots]
    taken = [Box(dot.x - 4, dot.y - 4, dot.x + 4, dot.y + 4) for dot in dots]
    taken += (Box(*dot.interval[0], *dot.interval[1]) for dot in dots if dot.interval)

    def place(at: Position, text: str, furthest: int) -> bool:
        for box, leader_end in _spots(at, text, furthest):
            is_inside = chart.left < box.left and box.right < chart.width
            is_inside &= chart.top - 12 < box.top and box.bottom < chart.bottom
            if is_inside and not any(map(box.overlaps, taken)):
                taken.append(box)
                chart.labels.append(
                    Label((box.left + box.right) / 2, box.bottom - 3, [text], "middle")
                )
                if leader_end:
                    chart.leaders.append([at, leader_end])
                return True
        return False

    key: list[str] = []
    for at, name in named:
        is_named = width_of(name) <= WIDEST_NAME and place(at, name, FURTHEST_NAME)
        if not is_named and place(at, number := str(len(key) + 1), FURTHEST_NUMBER):
            key.append(f"{number}: {name}")
    chart.footnotes += key

"""From values to pixels, and the round values that an axis is marked with."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

# For an axis that spans more than so many powers of ten, where the ticks are in each of them.
STEPS_BY_DECADES: list[tuple[float, Sequence[float]]] = [
    (3, [1]),
    (1.2, [1, 2, 5]),
    (0.3, [1, 1.5, 2, 3, 4, 5, 7]),
    (0, [1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9]),
]


class Tick(NamedTuple):
    at: float
    label: str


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

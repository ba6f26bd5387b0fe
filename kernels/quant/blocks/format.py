"""The vocabulary in which a block format is described."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qrun.kernels.core.dtypes import DType


class BitPlane(NamedTuple):
    """Some bits of each of a list of numbers. Eight-bit numbers are in two's complement."""

    field: str
    bits: int
    locate: Callable[[int], tuple[int, int]]  # from a number's index to its byte and its shift


def interleaved(field: str, bits: int, width: int) -> BitPlane:
    """`width` numbers fill the low bits of as many bytes, and the next ones the bits above."""
    run = width * (8 // bits)
    return BitPlane(field, bits, lambda i: (i // run * width + i % width, i % run // width * bits))


class Trits(NamedTuple):
    """Up to five base-3 digits to a byte, as a fraction of 256."""

    field: str
    locate: Callable[[int], tuple[int, int]]  # to its byte, and its digit from the top


# How a block's scales are chosen. Each rule has a NumPy reference and a kernel.
class Peak(NamedTuple):
    """The value of largest magnitude gets the lowest code."""


class Span(NamedTuple):
    """The codes run from the least value to the greatest."""


class Magnitude(NamedTuple):
    """The largest magnitude gets the code `top` away from zero."""

    top: int


class InversePeak(NamedTuple):
    """As `Peak`, but the scale is derived from the multiplier, and ties round to even."""

    top: int


class PowerOfTwo(NamedTuple):
    """The scale is an exponent, and each value gets the nearest level."""


class SpanSearch(NamedTuple):
    """Weighted least squares for a scale and a minimum, from multipliers a tenth apart."""

    first: float
    steps: int
    is_squared: bool  # the error, and then the weights include the group's root mean square


class PeakSearch(NamedTuple):
    """Weighted least squares for a scale, trying `reach` multipliers on each side."""

    reach: int


class CodeDescent(NamedTuple):
    """Changes one code at a time while that improves the fit."""

    passes: int


class LevelSearch(NamedTuple):
    """As `PeakSearch`, on unevenly spaced levels."""

    reach: int


class Rounding(NamedTuple):
    """No blocks: each value becomes a 16-bit float."""

    dtype: str


Rule = (
    Peak
    | Span
    | Magnitude
    | InversePeak
    | PowerOfTwo
    | SpanSearch
    | PeakSearch
    | CodeDescent
    | LevelSearch
    | Rounding
)
NEGLIGIBLE = 1e-15  # a group whose peak is smaller counts as zero


@dataclass(frozen=True, eq=False)
class BlockFormat:
    """A value is d * a * level + minimum.

    The scale d is the field `d`, or 2^(e - 128). Each group's a is its stored scale less
    `scale_zero`, or 1. The level is the code less `zero`, or else `levels[code]`. The minimum is
    the field `m`, or -dmin times the group's second stored number, or 0.
    """

    name: str
    values: int
    fields: Mapping[str, str]  # NumPy types, in order and unpadded
    rule: Rule
    partner: str | None  # the format of the other operand of a dot product
    codes: Sequence[BitPlane] | Trits = ()  # the lowest bits first
    zero: int = 0
    levels: Sequence[int] = ()
    groups: int = 1
    scales: Sequence[BitPlane] = ()  # one for each group, then with `dmin` one more for each
    scale_zero: int = 0

    @cached_property
    def layout(self) -> DType:
        return np.dtype(list(self.fields.items()))

    @property
    def bytes(self) -> int:
        return int(self.layout.itemsize)

    @property
    def bits_per_value(self) -> float:
        return 8 * self.bytes / self.values

    @property
    def group(self) -> int:
        return self.values // self.groups

    @property
    def largest_code(self) -> int:
        return 2 if isinstance(self.codes, Trits) else int(2 ** sum(p.bits for p in self.codes) - 1)

    @property
    def lift(self) -> int:
        """What makes every level an unsigned byte."""
        return -min(self.levels) if self.levels else self.zero

    @property
    def largest_raised_level(self) -> int:
        return max(self.levels) + self.lift if self.levels else self.largest_code

    @property
    def largest_scale(self) -> int:
        return int(2 ** sum(plane.bits for plane in self.scales) - 1)

    @property
    def scale_count(self) -> int:
        return self.groups * (1 + ("dmin" in self.fields))

    def offset(self, field: str) -> int:
        return sum(
            self.layout[name].itemsize
            for name in list(self.fields)[: list(self.fields).index(field)]
        )

    def packed_length(self, values: int) -> int:
        """The bytes of a row of so many values."""
        if values % self.values:
            raise ValueError(
                f"a row of {values} values is not whole {self.name} blocks of {self.values}"
            )
        return values // self.values * self.bytes

    def unpacked_length(self, size: int) -> int:
        if size % self.bytes:
            raise ValueError(
                f"a row of {size} bytes is not whole {self.name} blocks of {self.bytes} bytes"
            )
        return size // self.bytes * self.values

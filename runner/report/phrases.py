"""Parts of sentences: lists of names, values of keys, and ratios with their intervals."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from qrun.runner.analyse.keys import short_value
from qrun.runner.core.statistics import Estimate
from qrun.runner.core.units import significant

MOST_LISTED = 3
LONG_LIST = 60  # characters
BARE_KEYS = ("ops", "dtypes", "shapes")  # their values are clear without the key's name
NO_VALUE = {"", "null"}  # how results spell a key or parameter that is not set
ALIKE_RATIOS = 1.08  # ratios that are within this factor of each other share one figure


def joined(separator: str, *parts: str) -> str:
    """The parts that are not empty."""
    return separator.join(filter(None, parts))


def listed(names: Iterable[str], most: int = MOST_LISTED) -> list[str]:
    """The names that `listing` spells out. It never hides just one behind "1 more"."""
    distinct = list(dict.fromkeys(names))
    return distinct[:most] if len(distinct) > most + 1 else distinct


def listing(names: Iterable[str], most: int = MOST_LISTED, conjunction: str = "and") -> str:
    """Such as `a, b and c`, or `a, b, c and 4 more`."""
    distinct = dict.fromkeys(names)
    items = listed(distinct, most)
    if hidden := len(distinct) - len(items):
        items.append(f"{hidden} more")
    return joined(f" {conjunction} ", ", ".join(items[:-1]), items[-1])


def key_value(key: str, value: str) -> str:
    """Such as `orders=F`, or just `float32`."""
    if key == "ops":
        return short_value(key, value)
    return value if key in BARE_KEYS else f"{key}={value}"


def settings(key: str, values: Iterable[str]) -> str:
    """Such as `strides=2 or 4`, or `2 threads`. Of long values, fewer are spelled out."""
    names = ["none" if value in NO_VALUE else short_value(key, value) for value in values]
    most = MOST_LISTED if sum(map(len, names[:MOST_LISTED])) < LONG_LIST else 1
    text = listing(names, most, "or")
    if key == "threads":
        return "1 thread" if text == "1" else f"{text} threads"
    return text if key in BARE_KEYS else f"{key}={text}"


def _digits(ratio: float) -> int:
    return 3 if ratio < 1.5 else 2


def _rounded(ratio: float, to_whole: Callable[[float], int]) -> str:
    digits = _digits(ratio)
    step = 10.0 ** (math.floor(math.log10(ratio)) + 1 - digits)
    return significant(to_whole(round(ratio / step, 6)) * step, digits)


class Times(NamedTuple):
    """A factor that is true of each of several ratios."""

    figure: str  # `3.1x`; or `1.2x to 9.0x`, if no one figure is true of them all
    interval: str  # after a single figure, ` (2.9 to 3.3)`: it holds all their 95% intervals


def times(ratios: Sequence[Estimate]) -> Times:
    """The ends of a range are rounded outwards."""
    least, most = min(ratios).value, max(ratios).value
    if most / least > ALIKE_RATIOS:
        return Times(f"{_rounded(least, math.floor)}x to {_rounded(most, math.ceil)}x", "")
    low, high = min(ratio.low for ratio in ratios), max(ratio.high for ratio in ratios)
    middle = _rounded(math.sqrt(least * most), round)
    return Times(f"{middle}x", f" ({_rounded(low, math.floor)} to {_rounded(high, math.ceil)})")


def count_range(counts: Collection[int]) -> str:
    """To two digits. The ends of a range are rounded outwards."""

    def rounded(count: int, to_whole: Callable[[float], int]) -> int:
        step: int = 10 ** max(0, len(str(count)) - 2)
        return to_whole(count / step) * step

    if min(counts) == max(counts):
        return f"{rounded(max(counts), round):,}"
    least, most = rounded(min(counts), math.floor), rounded(max(counts), math.ceil)
    return f"{least:,} to {most:,}"


def short_commit(commit: str) -> str:
    return f"{commit[:10]}, with changes" if commit.endswith("-dirty") else commit[:10]

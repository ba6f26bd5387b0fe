"""Parts of sentences: lists of names, values of keys, and ratios with their intervals."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from qrun.runner.analyse.keys import short_value
from qrun.runner.core.statistics import Estimate, geometric_mean_of
from qrun.runner.core.units import format_ratio, plus_minus, significant

MOST_LISTED = 3
LONG_LIST = 60  # characters
BARE_KEYS = ("ops", "dtypes", "shapes")  # their values are clear without the key's name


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


def with_verb(names: Sequence[str], singular: str, plural: str) -> str:
    return f"{listing(names)} {singular if len(set(names)) == 1 else plural}"


def key_value(key: str, value: str) -> str:
    """Such as `orders=F`, or just `float32`."""
    if key == "ops":
        return short_value(key, value)
    return value if key in BARE_KEYS else f"{key}={value}"


def key_values(key: str, values: Iterable[str], conjunction: str = "and") -> str:
    """Such as `strides=2 and 4`. Of long values, fewer are spelled out."""
    names = [key_value(key, value) if key == "ops" else value for value in dict.fromkeys(values)]
    most = MOST_LISTED if sum(map(len, names[:MOST_LISTED])) < LONG_LIST else 1
    text = listing(names, most, conjunction)
    return text if key in BARE_KEYS else f"{key}={text}"


def _one_ratio(ratio: Estimate) -> str:
    text = format_ratio(ratio.value, 3 if ratio.value < 1.2 or ratio.spread < 0.05 else 2)
    if ratio.high == math.inf:
        return f"{text} (from one replicate)"
    step = 10.0 ** (math.floor(math.log10(ratio.value)) - 2)  # the ends are rounded outwards to it
    low, high = math.floor(ratio.low / step) * step, math.ceil(ratio.high / step) * step
    return f"{text} ({significant(low)} to {significant(high)})"


def ratios(estimates: Sequence[Estimate]) -> str:
    """One ratio with its interval, or the mean of several with their range and median interval."""
    if len(estimates) == 1:
        return _one_ratio(estimates[0])
    least, most = min(estimates), max(estimates)
    digits = 3 if least.value < 1.2 else 2
    mean, low, high = (
        format_ratio(ratio.value, digits) for ratio in (geometric_mean_of(estimates), least, most)
    )
    each = f"each {plus_minus(median(estimate.spread for estimate in estimates))}"
    return f"{mean} ({each})" if low == high else f"{mean} ({low} to {high} by case, {each})"


def ratios_by_label(estimates: Mapping[str, Sequence[Estimate]]) -> str:
    return listing(f"{label} {ratios(of_label)}" for label, of_label in estimates.items())


def short_commit(commit: str) -> str:
    return f"{commit[:10]}, with changes" if commit.endswith("-dirty") else commit[:10]

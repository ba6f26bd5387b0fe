"""Numbers as people read them, in a unit that suits each one. GB means 10^9 bytes."""

import math
from collections.abc import Sequence
from functools import lru_cache

TIME_UNITS = ("ns", 1.0), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)
LONG_UNITS = ("s", 1.0), ("min", 60.0), ("h", 3600.0), ("days", 86400.0)
PREFIXES = tuple(
    (prefix, 1000.0**power) for power, prefix in enumerate(["", "k", "M", "G", "T", "P", "E"])
)


def digits_for(spread: float) -> int:
    """As many significant digits as an interval of this relative half-width supports."""
    return 2 if spread > 0.05 else 3 if spread > 0.001 else 4


def significant(value: float, digits: int = 3) -> str:
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"


def _scaled(value: float, units: Sequence[tuple[str, float]], digits: int) -> tuple[str, str]:
    return _in_units(f"{value:.{digits}g}", units, digits)


@lru_cache(maxsize=4096)  # once rounded, a large table's figures repeat
def _in_units(rounded: str, units: Sequence[tuple[str, float]], digits: int) -> tuple[str, str]:
    value = float(rounded)
    unit, size = next((unit for unit in reversed(units) if value >= unit[1]), units[0])
    return significant(value / size, digits), unit


def format_time(nanoseconds: float, digits: int = 3) -> str:
    return " ".join(_scaled(nanoseconds, TIME_UNITS, digits))


def format_duration(seconds: float) -> str:
    return " ".join(_scaled(seconds, LONG_UNITS, 2))


def format_rate(per_second: float, unit: str, digits: int = 3) -> str:
    return " ".join(_scaled(per_second, PREFIXES, digits)) + f"{unit}/s"


def _without_trailing_zeros(number: str) -> str:
    return number.rstrip("0").rstrip(".") if "." in number else number


def format_count(count: float, digits: int = 3) -> str:
    number, prefix = _scaled(count, PREFIXES, digits)
    return _without_trailing_zeros(number) + prefix


def format_bytes(count: float) -> str:
    number, prefix = _scaled(count, PREFIXES, 3)
    return f"{_without_trailing_zeros(number)} {prefix}B"


def format_cache(count: int) -> str:
    return f"{count / 2**20:g} MiB" if count >= 2**20 else f"{count / 2**10:g} KiB"


def format_ratio(ratio: float, digits: int = 3) -> str:
    return f"{significant(ratio, digits)}x"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def plus_minus(spread: float) -> str:
    """An `Estimate.spread` as a percentage."""
    if spread > math.log(2):
        return "±over 100%"
    percent = 100 * math.expm1(spread)
    return f"±{max(percent, 0.1):.1f}%" if percent < 0.95 else f"±{percent:.0f}%"


def format_decibels(decibels: float) -> str:
    return {math.inf: "exact", -math.inf: "overflows"}.get(decibels, f"{decibels:.1f} dB")


def format_bits(bits: float) -> str:
    """A half is rounded up, so that 4.125 is 4.13."""
    return f"{round(bits + 1e-9, 2):g}"

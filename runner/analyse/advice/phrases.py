"""Parts of sentences."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

from qrun.runner.analyse.analysis import Analysis, Entry
from qrun.runner.core.statistics import Estimate, geometric_mean_of
from qrun.runner.core.units import counted, format_ratio, plus_minus, significant

MOST_LISTED, LONG_LIST = 3, 60
BARE_KEYS = ("ops", "dtypes", "shapes")  # their values speak for themselves


def listing(names: Iterable[str], most: int = MOST_LISTED, conjunction: str = "and") -> str:
    names = list(dict.fromkeys(names))
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def plural(names: Sequence[str], one: str, many: str) -> str:
    return f"{listing(names)} {one if len(set(names)) == 1 else many}"


def labelled(key: str, value: str) -> str:
    if key == "ops":
        return value.rpartition(":")[2]
    return value if key in BARE_KEYS else f"{key}={value}"


def labelled_values(key: str, values: Iterable[str], conjunction: str = "and") -> str:
    """Long ones are listed more sparingly."""
    names = [labelled(key, value) if key == "ops" else value for value in dict.fromkeys(values)]
    most = MOST_LISTED if sum(map(len, names[:MOST_LISTED])) < LONG_LIST else 1
    text = listing(names, most, conjunction)
    return text if key in BARE_KEYS else f"{key}={text}"


def ratios(estimates: Sequence[Estimate]) -> str:
    """One ratio with its interval, or the mean and span of several with the usual of theirs."""
    least, most = min(estimates), max(estimates)
    usual = median(estimate.spread for estimate in estimates)
    digits = 3 if least.value < 1.2 or (len(estimates) == 1 and usual < 0.05) else 2
    if len(estimates) == 1:
        if most.high == math.inf:
            return f"{format_ratio(most.value, digits)} (from one replicate)"
        unit = 10.0 ** (math.floor(math.log10(most.value)) - 2)  # rounded outwards to this
        ends = math.floor(most.low / unit) * unit, math.ceil(most.high / unit) * unit
        interval = " to ".join(map(significant, ends))
        return f"{format_ratio(most.value, digits)} ({interval})"
    mean, low, high = (
        format_ratio(e.value, digits) for e in (geometric_mean_of(estimates), least, most)
    )
    span = f"{low} to {high} by case, " * (low != high)
    return f"{mean} ({span}each {plus_minus(usual)})"


def importance(estimates: Sequence[Estimate]) -> float:
    """Ratios that are surely larger matter more, and so do those that hold more often."""
    typical = sum(math.log(max(estimate.low, 1)) for estimate in estimates) / len(estimates)
    return min(typical, 3.0) * (1 + math.log10(len(estimates)))


def _narrowing(
    entries: Sequence[Entry], among: Sequence[Entry], keys: Iterable[str], most: int
) -> tuple[list[str], Sequence[Entry]]:
    """Phrases of up to `most` values that set the cases apart, and all the cases that fit them."""
    parts = []
    for key in keys:
        values = dict.fromkeys(entry.values.get(key, "") for entry in entries)
        narrower = [entry for entry in among if entry.values.get(key, "") in values]
        is_telling = len(narrower) < len(among) and len(values) <= most and "" not in values
        if key == "ops" or is_telling or (key == "dtypes" and len(values) == 1):
            parts.append(labelled_values(key, values))
            among = narrower
    return parts, among


def scope(entries: Sequence[Entry], analysis: Analysis, apart_from: Sequence[str] = ()) -> str:
    """Names the cases by the values that set them apart, and says so if it names more than them."""
    entries = list(dict.fromkeys(entries))
    among = analysis.timed if all(entry.timed for entry in entries) else analysis.entries
    names, opening = {entry.case.benchmark for entry in entries}, []
    if len(names) == 1 and any(entry.case.benchmark not in names for entry in among):
        among = [entry for entry in among if entry.case.benchmark in names]
        opening = [f"in {name}" for name in names if name]
    keys = [
        key for key in dict.fromkeys(["ops", "dtypes", *analysis.varied]) if key not in apart_from
    ]

    def kinds(own: Sequence[Entry]) -> int:
        return len({entry.apart_from(*apart_from) for entry in own} if apart_from else own)

    # Lists are worth their length only where they make the description exact.
    brief, full = (_narrowing(entries, among, keys, most) for most in (1, MOST_LISTED + 1))
    wanted = kinds(entries)
    exact = next((own for own in (brief, full) if kinds(own[1]) == wanted), None)
    parts, matching = exact or brief
    text = ("; " if any(" and " in part for part in parts) else ", ").join([*opening, *parts])
    return text if exact else f"{text} ({len(entries)} of {counted(len(matching), 'case')})"

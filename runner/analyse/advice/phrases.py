"""Parts of sentences."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

from qrun.runner.analyse.analysis import Analysis, Entry
from qrun.runner.statistics import Estimate
from qrun.runner.units import counted, digits_for, format_ratio, significant

MOST_LISTED = 3
BARE_KEYS = ("ops", "dtypes", "shapes")  # their values speak for themselves


def listing(names: Iterable[str], most: int = MOST_LISTED) -> str:
    names = list(dict.fromkeys(names))
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def plural(names: Sequence[str], one: str, many: str) -> str:
    return f"{listing(names)} {one if len(set(names)) == 1 else many}"


def labelled(key: str, value: str) -> str:
    if key == "ops":
        return value.rpartition(":")[2]
    return value if key in BARE_KEYS else f"{key}={value}"


def ratios(estimates: Sequence[Estimate]) -> str:
    """One ratio with its interval, or the span of several with the usual of theirs."""
    least, most = min(estimates), max(estimates)
    usual = median(estimate.spread for estimate in estimates)
    digits = min(3, digits_for(usual)) if least.value > 1.2 else 3
    if len(estimates) == 1:
        unit = 10.0 ** (math.floor(math.log10(most.value)) - 2)  # rounded outwards to this
        ends = math.floor(most.low / unit) * unit, math.ceil(most.high / unit) * unit
        interval = " to ".join(map(significant, ends))
        return f"{format_ratio(most.value, digits)} ({interval})"
    span = " to ".join(dict.fromkeys(format_ratio(end.value, digits) for end in (least, most)))
    return f"{span} (typically ±{significant(100 * math.expm1(usual), 1 if usual < 0.096 else 2)}%)"


def importance(estimates: Sequence[Estimate]) -> float:
    """Larger ratios matter more, and so do those that hold more often."""
    typical = sum(abs(math.log(estimate.value)) for estimate in estimates) / len(estimates)
    return min(typical, 3.0) * (1 + math.log10(len(estimates)))


def scope(entries: Sequence[Entry], analysis: Analysis, apart_from: Sequence[str] = ()) -> str:
    """Names the cases by the values that set them apart, and says so if it names more than them."""
    entries = list(dict.fromkeys(entries))
    parts, matching = (
        [],
        analysis.timed if all(entry.timed for entry in entries) else analysis.entries,
    )
    names = {entry.case.benchmark for entry in entries}
    if len(names) == 1 and any(entry.case.benchmark not in names for entry in matching):
        matching = [entry for entry in matching if entry.case.benchmark in names]
        parts += [f"in {name}" for name in names if name]
    for key in dict.fromkeys(["ops", "dtypes", *analysis.varied]):
        values = dict.fromkeys(entry.values.get(key, "") for entry in entries)
        narrower = [entry for entry in matching if entry.values.get(key, "") in values]
        is_telling = (
            len(narrower) < len(matching) and len(values) <= MOST_LISTED + 1 and "" not in values
        )
        if key not in apart_from and (
            key == "ops" or is_telling or (key == "dtypes" and len(values) == 1)
        ):
            first, *others = values
            parts.append(
                listing(
                    [
                        labelled(key, first),
                        *(labelled("ops" if key == "ops" else "shapes", v) for v in others),
                    ]
                )
            )
            matching = narrower
    text = ("; " if any(" and " in part for part in parts) else ", ").join(parts)
    kinds = {entry.apart_from(apart_from[0]) if apart_from else entry for entry in entries}
    covered = {entry.apart_from(apart_from[0]) if apart_from else entry for entry in matching}
    return (
        text
        if len(covered) == len(kinds)
        else f"{text} ({len(entries)} of {counted(len(matching), 'case')})"
    )

"""Which of a suite's floors and ceilings were missed. What was not measured has not been met."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, Entry, grouped, once
from qrun.runner.analyse.caveats import cores_text, error_text, overflow_text
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import Estimate, geometric_mean_of
from qrun.runner.core.units import counted, format_bytes, format_ratio

ARGUMENT_BYTES = 1024  # no call from Python holds nothing at all
NOT_MEASURED = "it was not measured"


class Miss(NamedTuple):
    text: str
    entries: Sequence[Entry]
    key: str = "expect"  # all of it, where there was nothing to judge
    label: str = ""
    row: Row | None = None  # if it is one row's alone


def _benchmark(entries: Sequence[Entry]) -> str:
    first = entries[0].case
    return f"{first.benchmark or first.id} ({counted(len(entries), 'case')})"


def _subjects(entry: Entry) -> list[Row]:
    """The baseline counts only where nothing else does, so that no expectation is idle."""
    ours = [row for row in entry.rows if row.impl.ours]
    others = [row for row in ours if row.impl.label != entry.case.baseline]
    return [row for row in others or ours if row.impl.status == "ok"]


def _unequal_threads(entry: Entry, row: Row) -> str:
    """Who spoils this row's ratio. The fastest peer is not known while one of them does."""
    over_peers = entry.case.expect.get("over") == "peers"
    for own in entry.rows:
        is_rival = own.is_peer if over_peers else own.impl.label == entry.case.baseline
        if own.impl.excess_cores and (own is row or is_rival):
            return f"there is no speedup, as {own.impl.label} {cores_text([own])}"
    return ""


def _speedup(entry: Entry, row: Row) -> Estimate | None:
    if _unequal_threads(entry, row):
        return None
    if entry.case.expect.get("over") == "peers":
        lead = entry.lead_of(row.impl.label, peers_only=True)
        return lead[0] if lead else None
    return None if row.verdict == "baseline" else row.speedup


def _spelt(speedup: Estimate | None, floor: float) -> str:
    if speedup is None:
        return "no speedup was measured"
    is_close = format_ratio(speedup.value) == format_ratio(floor)
    return format_ratio(speedup.value, 5 if is_close else 3)


def _row_misses(entry: Entry, row: Row) -> Iterator[Miss]:
    expect, label = entry.case.expect, row.impl.label

    def miss(key: str, wanted: str, found: str) -> Miss:
        text = f"{entry.case.id}: {label} misses {key} {wanted}: {found}"
        return Miss(text, [entry], key, label, row)

    if "min_speedup" in expect:
        floor, speedup = float(expect["min_speedup"]), _speedup(entry, row)
        if speedup is None or speedup.value < floor:
            found = _unequal_threads(entry, row) or _spelt(speedup, floor)
            yield miss("min_speedup", f"{floor:g}x", found)
    if "max_abs_error" in expect:
        ceiling, error = float(expect["max_abs_error"]), row.impl.max_abs_error
        if error is None or not error <= ceiling:
            found = overflow_text(row) or error_text([row], digits=3) or NOT_MEASURED
            yield miss("max_abs_error", f"{ceiling:.3g}", found)
    if "max_memory" in expect:
        ceiling, peak = float(expect["max_memory"]), row.impl.peak_memory_bytes
        if peak is None or peak > max(ceiling, ARGUMENT_BYTES):
            found = NOT_MEASURED if peak is None else format_bytes(peak)
            yield miss("max_memory", format_bytes(ceiling), found)


def _cases_without_ours(stated: Sequence[Entry]) -> Iterator[Miss]:
    for entry in stated:
        if not any(row.impl.ours for row in entry.rows):
            cause = "it has neither numba nor a function of yours"
            yield Miss(f"{entry.case.id}: the case misses its expectations: {cause}", [entry])


def _skipped_benchmarks(stated: Sequence[Entry]) -> Iterator[Miss]:
    for entries in grouped(stated, lambda entry: entry.case.benchmark_number).values():
        ours = [row.impl for entry in entries for row in entry.rows if row.impl.ours]
        if {impl.status for impl in ours} == {"skipped"}:
            cause = f"every case was skipped: {ours[0].reason}"
            text = f"{_benchmark(entries)}: the benchmark misses its expectations: {cause}"
            yield Miss(text, entries)


def _mean_misses(subjects: Sequence[tuple[Entry, Row]]) -> Iterator[Miss]:
    key = "min_geomean_speedup"

    def mean_of(pair: tuple[Entry, Row]) -> tuple[str, float, object]:
        case, label = pair[0].case, pair[1].impl.label
        among = case.benchmark_number, case.benchmark, case.expect.get("over")
        return label, float(case.expect[key]), among

    averaged = ((entry, row) for entry, row in subjects if key in entry.case.expect)
    for (label, floor, _), group in grouped(averaged, mean_of).items():
        speedups = [speedup for pair in group if (speedup := _speedup(*pair))]
        mean = geometric_mean_of(speedups) if speedups else None
        unequal = next(filter(None, (_unequal_threads(*pair) for pair in group)), "")
        if unequal or mean is None or mean.value < floor:
            entries = [entry for entry, _ in group]
            found = unequal or _spelt(mean, floor)
            text = f"{_benchmark(entries)}: {label} misses {key} {floor:g}x: {found}"
            yield Miss(text, entries, key, label)


@once
def misses_of(analysis: Analysis) -> list[Miss]:
    stated = [entry for entry in analysis.entries if entry.case.expect.keys() - {"over"}]
    subjects = [(entry, row) for entry in stated for row in _subjects(entry)]
    misses = [miss for entry, row in subjects for miss in _row_misses(entry, row)]
    misses += _cases_without_ours(stated)
    if analysis.results.shard:  # it holds a part of each benchmark, so the rest waits for the merge
        return misses
    return [*misses, *_skipped_benchmarks(stated), *_mean_misses(subjects)]

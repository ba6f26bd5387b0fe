"""Which of a suite's floors and ceilings were missed. What was not measured has not been met."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.analyse.rows import Row
from qrun.runner.statistics import Estimate, geometric_mean_of
from qrun.runner.units import counted, format_bytes, format_ratio

ARGUMENT_BYTES = 1024  # no call from Python holds nothing at all


class Miss(NamedTuple):
    key: str
    label: str
    entries: Sequence[Entry]
    found: str
    wanted: str

    @property
    def text(self) -> str:
        first = self.entries[0].case
        where = first.id
        if self.key == "min_geomean_speedup":
            where = f"{first.benchmark or first.id} ({counted(len(self.entries), 'case')})"
        return f"{where}: {self.label} misses {self.key} {self.wanted}: {self.found}"


def _subjects(entry: Entry) -> list[Row]:
    """The baseline counts only where nothing else does, so that no expectation is idle."""
    ours = [row for row in entry.rows if row.impl.ours]
    others = [row for row in ours if row.impl.label != entry.case.baseline]
    return [row for row in others or ours if row.impl.status == "ok"]


def _speedup(entry: Entry, row: Row) -> Estimate | None:
    if entry.case.expect.get("over") == "peers":
        lead = entry.lead_of(row.impl.label, peers_only=True)
        return lead[0] if lead else None
    return None if row.verdict == "baseline" else row.speedup


def _spelt(speedup: Estimate | None, floor: float) -> str:
    if speedup is None:
        return "no speedup was measured"
    is_close = format_ratio(speedup.value) == format_ratio(floor)
    return format_ratio(speedup.value, 5 if is_close else 3)


def _case_misses(entry: Entry, row: Row) -> Iterator[Miss]:
    expect, label = entry.case.expect, row.impl.label
    if "min_speedup" in expect:
        floor, speedup = float(expect["min_speedup"]), _speedup(entry, row)
        if speedup is None or speedup.value < floor:
            yield Miss("min_speedup", label, [entry], _spelt(speedup, floor), f"{floor:g}x")
    for key, found, slack, spell in (
        ("max_abs_error", row.impl.max_abs_error, 0, "{:.3g}".format),
        ("max_memory", row.impl.peak_memory_bytes, ARGUMENT_BYTES, format_bytes),
    ):
        if key in expect and (found is None or not found <= max(float(expect[key]), slack)):
            spelt = "it was not measured" if found is None else spell(found)
            yield Miss(key, label, [entry], spelt, spell(float(expect[key])))


def misses_of(analysis: Analysis) -> list[Miss]:
    """A shard holds only a part of each benchmark, so geometric means wait for the merge."""
    stated = [entry for entry in analysis.entries if entry.case.expect.keys() - {"over"}]
    subjects = [(entry, row) for entry in stated for row in _subjects(entry)]
    misses = [miss for entry, row in subjects for miss in _case_misses(entry, row)]
    misses += [
        Miss(
            "its",
            "the case",
            [entry],
            "it has neither numba nor a function of yours",
            "expectations",
        )
        for entry in stated
        if not any(row.impl.ours for row in entry.rows)
    ]

    for entries in grouped(stated, lambda entry: entry.case.benchmark_number).values():
        ours = [row.impl for entry in entries for row in entry.rows if row.impl.ours]
        if {impl.status for impl in ours} == {"skipped"} and not analysis.results.shard:
            found = f"every case was skipped: {ours[0].reason}"
            misses.append(Miss("its", "the benchmark", entries, found, "expectations"))

    def mean_of(pair: tuple[Entry, Row]) -> tuple[object, ...]:
        case, label = pair[0].case, pair[1].impl.label
        return (
            case.benchmark_number,
            case.benchmark,
            *map(case.expect.get, ("min_geomean_speedup", "over")),
            label,
        )

    averaged = (pair for pair in subjects if "min_geomean_speedup" in pair[0].case.expect)
    for group in [] if analysis.results.shard else grouped(averaged, mean_of).values():
        floor = float(group[0][0].case.expect["min_geomean_speedup"])
        speedups = [speedup for pair in group if (speedup := _speedup(*pair))]
        mean = geometric_mean_of(speedups) if speedups else None
        if mean is None or mean.value < floor:
            entries, label = [entry for entry, _ in group], group[0][1].impl.label
            misses.append(
                Miss("min_geomean_speedup", label, entries, _spelt(mean, floor), f"{floor:g}x")
            )
    return misses

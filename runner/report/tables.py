"""Cases as tables: implementations side by side, and what does not vary lifted into the caption."""

import math
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from qrun.runner.analyse.advice.phrases import labelled, listing, scope
from qrun.runner.analyse.analysis import Analysis, Entry, grouped, varying_keys
from qrun.runner.analyse.rows import Row
from qrun.runner.report.columns import COLUMNS, KEY_COLUMNS
from qrun.runner.results.records import FAILED
from qrun.runner.statistics import Estimate
from qrun.runner.suite.point import DEFAULT_POINT, SWEEP_KEYS
from qrun.runner.units import (
    counted,
    digits_for,
    format_bytes,
    format_duration,
    format_rate,
    format_ratio,
    format_time,
    significant,
)

UNREMARKABLE = {
    name: key.spell(getattr(DEFAULT_POINT, name))
    for name, key in SWEEP_KEYS.items()
    if name != "dtypes"
}


def plus_minus(estimate: Estimate) -> str:
    if estimate.spread > math.log(2):
        return "±over 100%"
    percent = 100 * math.expm1(estimate.spread)
    return f"±{max(percent, 0.1):.{int(percent < 0.95)}f}%"


class Cell(NamedTuple):
    """One implementation on one case."""

    kind: str  # its verdict, or else its status
    time: str = ""
    spread: str = ""
    rate: str = ""
    speedup: str = ""
    speedup_spread: str = ""


def cell_of(row: Row | None) -> Cell:
    if row is None or row.time is None:
        return Cell(
            "" if row is None else "checked" if row.impl.status == "ok" else row.impl.status
        )
    digits = min(3, digits_for(row.time.spread))
    rate = row.per_second(row.bytes_moved)
    cell = Cell(
        row.verdict or "",
        format_time(row.time.value, digits),
        plus_minus(row.time),
        format_rate(rate, "B", digits) if rate else "",
    )
    if row.speedup is None or row.verdict == "baseline":
        return cell
    digits = 3 if 0.8 < row.speedup.value < 1.25 else min(3, digits_for(row.speedup.spread))
    ratio = 1 / row.speedup.value if row.verdict == "slower" else row.speedup.value
    return cell._replace(
        speedup=format_ratio(ratio, digits), speedup_spread=plus_minus(row.speedup)
    )


def _memory(row: Row) -> str:
    peak = row.impl.peak_memory_bytes
    if peak is None or not row.allocates:
        return "" if peak is None else format_bytes(peak)
    each = significant(peak / max(row.elements, 1), 2)
    return f"allocates {format_bytes(peak)}, {each} B per element"


def _figure(column: str, spell: Callable[[Any], str]) -> Callable[[Row], str]:
    return lambda row: "" if (value := COLUMNS[column](row)) is None else spell(value)


DETAILS: dict[str, Callable[[Row], str]] = {
    "bound by": lambda row: f"{row.bound.name}, {row.bound.share:.0%}" if row.bound else "",
    "cycles per 32 values, least": _figure("min_cycles_per_32", significant),
    "mean": _figure("mean_cycles_per_32", significant),
    "as float32": _figure("float32_bytes_per_s", lambda rate: format_rate(rate, "B")),
    "packed": _figure("packed_bytes_per_s", lambda rate: format_rate(rate, "B")),
    "bits per value": _figure("bits_per_value", lambda bits: f"{bits:g}"),
    "round-trip SNR": _figure("snr_db", lambda snr: f"{snr:.1f} dB"),
    "reference's bytes": _figure("same_bytes", lambda same: "yes" if same else "no"),
    "extra memory": _memory,
    "max error": lambda row: "" if (error := row.impl.max_abs_error) is None else f"{error:.2g}",
    "compile time": lambda row: format_duration(row.impl.compile_s) if row.impl.compile_s else "",
    "pays back after": lambda row: counted(row.payback_calls, "call") if row.payback_calls else "",
    "vectorized": lambda row: {True: "yes", False: "no", None: ""}[row.impl.vectorized],
    "note": lambda row: "overwrites its input, which is restored" * row.impl.overwrites_input,
}


class Line(NamedTuple):
    entry: Entry
    keys: list[str]
    cells: list[Cell]


@dataclass
class Table:
    title: str
    caption: str
    headings: list[str]
    impls: list[str]
    baseline: str
    lines: list[Line]

    def details(self) -> tuple[list[str], list[list[str]]]:
        """The headings and rows of the figures other than time, without empty columns."""
        rows = [
            [*line.keys, row.impl.label, *(figure(row) for figure in DETAILS.values())]
            for line in self.lines
            for row in line.entry.rows
            if row.impl.status == "ok"
        ]
        headings = [*self.headings, "implementation", *DETAILS]
        kept = [i for i in range(len(headings)) if any(row[i] for row in rows)]
        return [headings[i] for i in kept], [[row[i] for i in kept] for row in rows]


def _table(entries: Sequence[Entry]) -> Table:
    first = entries[0]
    keys = varying_keys(entries) or ["shapes"]
    values = {key: value for entry in entries for key, value in entry.values.items()}
    constant = [
        labelled(key, value)
        for key, value in values.items()
        if key not in keys and value != UNREMARKABLE.get(key)
    ]
    impls = list(
        dict.fromkeys(
            row.impl.label for e in entries for row in e.rows if row.impl.status != "skipped"
        )
    )
    lines = []
    for entry in entries:
        rows = {row.impl.label: row for row in entry.rows}
        lines.append(
            Line(
                entry,
                [entry.values.get(key, "") for key in keys],
                [cell_of(rows.get(label)) for label in impls],
            )
        )
    title = first.case.benchmark or listing(labelled("ops", e.values["ops"]) for e in entries)
    notes = dict.fromkeys(entry.case.note for entry in entries if entry.case.note)
    caption = "; ".join(filter(None, [", ".join(constant), *notes]))
    return Table(
        title,
        caption,
        [KEY_COLUMNS.get(key, key) for key in keys],
        impls,
        first.case.baseline,
        lines,
    )


def tables_of(analysis: Analysis) -> list[Table]:
    shown = [
        entry
        for entry in analysis.entries
        if any(row.impl.status != "skipped" for row in entry.rows)
    ]
    return [
        _table(group)
        for group in grouped(shown, lambda e: (e.case.benchmark, e.case.baseline, e.field)).values()
    ]


class Fault(NamedTuple):
    label: str
    status: str
    reason: str
    detail: str
    entries: list[Entry]


def faults_of(analysis: Analysis) -> list[Fault]:
    failed = [
        (entry, row.impl)
        for entry in analysis.entries
        for row in entry.rows
        if row.impl.status in FAILED
    ]
    groups = grouped(failed, lambda pair: (pair[1].label, pair[1].status, pair[1].reason))
    return [
        Fault(*key, group[0][1].detail, [entry for entry, _ in group])
        for key, group in groups.items()
    ]


def skips_of(analysis: Analysis) -> list[tuple[str, str, str]]:
    """The reason, the implementations and the cases."""
    skipped = [
        (entry, row.impl)
        for entry in analysis.entries
        for row in entry.rows
        if row.impl.status == "skipped"
    ]
    return [
        (
            reason,
            ", ".join(dict.fromkeys(impl.label for _, impl in group)),
            scope([e for e, _ in group], analysis),
        )
        for reason, group in grouped(skipped, lambda pair: pair[1].reason).items()
    ]


def rerun_command(analysis: Analysis, entry: Entry) -> str:
    return shlex.join(["qrun", *analysis.results.command, "-k", entry.case.id])

"""Cases as tables: implementations side by side, and what does not vary lifted into the caption."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from qrun.runner.analyse.advice.phrases import labelled, listing, scope
from qrun.runner.analyse.analysis import Analysis, Entry, grouped, varying_keys
from qrun.runner.analyse.caveats import caveats_of, error_text
from qrun.runner.analyse.rows import Row
from qrun.runner.core.records import FAILED
from qrun.runner.core.units import (
    counted,
    digits_for,
    format_bits,
    format_bytes,
    format_decibels,
    format_duration,
    format_rate,
    format_ratio,
    format_time,
    plus_minus,
    significant,
)
from qrun.runner.report.columns import COLUMNS, KEY_COLUMNS
from qrun.runner.suite.sweep_keys import DEFAULT_VALUES

UNREMARKABLE = {key: value for key, value in DEFAULT_VALUES.items() if key != "dtypes"}


class Grid(NamedTuple):
    """A plain table. A row's kind, if it has one, is its class in the HTML."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    kinds: Sequence[str] = ()

    def without_empty_columns(self) -> Grid:
        kept = [i for i in range(len(self.headings)) if any(row[i] for row in self.rows)]
        return Grid(
            [self.headings[i] for i in kept],
            [[row[i] for i in kept] for row in self.rows],
            self.kinds,
        )


def shown_value(key: str, value: str) -> str:
    """Without the file that holds a function or a tensor."""
    return (
        labelled(key, value)
        if key == "ops"
        else value.partition("#")[2] or value
        if key == "data"
        else value
    )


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
    rate = row.bytes_per_s
    cell = Cell(
        row.verdict or "",
        format_time(row.time.value, digits),
        plus_minus(row.time.spread),
        format_rate(rate, "B", digits) if rate else "",
    )
    if row.speedup is None or row.verdict == "baseline":
        return cell
    digits = 3 if 0.8 < row.speedup.value < 1.25 else min(3, digits_for(row.speedup.spread))
    ratio = 1 / row.speedup.value if row.verdict == "slower" else row.speedup.value
    return cell._replace(
        speedup=format_ratio(ratio, digits), speedup_spread=plus_minus(row.speedup.spread)
    )


def _memory(row: Row) -> str:
    peak = row.impl.peak_memory_bytes
    if peak is None or not row.allocates:
        return "" if peak is None else format_bytes(peak)
    each = significant(peak / max(row.elements, 1), 2)
    return f"{format_bytes(peak)}: allocates {each} B per element"


def _note(row: Row) -> str:
    overwrites = ["overwrites its input, which is restored"] * row.impl.overwrites_input
    return "; ".join([*caveats_of(row), *overwrites])


def _figure(column: str, spell: Callable[[Any], str]) -> Callable[[Row], str]:
    return lambda row: "" if (value := COLUMNS[column](row)) is None else spell(value)


DETAILS: dict[str, Callable[[Row], str]] = {
    "bound by": _figure("bound", str),
    "share of limit": _figure("share_of_limit", "{:.0%}".format),
    "least cycles/32": _figure("min_cycles_per_32", significant),
    "mean cycles/32": _figure("mean_cycles_per_32", significant),
    "as float32": _figure("float32_bytes_per_s", lambda rate: format_rate(rate, "B")),
    "packed": _figure("packed_bytes_per_s", lambda rate: format_rate(rate, "B")),
    "bits per value": _figure("bits_per_value", format_bits),
    "MSE": _figure("mse", "{:.3g}".format),
    "PSNR": _figure("psnr_db", format_decibels),
    "SNR": _figure("snr_db", format_decibels),
    "cosine": _figure("cosine", "{:.6f}".format),
    "reference's bytes": _figure("same_bytes", lambda same: "yes" if same else "no"),
    "extra memory": _memory,
    "max error": lambda row: "overflows" if row.overflow else error_text([row]),
    "compile time": lambda row: format_duration(row.impl.compile_s) if row.impl.compile_s else "",
    "pays back after": lambda row: counted(row.payback_calls, "call") if row.payback_calls else "",
    "vectorized": lambda row: {True: "yes", False: "no", None: ""}[row.impl.vectorized],
    "note": _note,
}


class Line(NamedTuple):
    entry: Entry
    keys: list[str]
    cells: list[Cell]
    caveats: list[list[str]]  # for each cell


@dataclass
class Table:
    title: str
    caption: str
    headings: list[str]
    impls: list[str]
    baseline: str
    lines: list[Line]

    @property
    def description(self) -> str:
        return ": ".join(filter(None, [self.title, self.caption]))

    @property
    def is_timed(self) -> bool:
        return any(cell.time for line in self.lines for cell in line.cells)

    @cached_property
    def details(self) -> Grid:
        """The figures other than time, with each row's case number for its kind."""
        found = [
            (line, row) for line in self.lines for row in line.entry.rows if row.impl.status == "ok"
        ]
        rows = [
            [*line.keys, row.impl.label, *(figure(row) for figure in DETAILS.values())]
            for line, row in found
        ]
        numbers = [str(line.entry.number) for line, _ in found]
        return Grid(
            [*self.headings, "implementation", *DETAILS], rows, numbers
        ).without_empty_columns()


def _key_cell(entry: Entry, key: str, is_ambiguous: bool) -> str:
    value = entry.values.get(key, "")
    return value if is_ambiguous else shown_value(key, value)


def _table(entries: Sequence[Entry]) -> Table:
    first = entries[0]
    keys = varying_keys(entries) or ["shapes"]
    values = {key: value for entry in entries for key, value in entry.values.items()}
    constant = [
        labelled(key, value)
        for key, value in values.items()
        if key not in keys and value not in (UNREMARKABLE.get(key), "null")
    ]
    constant += [first.case.tensor_file] * ("data" in keys and bool(first.case.tensor_file))
    listed = [row.impl for entry in entries for row in entry.rows]
    ran = [impl for impl in listed if impl.status != "skipped"]
    impls = list(dict.fromkeys(impl.label for impl in ran or listed))
    is_ambiguous = len({entry.case.tensor_file for entry in entries}) > 1
    lines = []
    for entry in entries:
        rows = {row.impl.label: row for row in entry.rows}
        lines.append(
            Line(
                entry,
                [_key_cell(entry, key, is_ambiguous) for key in keys],
                [cell_of(rows.get(label)) for label in impls],
                [caveats_of(rows[label]) if label in rows else [] for label in impls],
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
    groups = grouped(analysis.entries, lambda e: (e.case.benchmark, e.case.baseline, e.field))
    return list(map(_table, groups.values()))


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


def skips_of(analysis: Analysis) -> Grid:
    skipped = [
        (entry, row.impl)
        for entry in analysis.entries
        for row in entry.rows
        if row.impl.status == "skipped"
    ]
    rows = [
        (
            reason,
            ", ".join(dict.fromkeys(impl.label for _, impl in group)),
            scope([e for e, _ in group], analysis),
        )
        for reason, group in grouped(skipped, lambda pair: pair[1].reason).items()
    ]
    return Grid(["reason", "implementations", "cases"], rows)


def rerun_command(analysis: Analysis, entry: Entry) -> str:
    results = analysis.results
    against = [f"--against={results.against}"] * bool(results.against)
    return shlex.join(["qrun", *results.command, *against, "-k", entry.case.id])

"""Cases as tables: implementations side by side, and what does not vary lifted into the caption."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, grouped, varying_keys
from qrun.runner.analyse.keys import short_value
from qrun.runner.analyse.rows import Row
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
from qrun.runner.report.caveats import caveats_of, error_text
from qrun.runner.report.columns import COLUMNS, KEY_COLUMNS
from qrun.runner.report.phrases import joined, key_value, listing
from qrun.runner.report.scope import scope
from qrun.runner.suite.sweep_keys import DEFAULT_VALUES

# A caption leaves these values out.
UNREMARKABLE = {key: value for key, value in DEFAULT_VALUES.items() if key != "dtypes"}


class TextTable(NamedTuple):
    """A table whose cells are plain text."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    kinds: Sequence[str] = ()  # for each row, its class in the HTML or the number of its case
    keys: int = 1  # how many of the first columns name a row, and so stay in view
    cases: Sequence[int] = ()  # for each row, the number of its case, if `kinds` are classes

    def without_empty_columns(self) -> TextTable:
        kept = [i for i in range(len(self.headings)) if any(row[i] for row in self.rows)]
        return self._replace(
            headings=[self.headings[i] for i in kept],
            rows=[[row[i] for i in kept] for row in self.rows],
            keys=sum(i < self.keys for i in kept),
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
    if row is None:
        return Cell("")
    if row.time is None:
        return Cell("checked" if row.impl.status == "ok" else row.impl.status)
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
    notes = caveats_of(row)
    if row.impl.overwrites_input:
        notes.append("overwrites its input, which is restored")
    return "; ".join(notes)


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


class CaseLine(NamedTuple):
    """One case's line in a table of timings."""

    case: MeasuredCase
    keys: list[str]  # its values of the keys that vary in the table
    cells: list[Cell]
    caveats: list[list[str]]  # for each cell


@dataclass
class TimingTable:
    title: str
    caption: str
    headings: list[str]
    impls: list[str]
    baseline: str
    lines: list[CaseLine]

    @property
    def description(self) -> str:
        return joined(": ", self.title, self.caption)

    @property
    def is_timed(self) -> bool:
        return any(cell.time for line in self.lines for cell in line.cells)

    @cached_property
    def details(self) -> TextTable:
        """The figures other than time, with a line for each row that passed."""
        found = [
            (line, row) for line in self.lines for row in line.case.rows if row.impl.status == "ok"
        ]
        rows = [
            [*line.keys, row.label, *(figure(row) for figure in DETAILS.values())]
            for line, row in found
        ]
        numbers = [str(line.case.number) for line, _ in found]
        return TextTable(
            [*self.headings, "implementation", *DETAILS], rows, numbers, len(self.headings) + 1
        ).without_empty_columns()


def _key_cell(case: MeasuredCase, key: str, is_ambiguous: bool) -> str:
    value = case.values.get(key, "")
    return value if is_ambiguous else short_value(key, value)


def _table(cases: Sequence[MeasuredCase]) -> TimingTable:
    first = cases[0]
    keys = varying_keys(cases) or ["shapes"]
    values = {key: value for case in cases for key, value in case.values.items()}
    constant = [
        key_value(key, value)
        for key, value in values.items()
        if key not in keys and value not in (UNREMARKABLE.get(key), "none")
    ]
    if "data" in keys and first.record.tensor_file:
        constant.append(first.record.tensor_file)
    listed = [row.impl for case in cases for row in case.rows]
    ran = [impl for impl in listed if impl.status != "skipped"]
    impls = list(dict.fromkeys(impl.label for impl in ran or listed))
    is_ambiguous = len({case.record.tensor_file for case in cases}) > 1
    lines = []
    for case in cases:
        rows = {row.label: row for row in case.rows}
        lines.append(
            CaseLine(
                case,
                [_key_cell(case, key, is_ambiguous) for key in keys],
                [cell_of(rows.get(label)) for label in impls],
                [caveats_of(rows[label]) if label in rows else [] for label in impls],
            )
        )
    title = first.record.benchmark or listing(case.keys.op_name for case in cases)
    notes = dict.fromkeys(case.record.note for case in cases if case.record.note)
    caption = joined("; ", ", ".join(constant), *notes)
    return TimingTable(
        title,
        caption,
        [KEY_COLUMNS.get(key, key) for key in keys],
        impls,
        first.record.baseline,
        lines,
    )


def tables_of(analysis: Analysis) -> list[TimingTable]:
    groups = grouped(
        analysis.cases, lambda case: (case.record.benchmark, case.record.baseline, case.competitors)
    )
    return list(map(_table, groups.values()))


class Fault(NamedTuple):
    label: str
    status: str
    reason: str
    detail: str
    cases: list[MeasuredCase]


def faults_of(analysis: Analysis) -> list[Fault]:
    groups = grouped(
        analysis.failed_rows, lambda row: (row.label, row.impl.status, row.impl.reason)
    )
    return [
        Fault(label, status, reason, rows[0].impl.detail, analysis.cases_of(rows))
        for (label, status, reason), rows in groups.items()
    ]


def skips_of(analysis: Analysis) -> TextTable:
    lines = []
    for reason, rows in grouped(analysis.skipped_rows, lambda row: row.impl.reason).items():
        labels = ", ".join(dict.fromkeys(row.label for row in rows))
        lines.append([reason, labels, scope(analysis.cases_of(rows), analysis)])
    return TextTable(["reason", "implementations", "cases"], lines)


def rerun_command(analysis: Analysis, case: MeasuredCase) -> str:
    results = analysis.results
    against = [f"--against={results.against}"] if results.against else []
    return shlex.join(["qrun", *results.command, *against, "-k", case.record.id])

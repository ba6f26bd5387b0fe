"""What a run prints. The user's text is never read as markup or as terminal codes."""

import os
import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from qrun.runner.analyse.findings.faults import UnmetExpectations
from qrun.runner.core.errors import without_controls
from qrun.runner.core.units import counted
from qrun.runner.report.changes import Changes, regression_text
from qrun.runner.report.phrases import joined
from qrun.runner.report.prose import as_text
from qrun.runner.report.render import Report
from qrun.runner.report.tables import Cell, TextTable

MOST_LINES, MOST_FAULTS = 40, 5
STYLES = {
    "faster": "green",
    "slower": "red",
    "wrong": "bold red",
    "error": "bold red",
    "timeout": "bold red",
}
PIPED_WIDTH, WIDEST_TEXT = 200, 110


def plain(text: str, style: str = "") -> Text:
    return Text(without_controls(text), style)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit, but a reader that has left, as `head` does, must not cost the run."""
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), self.file.fileno())


def make_console(stderr: bool = False, quiet: bool = False) -> Console:
    width = None if Console(stderr=stderr).is_terminal else PIPED_WIDTH
    return _Console(stderr=stderr, highlight=False, width=width, quiet=quiet)


def say(console: Console, text: str, style: str = "") -> None:
    console.print(plain(text, style), soft_wrap=True)


def print_table(
    console: Console, headings: Sequence[str], rows: Iterable[Sequence[str | Text]]
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_header=any(headings), show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(plain(heading), overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    for line in console.render_lines(table, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        console.print(text, soft_wrap=True)
    console.print()


def _cell(cell: Cell, caveats: Sequence[str]) -> Text:
    is_time_alone = cell.time and not cell.speedup
    verdict = "" if is_time_alone else joined(" ", cell.speedup, cell.kind)
    parts = Text(cell.time), Text(cell.spread, "dim"), Text(verdict, STYLES.get(cell.kind, ""))
    figures = Text(" ").join(filter(None, parts))
    return Text("\n").join([figures, *(plain(caveat, "yellow") for caveat in caveats)])


def _print_text_table(console: Console, title: str, table: TextTable) -> None:
    if table.rows:
        say(console, title, "bold")
        print_table(console, table.headings, table.rows[:MOST_LINES])
    if table.rows[MOST_LINES:]:
        say(console, f"and {len(table.rows) - MOST_LINES:,} more, which the report lists", "dim")


def print_changes(console: Console, changes: Changes) -> None:
    _print_text_table(console, "Changes", changes.notable)
    if not changes.regressions.rows and len(changes.rest.rows) <= MOST_LINES:
        _print_text_table(console, "No clear change", changes.rest)
    for notice in changes.notices:
        say(console, notice, "yellow")
    for change in changes.comparison.regressions[:MOST_LINES]:
        say(console, f"Regression in {regression_text(change)}", "red")
    say(console, f"{changes.title}. {changes.headline}", "bold")


def _print_results(console: Console, report: Report) -> None:
    if sum(len(table.lines) for table in report.tables) > MOST_LINES:
        _print_text_table(console, "Overview", report.overview)
    else:
        for table in report.tables:
            say(console, table.description, "bold")
            rows = (
                [*map(plain, line.keys), *map(_cell, line.cells, line.caveats, strict=True)]
                for line in table.lines
            )
            print_table(console, [*table.headings, *table.impls], rows)
    if sum(len(formats.table.rows) for formats in report.formats) <= MOST_LINES:
        for formats in report.formats:
            _print_text_table(console, formats.title, formats.table)
    for failure in report.failures:
        if not isinstance(failure.facts, UnmetExpectations):  # `print_summary` lists each miss
            say(console, f"- {failure.text}", "red")


def _print_item(console: Console, marker: str, text: str) -> None:
    """In a terminal, its further lines are indented. In a pipe, it stays on one line."""
    text = without_controls(text)
    lines = textwrap.wrap(text, min(console.width, WIDEST_TEXT) - 4) if console.is_terminal else []
    say(console, f"{marker} " + f"\n{' ' * len(marker)} ".join(lines or [text]))


def _print_advice(console: Console, report: Report) -> None:
    if report.advice:
        say(console, "\nWorth fixing", "bold")
    for number, advice in enumerate(report.advice, 1):
        _print_item(console, f"{number}.", advice.text)
    decisions = report.decisions
    say(console, "\nDecisions", "bold")
    for text in decisions.legend:
        say(console, as_text(text), "dim")
    for line in decisions.lines:
        _print_item(console, "-", line.text)
    if decisions.table:
        console.print()
        rows = ([as_text(cell, quote="") for cell in row.cells] for row in decisions.table)
        print_table(console, decisions.headings, rows)


def print_summary(console: Console, report: Report, remarks: Iterable[str] = ()) -> None:
    """It ends with what the run was for: its decisions, or under --against its changes."""
    for omission in report.omissions:
        say(console, omission, "yellow")
    if not report.changes:
        _print_results(console, report)
    for fault in report.faults[:MOST_FAULTS]:
        say(
            console,
            f"{fault.label}, {fault.status} in {fault.cases[0].record.id}: {fault.reason}",
            "red",
        )
        if fault.detail:
            say(console, fault.detail)
    for miss in report.misses[:MOST_LINES]:
        say(console, miss.text, "red")
    if report.misses[MOST_LINES:]:
        say(
            console,
            f"and {len(report.misses) - MOST_LINES:,} more misses, which the report lists",
            "red",
        )
    for notice in report.notices:
        say(console, notice, "yellow")
    statuses = [row.impl.status for row in report.analysis.rows]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    cases = counted(len(report.results.cases), "case")
    say(console, f"{report.results.name}: {joined('; ', cases, counts)}", "bold")
    for remark in remarks:
        say(console, remark)
    if report.changes:
        print_changes(console, report.changes)
    else:
        _print_advice(console, report)

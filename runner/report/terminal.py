"""What a run prints. The user's text is never read as markup or as terminal codes."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from qrun.runner.report.render import Report
from qrun.runner.report.tables import Cell
from qrun.runner.units import counted

MOST_LINES, MOST_FAULTS = 40, 5
STYLES = {
    "faster": "green",
    "slower": "red",
    "wrong": "bold red",
    "error": "bold red",
    "timeout": "bold red",
}
PIPED_WIDTH = 200


def plain(text: str, style: str = "") -> Text:
    return Text("".join(c if c.isprintable() or c == "\n" else " " for c in text), style)


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False)
    return (
        console
        if console.is_terminal
        else Console(stderr=stderr, highlight=False, width=PIPED_WIDTH)
    )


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


def _cell(cell: Cell) -> Text:
    verdict = f"{cell.speedup} {cell.kind}" if cell.speedup else "" if cell.time else cell.kind
    return Text(" ").join(
        filter(
            None,
            [Text(cell.time), Text(cell.spread, "dim"), Text(verdict, STYLES.get(cell.kind, ""))],
        )
    )


def print_summary(console: Console, report: Report) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(plain(text, style), soft_wrap=True)

    if sum(len(table.lines) for table in report.tables) <= MOST_LINES:
        for table in report.tables:
            say(": ".join(filter(None, [table.title, table.caption])), "bold")
            rows = ([*map(plain, line.keys), *map(_cell, line.cells)] for line in table.lines)
            print_table(console, [*table.headings, *table.impls], rows)
    for fault in report.faults[:MOST_FAULTS]:
        say(f"{fault.label}, {fault.status} in {fault.entries[0].case.id}: {fault.reason}", "red")
        say(fault.detail)
    for advice in report.advice:
        say(f"- {advice.text}", "red" if advice.is_fault else "")
    for reason, impls, cases in report.skips[:MOST_FAULTS]:
        say(f"Skipped {impls} for {cases}: {reason}.", "dim")
    for trouble in report.results.conditions.troubles():
        say(f"The machine was {trouble}.", "yellow")
    statuses = [row.impl.status for row in report.analysis.rows]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    say(
        f"{report.results.name}: {counted(len(report.results.cases), 'case')}"
        + f"; {counts}" * bool(counts),
        "bold",
    )

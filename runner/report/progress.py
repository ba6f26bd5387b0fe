"""A bar with an estimate on a terminal, and a line now and then elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from qrun.runner.core.units import counted, format_duration
from qrun.runner.report.terminal import plain

LINE_EVERY_S = 10
TRUST_AFTER_CASES = 8  # until then, the plan's estimate outweighs the pace so far


@contextmanager
def progress(
    console: Console, name: str, total: int, estimate_s: float
) -> Iterator[Callable[[], None]]:
    """Gives the function to call when a case is done. Nothing redraws while a worker is timing."""
    if total:
        size = f"{counted(total, 'case')}, about {format_duration(estimate_s)}"
        console.print(plain(f"{name}: {size} plus compiling"))
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
    bar = Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("starting", total=total)
    start = shown = monotonic()
    done = 0

    def advance() -> None:
        nonlocal done, shown
        done, now = done + 1, monotonic()
        if now - shown > (0.2 if console.is_terminal else LINE_EVERY_S):
            each = (now - start + TRUST_AFTER_CASES * estimate_s / total) / (
                done + TRUST_AFTER_CASES
            )
            left, shown = f"about {format_duration(max(each * (total - done), 1))} left", now
            bar.update(task, completed=done, description=left, refresh=True)
            if not console.is_terminal:
                console.print(f"{done}/{total} cases, {left}")

    with bar if console.is_terminal else nullcontext():
        yield advance

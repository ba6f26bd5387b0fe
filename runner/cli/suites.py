"""The commands that start from a suite."""

import shlex
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from qrun.runner.cli.options import FOLDER, destination_of, planning_options, report_options
from qrun.runner.cli.status import exit_status
from qrun.runner.core.errors import QrunError, without_controls
lazy from qrun.runner.api.running import run_suites
lazy from qrun.runner.core.kernels import write_together
lazy from qrun.runner.core.units import counted, format_bytes, format_duration
lazy from qrun.runner.execute.planning import Options, Plan, make_plans
lazy from qrun.runner.plan.capacity import beyond_this_machine
lazy from qrun.runner.plan.estimate import estimate
lazy from qrun.runner.report.notices import skip_lines
lazy from qrun.runner.suite.load import BUNDLED


@click.command()
@planning_options
@report_options
@click.option(
    "--resume", is_flag=True, help="Measure only what is missing from the last run, or has changed."
)
@click.option(
    "--against", metavar="REV", help="Time your functions beside themselves at a git revision."
)
@click.option(
    "--cluster", metavar="ADDRESS", help="Run on the Dask cluster whose scheduler this is."
)
def run(
    suites: tuple[str, ...],
    out: Path,
    templates: Path | None,
    readme: Path | None,
    resume: bool,
    cluster: str | None,
    **options: Any,
) -> None:
    """Run suites and write their reports (the default command).

    A SUITE is a path or a bundled name. A run with -k, --tag, --set or --quick, or one that is
    interrupted, writes NAME.partial.* and leaves the whole run's reports alone.
    """
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    destination, chosen = destination_of(out, templates, readme), Options(**options)
    destination.stem_for = chosen.stem_for
    sys.exit(exit_status(run_suites(suites, destination, chosen, resume, cluster)))


@click.command()
@planning_options
def plan(suites: tuple[str, ...], **options: Any) -> None:
    """Check suites and list their case ids, and why any rows will be skipped."""
    with ExitStack() as resources:
        plans = make_plans(suites, Options(**options), resources)
    broken = [
        f"{f.location}: {facts.failure}\n{facts.detail}"
        for p in plans
        for f, facts in p.context.functions.items()
        if facts.failure
    ]
    if broken:
        raise QrunError("\n".join(broken))
    for planned in plans:
        click.echo("\n".join(case.id for case in planned.cases))
        click.echo(without_controls(_summary(planned)), err=True)


def _summary(planned: Plan) -> str:
    fitting, skipped = [], []
    for case in planned.cases:
        reason = case.skip or beyond_this_machine(case, planned.context.cpus)
        if not reason:
            fitting.append(case)
        skipped += [(impl.label, reason or impl.skip) for impl in case.impls if reason or impl.skip]
    rows, (seconds, memory) = sum(len(case.runnable()) for case in fitting), estimate(fitting)
    totals = (
        f"{planned.suite.name}: {counted(len(planned.cases), 'case')}, "
        f"{counted(rows, 'row')} to measure, {len(skipped):,} skipped; "
        f"about {format_duration(seconds)} plus compiling, "
        f"and {format_bytes(memory)} for the largest case"
    )
    return "\n".join([*skip_lines(skipped), totals])


@click.command()
@click.argument("folder", type=FOLDER, default=".")
def init(folder: Path) -> None:
    """Write a starter suite and kernel file."""
    files = {
        folder / name: (BUNDLED / "examples" / name).read_bytes()
        for name in ("starter.yaml", "my_kernels.py")
    }
    if taken := [str(path) for path in files if path.exists()]:
        raise QrunError(f"nothing was written, because this would replace {' and '.join(taken)}")
    write_together(files)
    suite, kernels = files
    click.echo(f"Wrote {suite} and {kernels}. Next: qrun {shlex.quote(str(suite))}")

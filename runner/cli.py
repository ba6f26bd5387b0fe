"""The `qrun` command. Each subcommand imports what it needs, so that help is instant."""

import json
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from qrun.runner.errors import QrunError

FAILED, BAD_CALL, INTERRUPTED = 1, 2, 130


class Commands(click.Group):
    """`run` is the default command."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        is_own = not args or args[0] in (*self.commands, "-h", "--help", "--version")
        return super().parse_args(context, args if is_own else ["run", *args])

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:
            click.echo("Interrupted. To go on, repeat the command with --resume.", err=True)
            context.exit(INTERRUPTED)
        except BrokenPipeError:
            raise
        except (QrunError, OSError) as error:
            click.echo(
                "".join(c if c.isprintable() or c == "\n" else " " for c in str(error)), err=True
            )
            context.exit(BAD_CALL)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    subcommand_metavar="SUITE... | COMMAND [ARGS]...",
)
@click.version_option(package_name="qrun-bench")
def main() -> None:
    """Benchmark array kernels from a YAML suite.

    \b
    qrun elemwise      runs a bundled suite
    qrun init          writes a suite and a kernel file to start from
    qrun my.yaml       runs yours; `qrun run --help` lists the options

    Exit status: 130 interrupted; 2 a bad suite or call; 1 a kernel or one of your functions was
    wrong, crashed or timed out; otherwise 0.
    """
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]


def planning_options(command: Callable[..., None]) -> Callable[..., None]:
    decorators = [
        click.argument("suites", metavar="SUITE...", nargs=-1, required=True),
        click.option(
            "-k",
            "select",
            metavar="TEXT",
            multiple=True,
            help="The case with this id, or else those whose id contains it.",
        ),
        click.option(
            "--tag", "tags", metavar="TAG", multiple=True, help="The cases with this tag."
        ),
        click.option(
            "--set",
            "overrides",
            metavar="KEY=VALUE",
            multiple=True,
            help="Replace a key or setting everywhere: dtypes=[f16,f32], dims.M=64, time=1s.",
        ),
        click.option("--quick", is_flag=True, help="A rough run, with a tenth of the usual time."),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="reports",
    show_default=True,
    help="The folder for the reports.",
)


@main.command()
@planning_options
@out_option
@click.option(
    "--resume", is_flag=True, help="Measure only what is missing from the last run, or has changed."
)
def run(suites: tuple[str, ...], out: Path, resume: bool, **options: Any) -> None:
    """Run suites and write their reports (the default command).

    A SUITE is a path or a bundled name. A run with -k, --tag, --set or --quick, or one that is
    interrupted, writes NAME.partial.* and leaves the whole run's reports alone.
    """
    from qrun.runner.planning import Options
    from qrun.runner.results.records import NOT_IMPORTABLE
    from qrun.runner.running import run_suites

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    runs = run_suites(suites, out, Options(**options), resume)
    failures = [impl for results in runs for _, impl in results.failures() if impl.ours]
    if failures:
        sys.exit(
            BAD_CALL if any(impl.reason.startswith(NOT_IMPORTABLE) for impl in failures) else FAILED
        )


@main.command()
@planning_options
def plan(suites: tuple[str, ...], **options: Any) -> None:
    """Check suites and list their case ids."""
    from qrun.runner.plan.estimate import estimate
    from qrun.runner.planning import Options, make_plans
    from qrun.runner.units import counted, format_bytes, format_duration

    with ExitStack() as resources:
        plans = make_plans(suites, Options(**options), resources)
    broken = [
        f"{f.mark}: {facts.failure}\n{facts.detail}"
        for p in plans
        for f, facts in p.world.functions.items()
        if facts.failure
    ]
    if broken:
        raise QrunError("\n".join(broken))
    for planned in plans:
        cases = planned.cases
        click.echo("\n".join(case.id for case in cases))
        rows, (seconds, memory) = sum(len(case.runnable()) for case in cases), estimate(cases)
        skipped = sum(len(case.impls) for case in cases) - rows
        click.echo(
            f"{planned.suite.name}: {counted(len(cases), 'case')}, "
            f"{counted(rows, 'row')} to measure, {skipped:,} skipped; "
            f"about {format_duration(seconds)} plus compiling, "
            f"and {format_bytes(memory)} for the largest case",
            err=True,
        )


@main.command()
@click.argument("results", type=click.Path(path_type=Path))
@out_option
def report(results: Path, out: Path) -> None:
    """Render a result file again, without measuring."""
    from qrun.kernels.files import write_together
    from qrun.runner.report.render import Report
    from qrun.runner.results.store import load

    files = Report(load(results)).files(out)
    write_together(files)
    click.echo("\n".join(f"Wrote {path}" for path in files))


@main.command()
def ops() -> None:
    """List the built-in ops."""
    from qrun.runner.report.catalogue import HEADINGS, catalogue
    from qrun.runner.report.terminal import make_console, print_table

    print_table(make_console(), HEADINGS, catalogue())


@main.command()
@click.option("--refresh", is_flag=True, help="Measure the limits again.")
def machine(refresh: bool) -> None:
    """Describe this machine and its measured limits."""
    from qrun.runner.machine.facts import versions
    from qrun.runner.measure.process import Workers
    from qrun.runner.report import machine_facts
    from qrun.runner.report.terminal import make_console, print_table
    from qrun.runner.running import this_machine

    with Workers(Path.cwd()) as workers:
        found = this_machine(workers, make_console(stderr=True), refresh)
    print_table(make_console(), ["", ""], machine_facts.describe(found, versions()).items())
    print_table(make_console(), *machine_facts.bandwidth_table(found))


@main.command()
def schema() -> None:
    """Print the JSON Schema of suites, for editors."""
    from qrun.runner.suite.model import Suite

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | Suite.model_json_schema(), indent=2))


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def init(folder: Path) -> None:
    """Write a starter suite and kernel file."""
    import shlex

    from qrun.kernels.files import write_together
    from qrun.runner.suite.load import BUNDLED

    files = {
        folder / name: (BUNDLED / "examples" / name).read_bytes()
        for name in ("starter.yaml", "my_kernels.py")
    }
    if taken := [str(path) for path in files if path.exists()]:
        raise QrunError(f"nothing was written, because this would replace {' and '.join(taken)}")
    write_together(files)
    suite, kernels = files
    click.echo(f"Wrote {suite} and {kernels}. Next: qrun {shlex.quote(str(suite))}")


@main.command("quantize-perf")
@click.option(
    "--size",
    "sizes",
    type=click.IntRange(1),
    multiple=True,
    help="Values in a row; 4096 by default.",
)
@click.option("-3", "levels", flag_value=3, type=int, help="Sizes for L1, L2 and L3.")
@click.option("-4", "levels", flag_value=4, type=int, help="Sizes for L1, L2, L3 and memory.")
@click.option(
    "--op",
    "ops",
    multiple=True,
    help="quantize_row_q_reference, quantize_row_q, dequantize_row_q, quantize_row_q_dot "
    "or vec_dot_q.",
)
@click.option("--type", "types", multiple=True, help="A format, such as q4_0.")
@click.option("--alignment-offset", "offset", type=click.IntRange(0, 64), default=0)
@click.option(
    "-i", "--iterations", type=click.IntRange(1), help="Timed calls; adaptive by default."
)
def quantize_perf(sizes: tuple[int, ...], levels: int | None, **options: Any) -> None:
    """Time the block formats, with the flags of ggml's test-quantize-perf."""
    from qrun.runner.quantize_perf import SIZES, lines, measure

    results = measure([*sizes, *SIZES[: levels or 0]] or SIZES[:1], **options)
    click.echo("\n".join(lines(results)))
    sys.exit(FAILED if any(impl.ours for _, impl in results.failures()) else 0)

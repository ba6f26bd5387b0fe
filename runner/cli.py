"""The `qrun` command. Each subcommand imports what it needs, so that help is instant."""

import gc
import json
import re
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qrun.runner.errors import QrunError

if TYPE_CHECKING:
    from qrun.runner.publishing import Destination
    from qrun.runner.report.render import Report

FAILED, BAD_CALL, REGRESSED, INTERRUPTED = 1, 2, 3, 130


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
    wrong, crashed or timed out; 3 a regression or an unmet expectation; otherwise 0.
    """
    gc.set_threshold(200_000)  # plans and results are many small objects, with few cycles
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def _read_shard(
    context: click.Context, option: click.Option, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    parts = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter(f"expected I/N with I from 1 to N, such as 2/4, not {text!r}")
    return int(parts[1]), int(parts[2])


planning_options = _together(
    click.argument("suites", metavar="SUITE...", nargs=-1, required=True),
    click.option(
        "-k",
        "select",
        metavar="TEXT",
        multiple=True,
        help="The case with this id, or else those whose id contains it.",
    ),
    click.option("--tag", "tags", metavar="TAG", multiple=True, help="The cases with this tag."),
    click.option(
        "--set",
        "overrides",
        metavar="KEY=VALUE",
        multiple=True,
        help="Replace a key or setting everywhere: dtypes=[f16,f32], dims.M=64, time=1s.",
    ),
    click.option("--quick", is_flag=True, help="A rough run, with a tenth of the usual time."),
    click.option(
        "--shard", metavar="I/N", callback=_read_shard, help="The Ith of N even parts, from 1."
    ),
)
FOLDER, FILE = click.Path(file_okay=False, path_type=Path), click.Path(path_type=Path)
page_options = _together(
    click.option(
        "--out",
        type=FOLDER,
        default="reports",
        show_default=True,
        help="The folder for the reports.",
    ),
    click.option("--templates", type=FOLDER, help="A folder of templates that override qrun's."),
)
report_options = _together(
    page_options,
    click.option(
        "--readme",
        type=FILE,
        help="Keep a summary between <!-- qrun: NAME --> and <!-- /qrun --> in this file.",
    ),
)


def _destination(out: Path, templates: Path | None, readme: Path | None = None) -> "Destination":
    from qrun.runner.publishing import Destination
    from qrun.runner.report.templating import Templates

    return Destination(out, Templates(templates), readme)


def _exit_status(reports: Sequence["Report"]) -> int:
    from qrun.runner.results.records import NOT_IMPORTABLE

    failures = [impl for report in reports for _, impl in report.results.failures()]
    # A revision that cannot be imported would otherwise pass unmeasured.
    if any(impl.reason.startswith(NOT_IMPORTABLE) for impl in failures if impl.ours or impl.later):
        return BAD_CALL
    if any(impl.ours for impl in failures):
        return FAILED
    return REGRESSED * any(
        r.misses or (r.changes and r.changes.comparison.regressions) for r in reports
    )


@main.command()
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
    from qrun.runner.planning import Options
    from qrun.runner.running import run_suites

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    destination = _destination(out, templates, readme)
    sys.exit(_exit_status(run_suites(suites, destination, Options(**options), resume, cluster)))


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
@click.argument("files", metavar="RESULTS.json...", type=FILE, nargs=-1, required=True)
@report_options
def report(files: tuple[Path, ...], **where: Any) -> None:
    """Render result files again, without measuring."""
    from qrun.runner.report.render import Report
    from qrun.runner.results.store import load

    destination, reports = _destination(**where), [Report(load(file)) for file in files]
    destination.check(list(dict.fromkeys(own.results.name for own in reports)))
    for own in reports:
        destination.say(destination.write(own, with_results=False))
    destination.write_index(reports)


@main.command()
@click.argument("old", metavar="OLD.json", type=FILE)
@click.argument("new", metavar="NEW.json", type=FILE)
@click.option("--margin", default="5%", show_default=True, help="Smaller changes do not count.")
@page_options
def compare(old: Path, new: Path, margin: str, **where: Any) -> None:
    """Compare two runs; exit with 3 on a regression or a new failure."""
    from qrun.runner.analyse.comparing import compare_runs
    from qrun.runner.errors import Mark
    from qrun.runner.report.changes import Changes
    from qrun.runner.results.store import load
    from qrun.runner.suite.nodes import Text
    from qrun.runner.suite.scalars import read_share

    share, before, after = read_share(Text(margin, Mark("--margin"))), load(old), load(new)
    names = (
        (old.name, new.name)
        if old.name != new.name
        else (f"the old {old.name}", f"the new {new.name}")
    )
    comparison, destination = compare_runs(before, after, names, share), _destination(**where)
    destination.check([])
    destination.publish_changes(after.name, Changes(comparison))
    sys.exit(REGRESSED if comparison.regressions else 0)


@main.command()
@click.argument("files", metavar="SHARD.json...", type=FILE, nargs=-1, required=True)
@report_options
def merge(files: tuple[Path, ...], **where: Any) -> None:
    """Join the result files of a run's shards, and write its reports."""
    from qrun.runner.results import merging, store

    results, missing = merging.merge({str(file): store.load(file) for file in files})
    destination = _destination(**where)
    destination.check([results.name])
    reports = [destination.publish(results)]
    destination.write_index(reports)
    if missing:
        raise QrunError(f"the merged run is partial: {missing}")
    sys.exit(_exit_status(reports))


@main.command()
@click.argument("file", metavar="RESULTS.json", type=FILE)
@click.option("--format", "kind", required=True, help="google-benchmark, junit or nd4j.")
@click.option(
    "--out",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file, in place of stdout.",
)
def export(file: Path, kind: str, out: Path | None) -> None:
    """Print results in another tool's format."""
    from qrun.kernels.files import write_together
    from qrun.runner.errors import unknown
    from qrun.runner.report.exports import EXPORTS
    from qrun.runner.report.render import Report
    from qrun.runner.results.store import load

    if kind.lower() not in EXPORTS:
        raise QrunError(unknown("format", kind, EXPORTS))
    content = EXPORTS[kind.lower()](Report(load(file))).encode()
    if out is None:
        click.echo(content, nl=False)
    elif out.exists() and out.samefile(file):
        raise QrunError(f"nothing was written, because this would replace {file}")
    else:
        write_together({out: content})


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
    from qrun.runner.measure.local import this_machine
    from qrun.runner.measure.process import Workers
    from qrun.runner.report import machine_facts
    from qrun.runner.report.terminal import make_console, print_table

    with Workers(Path.cwd()) as workers:
        found = this_machine(workers, make_console(stderr=True).print, refresh)
    print_table(make_console(), ["", ""], machine_facts.describe(found, versions()).items())
    print_table(make_console(), *machine_facts.bandwidth_table(found)[:2])


@main.command()
def schema() -> None:
    """Print the JSON Schema of suites, for editors."""
    from qrun.runner.suite.model import Suite

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | Suite.model_json_schema(), indent=2))


@main.command()
@click.argument("folder", type=FOLDER, default=".")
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

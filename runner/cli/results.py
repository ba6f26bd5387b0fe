"""The commands that start from result files."""

import gc
import sys
from pathlib import Path
from typing import Any

import click

from qrun.runner.cli.options import FILE, destination_of, page_options, report_options
from qrun.runner.cli.status import REGRESSED, exit_status
from qrun.runner.core.errors import Location, QrunError
from qrun.runner.report.exports import EXPORTS, renderer_of
lazy from qrun.runner.analyse.comparing import compare_runs
lazy from qrun.runner.core.kernels import write_together
lazy from qrun.runner.core.records import Results
lazy from qrun.runner.report.changes import Changes
lazy from qrun.runner.report.render import Report
lazy from qrun.runner.results import merging
lazy from qrun.runner.results.store import load
lazy from qrun.runner.suite.nodes import Text
lazy from qrun.runner.suite.scalars import read_share


def _load(file: Path) -> Results:
    # What these commands build lasts until they end, so looking for garbage in it is wasted time.
    gc.disable()
    for step in (gc.enable, gc.freeze):  # the last is called first
        click.get_current_context().call_on_close(step)
    return load(file)


@click.command("report")
@click.argument("files", metavar="RESULTS.json...", type=FILE, nargs=-1, required=True)
@report_options
def render_again(files: tuple[Path, ...], **where: Any) -> None:
    """Render result files again, without measuring."""
    destination, reports = destination_of(**where), [Report(_load(file)) for file in files]
    destination.check(list(dict.fromkeys(report.results.name for report in reports)))
    with destination.indexing():
        for report in reports:
            destination.say(destination.write(report, with_results=False))


@click.command()
@click.argument("old", metavar="OLD.json", type=FILE)
@click.argument("new", metavar="NEW.json", type=FILE)
@click.option("--margin", default="5%", show_default=True, help="Smaller changes do not count.")
@page_options
def compare(old: Path, new: Path, margin: str, **where: Any) -> None:
    """Compare two runs.

    Exit with 3 on a regression or a new failure, and with 2 if NEW is unfinished or your times
    cannot be compared.
    """
    share, before, after = read_share(Text(margin, Location("--margin"))), _load(old), _load(new)
    names = (
        (old.name, new.name)
        if old.name != new.name
        else (f"the old {old.name}", f"the new {new.name}")
    )
    comparison, destination = compare_runs(before, after, names, share), destination_of(**where)
    changes = Changes(comparison)
    destination.publish_changes(after.name, changes)
    if comparison.missing:
        raise QrunError(
            f"{new} is unfinished ({changes.why_unfinished}), so the cases that it lacks may "
            "have regressed; finish it with --resume, or merge all of its shards"
        )
    if comparison.regressions:
        sys.exit(REGRESSED)
    if changes.doubt:
        raise QrunError(changes.doubt)
    if not comparison.has_times:
        raise QrunError(
            "no time of yours could be compared: neither numba nor any function of yours was "
            "timed in both runs, in the same case and under the same label"
        )


@click.command()
@click.argument("files", metavar="SHARD.json...", type=FILE, nargs=-1, required=True)
@report_options
def merge(files: tuple[Path, ...], **where: Any) -> None:
    """Join the result files of a run's shards, and write its reports."""
    results, missing = merging.merge({str(file): _load(file) for file in files})
    destination = destination_of(**where)
    destination.check([results.name])
    with destination.indexing():
        reports = [destination.publish(results)]
    if missing:
        raise QrunError(f"the merged run is partial: {missing}")
    sys.exit(exit_status(reports))


@click.command()
@click.argument("file", metavar="RESULTS.json", type=FILE)
@click.option("--format", "kind", required=True, help=f"One of {', '.join(EXPORTS)}.")
@click.option(
    "--out",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file, in place of stdout.",
)
def export(file: Path, kind: str, out: Path | None) -> None:
    """Print results in another tool's format."""
    content = renderer_of(kind)(Report(_load(file))).encode()
    if out is None:
        click.echo(content, nl=False)
    elif out.exists() and out.samefile(file):
        raise QrunError(f"nothing was written, because this would replace {file}")
    else:
        write_together({out: content})

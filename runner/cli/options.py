"""The options that several commands share."""

import re
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

lazy from qrun.runner.api.publishing import Destination
lazy from qrun.runner.report.templating import Templates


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
    click.option("--quick", is_flag=True, help="A rough run: at most 20 ms a row, to within 5%."),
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


def destination_of(out: Path, templates: Path | None, readme: Path | None = None) -> Destination:
    destination = Destination(out, Templates(templates), readme)
    destination.templates.check()
    return destination

"""The `qrun` command. Each subcommand imports what it needs, so that help is instant."""

import gc
import io
import sys
from typing import Any

import click

from qrun.runner.cli.about import machine, ops, schema
from qrun.runner.cli.quantize_perf import quantize_perf
from qrun.runner.cli.results import compare, export, merge, render_again
from qrun.runner.cli.status import BAD_CALL, INTERRUPTED
from qrun.runner.cli.suites import init, plan, run
from qrun.runner.core.errors import QrunError, without_controls


def _message(error: Exception) -> str:
    if not (isinstance(error, OSError) and error.strerror and isinstance(error.filename, str)):
        return str(error)
    return f"{error.filename}: {error.strerror}"


class Commands(click.Group):
    """`run` is the default command."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        is_own = not args or args[0] in (*self.commands, "-h", "--help", "--version")
        return super().parse_args(context, args if is_own else ["run", *args])

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:
            can_resume = context.invoked_subcommand == "run"
            advice = " To go on, repeat the command with --resume." if can_resume else ""
            click.echo(f"Interrupted.{advice}", err=True)
            context.exit(INTERRUPTED)
        except BrokenPipeError:
            raise
        except (QrunError, OSError) as error:
            click.echo(without_controls(_message(error)), err=True)
            context.exit(BAD_CALL)


@click.group(
    cls=Commands,
    commands=[
        run,
        plan,
        init,
        render_again,
        compare,
        merge,
        export,
        ops,
        machine,
        schema,
        quantize_perf,
    ],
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
    if isinstance(sys.stdout, io.TextIOWrapper):  # it is None when closed
        sys.stdout.reconfigure(errors="replace")

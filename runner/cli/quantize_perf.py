"""The flags of ggml's test-quantize-perf."""

import sys
from typing import Any

import click

from qrun.runner.cli.status import FAILED
lazy from qrun.runner.api.quantize_perf import SIZES, lines, measure


@click.command("quantize-perf")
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
    results = measure([*sizes, *SIZES[: levels or 0]] or SIZES[:1], **options)
    click.echo("\n".join(lines(results)))
    sys.exit(FAILED if any(impl.ours for _, impl in results.failures()) else 0)

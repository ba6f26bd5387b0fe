"""The keys under `settings`, `tolerance`, `choose` and `expect`.

To add a setting, add a field to `Settings`. Its parsing, schema and `--set` follow from that field.
Then make the runner act on `case.settings.NAME`, and describe the setting in docs/suites.md.
"""

from dataclasses import dataclass, field
from functools import partial

from qrun.runner.core.errors import Problem
from qrun.runner.suite.nodes import Node, Reader
from qrun.runner.suite.scalars import (
    choice,
    read_boolean,
    read_bytes,
    read_integer,
    read_non_negative,
    read_number,
    read_ratio,
    read_seconds,
    read_share,
)


def setting[Value](default: Value, read: Reader[Value], description: str) -> Value:
    """Declares a key. scalars.py has the usual readers, and editors show the description."""
    return field(default=default, metadata={"read": read, "description": description})


def _read_timeout(node: Node) -> float:
    if not (seconds := read_seconds(node)):
        raise Problem(node.location, "a timeout must be above zero")
    return seconds


_read_count = partial(read_integer, least=0)


@dataclass(frozen=True)
class Settings:
    time: float = setting(
        0.2,
        read_seconds,
        "The most to spend sampling one implementation of one case; 0 only checks",
    )
    precision: float = setting(0.01, read_share, "Stop earlier at this half-width of the interval")
    margin: float = setting(0.02, read_share, "Smaller differences are not called faster or slower")
    warmup: int | None = setting(
        None, _read_count, "A fixed number of untimed calls on each set of buffers"
    )
    iterations: int | None = setting(
        None, partial(read_integer, least=1), "A fixed number of timed calls"
    )
    timeout: float = setting(30.0, _read_timeout, "The limit for one call, compiling aside")
    seed: int = setting(0, _read_count, "The seed of made-up data")
    memory: bool = setting(True, read_boolean, "Whether to measure each call's peak extra memory")
    accuracy: bool = setting(
        True, read_boolean, "Whether to report error figures; results are checked anyway"
    )


@dataclass(frozen=True)
class Tolerance:
    rtol: float | None = setting(
        None, read_non_negative, "The error allowed, relative to the value or its terms"
    )
    atol: float | None = setting(
        None, read_non_negative, "The absolute error allowed on top of that"
    )


@dataclass(frozen=True)
class Choose:
    min_snr_db: float | None = setting(None, read_number, "The least signal-to-noise ratio, in dB")
    max_bits: float | None = setting(
        None, read_non_negative, "The most bits per value, scales included"
    )


@dataclass(frozen=True)
class Expect:
    min_speedup: float | None = setting(None, read_ratio, "The least speedup in each case")
    min_geomean_speedup: float | None = setting(
        None, read_ratio, "The least geometric mean of the benchmark's speedups"
    )
    over: str = setting(
        "baseline",
        choice("yardstick", ["baseline", "peers"]),
        "What speedups are over: the baseline, or the fastest of the peers",
    )
    max_abs_error: float | None = setting(None, read_non_negative, "The most absolute error")
    max_memory: int | None = setting(None, read_bytes, "The most extra memory that a call holds")

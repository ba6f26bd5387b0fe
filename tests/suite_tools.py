"""Writing, planning and running suites in tests."""

import csv
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

from qrun.runner import QrunError, run
from qrun.runner.execute.planning import Options, make_plans

QRUN = [sys.executable, "-m", "qrun.runner"]
BRIEF = "settings: {time: 5ms}\n"


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
    )
    return str(path)


def one(benchmark, top=BRIEF):
    """A suite of one benchmark, given in flow style."""
    return f"{top}benchmarks:\n  - {{{benchmark}}}\n"


def plan(text, **options):
    with ExitStack() as resources:
        return make_plans([write("s.yaml", text)], Options(**options), resources)[0].cases


def ids(text, **options):
    return [case.id for case in plan(text, **options)]


def complaint(text, **options):
    with pytest.raises(QrunError) as caught:
        plan(text, **options)
    return str(caught.value)


def measure(text, **options):
    return run(write("s.yaml", text), out=None, quiet=True, **options)


def by_impl(benchmark, top=BRIEF):
    """The rows of a suite with one case."""
    return {row["impl"]: row for row in measure(one(benchmark, top)).rows()}


def qrun(*arguments, **options):
    return subprocess.run(
        [*QRUN, *arguments], capture_output=True, text=True, timeout=300, **options
    )


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))

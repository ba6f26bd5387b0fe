"""Google Benchmark's JSON, with a replicate for each of its repetitions."""

from collections.abc import Iterator
from statistics import median_low
from typing import Any

from pydantic_core import to_json

from qrun.runner.analyse.analysis import MeasuredCase
from qrun.runner.analyse.rows import Row
from qrun.runner.core.records import Machine
from qrun.runner.report.caveats import caveats_of
from qrun.runner.report.render import Report

ITERATION = {"run_type": "iteration"}
AGGREGATE = {"run_type": "aggregate", "aggregate_name": "median", "aggregate_unit": "time"}


def _context(report: Report, machine: Machine) -> dict[str, Any]:
    caches = [
        {"type": "Data" if level == "L1" else "Unified", "level": int(level[1:]), "size": size}
        for level, size in machine.caches.items()
    ]
    clock = machine.limits.timestamp_hz
    return {
        "executable": f"qrun {report.results.name}",
        "num_cpus": machine.cores,
        **({"mhz_per_cpu": round(clock / 1e6)} if clock else {}),
        "caches": caches,
        "library_build_type": "release",
        "json_schema_version": 1,
    }


def _repetitions(case: MeasuredCase, row: Row, family: int) -> Iterator[dict[str, Any]]:
    name = f"{case.record.id}/{row.label}"
    if case.machine:
        name += f"/machine:{case.machine}"
    label, replicates = "; ".join(caveats_of(row)), row.impl.replicates
    # compare.py's overall mean weighs a benchmark by its number of iterations, and rows have
    # different numbers of replicates. So only the middle one is called an iteration. The others
    # are aggregates, which that mean leaves out and its U test still uses.
    _, middle = median_low((replicate.median, index) for index, replicate in enumerate(replicates))
    for index, replicate in enumerate(replicates):
        yield {
            "name": name,
            "family_index": family,
            "per_family_instance_index": 0,
            "run_name": name,
            **(ITERATION if index == middle else AGGREGATE),
            "repetitions": len(replicates),
            "repetition_index": index,
            "threads": case.record.threads,
            "iterations": replicate.calls,
            # On one thread qrun's clock leaves out the wait for a core, so it is both of these.
            "real_time": replicate.median,
            "cpu_time": replicate.median,
            "time_unit": "ns",
            **(
                {}
                if row.skips_work
                else {"bytes_per_second": row.bytes_moved * 1e9 / replicate.median}
            ),
            "items_per_second": row.elements * 1e9 / replicate.median,
            **({"label": label} if label else {}),
        }


def render(report: Report) -> str:
    """Only what was timed is there."""
    analysis = report.analysis
    timed = [row for row in analysis.rows if row.time]
    runs = [
        run
        for family, row in enumerate(timed)
        for run in _repetitions(analysis.case_of(row), row, family)
    ]
    context = _context(report, timed[0].machine) if timed else {}
    # The standard library indents in Python, which takes several times as long.
    return to_json({"context": context, "benchmarks": runs}, indent=2).decode() + "\n"

"""Measure the kernels and the commands, and write docs/performance.md. It takes 45 minutes.

Usage: python tests/benchmarks/performance.py [--compiled-peers] [FOLDER]
FOLDER keeps what was measured, with each suite's report. Only what it lacks is measured again.
--compiled-peers measures and rewrites that section alone, in about three minutes.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import jinja2
import yaml

from qrun.kernels import OPS
from qrun.kernels.records.elementwise import Elementwise
from qrun.runner import load
from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.core.units import format_time
from qrun.runner.report.machine_facts import trouble_text

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "performance.md"
HASWELL = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
FLOOR, EXPECTATION_UNMET = 0.9, 3
SAME_CASE = ("ops", "shapes", "axes", "format", "observer")
QUANTIZATION_FAMILIES = {op: op for op in ("quantize", "dequantize", "vec_dot", "matvec")}
QUANTIZATION_FAMILIES |= {"quantize_dot": "quantize", "observe": "observers"}
CAUSES = yaml.safe_load((HERE / "losses.yaml").read_text(encoding="utf-8"))


class Ratio(NamedTuple):
    """The fastest peer's time over ours, in one case."""

    value: float
    nanoseconds: float
    id: str
    benchmark: str
    family: str
    op: str
    threads: str
    format: str


def family_of(values):
    op = values["ops"]
    if op in QUANTIZATION_FAMILIES:
        return "affine" if values.get("format") == "int8" else QUANTIZATION_FAMILIES[op]
    if isinstance(OPS[op], Elementwise):
        return "element-wise"
    return "reductions" if OPS[op].reduces else "matmul" if op == "matmul" else "other"


def measured(folder, suite, environment=None, **defaults):
    if not (folder / f"{suite}.json").exists():
        written = yaml.safe_load((HERE / f"{suite}.yaml").read_bytes())
        written["defaults"] |= defaults
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{suite}.yaml").write_text(yaml.safe_dump(written, sort_keys=False))
        command = [sys.executable, "-m", "qrun.runner", f"{suite}.yaml", "--out", "."]
        environment = os.environ | (environment or {})
        done = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        assert done.returncode in (0, EXPECTATION_UNMET), f"{suite} failed"
    results = load(folder / f"{suite}.json")
    conditions = results.hosts[0].conditions
    for trouble in conditions.troubles():
        print(f"{folder / suite}: {trouble_text(trouble, conditions)}", file=sys.stderr)
    return results


def ratios(results):
    leads = ((entry, entry.lead_of("numba", peers_only=True)) for entry in Analysis(results).timed)
    return [
        Ratio(
            lead.speedup.value,
            entry.timed["numba"].time.value,
            entry.record.id,
            entry.record.benchmark,
            family_of(entry.values),
            *(entry.values.get(key, "") for key in ("ops", "threads", "format")),
        )
        for entry, lead in leads
        if lead
    ]


def costs_of_kinds(results):
    """By kind of input, our time over that for dense float32, in the cases that both have."""
    times = {
        (entry.record.benchmark, *map(entry.values.get, SAME_CASE)): entry.timed["numba"].time.value
        for entry in Analysis(results).timed
        if "numba" in entry.timed and entry.values["threads"] == "1"
    }
    costs = defaultdict(list)
    for (kind, *case), time in times.items():
        if dense := times.get(("dense", *case)):
            costs[kind].append(time / dense)
    return {kind: (geometric_mean(own), max(own)) for kind, own in costs.items()}


def printed(folder, script):
    """What the script prints, which is JSON."""
    path = folder / f"{script}.json"
    if not path.exists():
        path.write_bytes(subprocess.check_output([sys.executable, HERE / f"{script}.py"]))
    return json.loads(path.read_bytes())


def times(ratio):
    return f"{ratio:.{1 if ratio >= 10 else 2}f}x"


def mean(group):
    return times(geometric_mean(ratio.value for ratio in group))


def cell(group):
    return f"{mean(group)}, {times(min(group).value)}" if group else ""


def matching(group, pattern):
    return [ratio for ratio in group if re.search(pattern, ratio.id)]


def by_cause(group):
    def cause(ratio):
        return next((own for own, pattern in CAUSES.items() if re.search(pattern, ratio.id)), "")

    return grouped(sorted(ratio for ratio in group if ratio.value < FLOOR), cause)


def render(template, **values):
    pages = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    pages.filters |= {f.__name__: f for f in (times, mean, cell, matching, by_cause, format_time)}
    pages.filters["by"] = lambda group, key: grouped(group, lambda own: getattr(own, key)).items()
    return pages.from_string((HERE / template).read_text(encoding="utf-8")).render(values)


def compiled_peers_section(folder):
    results = measured(folder, "compiled_peers")
    cases, peers = Analysis(results).timed, ("torch.compile", "jax")
    leads, compile_s = defaultdict(list), defaultdict(list)
    for case in cases:
        for peer in peers:
            leads[case.keys.op].append(case.timed["numba"].speedup_over(case.timed[peer]).value)
            compile_s[peer].append(case.timed[peer].impl.compile_s)
    every = [lead for own in leads.values() for lead in own]
    return render(
        "compiled_peers.md.j2",
        host=results.hosts[0],
        sizes=dict.fromkeys(case.values["shapes"].partition("/")[0] for case in cases),
        leads=leads,
        means=list(map(geometric_mean, zip(*leads.values(), strict=True))),
        compile_s={peer: median(own) for peer, own in compile_s.items()},
        count=len(every),
        losses=sum(lead < FLOOR for lead in every),
        floor=FLOOR,
    )


def rewrite_compiled_peers(folder):
    section = compiled_peers_section(folder).rstrip() + "\n\n"
    old = re.compile(r"^## Compiled peers\n.*?(?=^## )", re.MULTILINE | re.DOTALL)
    PAGE.write_text(old.sub(lambda _: section, PAGE.read_text(encoding="utf-8")), encoding="utf-8")


def write_page(folder):
    catalogue = measured(folder, "catalogue")
    quantization = measured(folder, "quantization")
    parts = {
        "catalogue": catalogue,
        "haswell": measured(folder / "haswell", "catalogue", HASWELL, threads=1),
        "quantization": quantization,
        **{suite: measured(folder, suite) for suite in ("families", "blocks", "calibration")},
    }
    page = render(
        "performance.md.j2",
        compiled_peers=compiled_peers_section(folder),
        machine=catalogue.hosts[0].machine,
        version=version,
        quantization_kinds=dict.fromkeys(case.benchmark for case in quantization.cases),
        costs=costs_of_kinds(quantization),
        **{name: ratios(results) for name, results in parts.items()},
        **{script: printed(folder, script) for script in ("direct_calls", "commands")},
    )
    PAGE.write_text(page.rstrip() + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--compiled-peers", action="store_true")
    parser.add_argument("folder", nargs="?")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write = rewrite_compiled_peers if options.compiled_peers else write_page
        write(Path(options.folder or scratch))

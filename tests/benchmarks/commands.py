"""Print, as JSON, how long each command takes as a whole process, at two sizes.

Cold is one run with an empty QRUN_CACHE_DIR and no bytecode, not even the standard library's.
Warm is the least of up to three runs after that.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))
from made_up_results import case, impl, results

from qrun.runner.core.records import Shard
from qrun.runner.results.store import encode

QRUN = [sys.executable, "-m", "qrun.runner"]
ROWS = (1000, 10_000)
IMPLS = ("numpy", "numba")
SIZES = range(1000, 51_000, 1000)
BY_SIZE = [
    "s.yaml --quick",
    "starter.yaml",
    "starter.yaml --against HEAD",
    "quantize-perf --type q4_0 --size N",
    "plan s.yaml",
    "report r.json",
    "compare r.json r.json",
    "merge 1.json 2.json",
    *(f"export r.json --format {name}" for name in ("google-benchmark", "junit", "nd4j")),
]
OTHERS = [
    "elemwise",
    "machine",
    "init",
    "ops",
    "schema",
    "--help",
]
LONG_S = 5  # a warm run that takes longer is not repeated


def write_inputs(folder, rows):
    """A suite, its results and their two shards, each with so many rows."""
    count = rows // len(IMPLS)
    cases = [
        case(
            *(
                impl(label, n * (3 + place * (op % 5) + (order == "F")))
                for place, label in enumerate(IMPLS)
            ),
            op=f"op{op}",
            size=n,
            orders=order,
        )
        for op in range(count // 2 // len(SIZES))
        for order in "CF"
        for n in SIZES
    ]
    cases = [replace(case, plan_index=index) for index, case in enumerate(cases)]
    folder.mkdir()
    (folder / "r.json").write_bytes(encode(results(*cases)))
    for number in (1, 2):
        part = results(*cases[number - 1 :: 2], shard=Shard(number, 2, "plan"))
        (folder / f"{number}.json").write_bytes(encode(part))
    (folder / "s.yaml").write_text(
        f"benchmarks: [{{ops: [exp, log, add, mul, sum], dtypes: [f32, f64], shapes: {{from: 1, to: {count // 10}}}, impls: [{', '.join(IMPLS)}]}}]"
    )


def commit_starter(folder, scale):
    identity = "-c user.name=qrun -c user.email=qrun@example.invalid"
    subprocess.run([*QRUN, "init"], cwd=folder, check=True, capture_output=True)
    suite = yaml.safe_load((folder / "starter.yaml").read_bytes())
    (own,) = suite["benchmarks"]
    own["shapes"] = [int(float(n)) + more for n in own["shapes"] for more in range(scale)]
    (folder / "starter.yaml").write_text(yaml.safe_dump(suite))
    for command in ("init -q", "add starter.yaml my_kernels.py", f"{identity} commit -qm Start"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True, capture_output=True)


def seconds(folder, command, environment):
    command = command.replace(" N", f" {4096 * int(folder.name) // ROWS[0]}")
    words = command.split() + [tempfile.mkdtemp(dir=folder)] * (command == "init")
    start = time.monotonic()
    subprocess.run([*QRUN, *words], cwd=folder, env=environment, check=True, capture_output=True)
    return time.monotonic() - start


def cold_and_warm(folder, command):
    environment = dict(os.environ)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in ("PYTHONPYCACHEPREFIX", "QRUN_CACHE_DIR"):
        environment[name] = tempfile.mkdtemp(dir=folder)
    cold, *warm = (seconds(folder, command, environment) for _ in range(2))
    warm += [seconds(folder, command, environment) for _ in range(2 * (warm[0] < LONG_S))]
    return [cold, min(warm)]


def measure(scratch):
    usual, tenfold = (scratch / str(rows) for rows in ROWS)
    for folder, rows in zip((usual, tenfold), ROWS, strict=True):
        write_inputs(folder, rows)
        commit_starter(folder, rows // ROWS[0])
    return {
        **{own: cold_and_warm(usual, own) + cold_and_warm(tenfold, own) for own in BY_SIZE},
        **{own: cold_and_warm(usual, own) for own in OTHERS},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(Path(scratch)), indent=1))

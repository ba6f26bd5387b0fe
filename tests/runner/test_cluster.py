"""A real Dask cluster on loopback."""

import os
import shutil
import socket
import subprocess
import time
from itertools import groupby
from pathlib import Path

import numpy as np
import psutil
import pytest
from safetensors.numpy import save_file
from suite_tools import QRUN, one, qrun, read_csv, write

from qrun import kernels, runner

distributed = pytest.importorskip("distributed")

KERNEL = """
import os, time
from pathlib import Path
from lib.helper import twice

def f(x):
    with open(LOG, "a") as log:
        print(os.getppid(), os.getpid(), x.size, Path(__file__).is_relative_to(Path(LOG).parent), file=log)
    if x.size == 5 and not Path(LOG + ".killed").exists():
        Path(LOG + ".stuck").write_text(str(os.getppid()))
        time.sleep(60)
    return twice(x)
"""


def test_a_suite_runs_whole_with_its_files_shipped_though_a_worker_is_killed(tmp_path):
    log = tmp_path / "log"
    write("suites/k.py", f"LOG = {str(log)!r}\n{KERNEL}")
    write("suites/lib/data/n.json", "2")
    write(
        "suites/lib/helper.py",
        "from pathlib import Path\ndef twice(x): return int((Path(__file__).parent / 'data' / 'n.json').read_text()) * x",
    )
    np.save("x.npy", np.ones(16, np.float32))
    write(
        "suites/s.yaml",
        one(
            "ops: k.py:f, shapes: {from: 1, to: 8}, data: {file: ../x.npy}",
            "settings: {time: 0, timeout: 90}\n",
        ),
    )
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options, local_directory=tmp_path) as cluster:
        command = [*QRUN, "suites/s.yaml", "--cluster", cluster.scheduler_address]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            stuck = Path(f"{log}.stuck")
            while process.poll() is None and not (stuck.exists() and stuck.read_text()):
                time.sleep(0.05)
            assert process.poll() is None, process.stdout.read()
            Path(f"{log}.killed").touch()
            psutil.Process(int(stuck.read_text())).kill()
            output = process.communicate(timeout=200)[0]
    assert process.returncode == 0, output
    assert [(row["shape"], row["status"]) for row in read_csv("reports/s.csv")] == [
        (str(n), "ok") for n in range(1, 9)
    ]
    workers, batches, sizes, are_local = zip(
        *map(str.split, log.read_text().splitlines()), strict=True
    )
    assert set(are_local) == {"False"}
    assert len({worker for worker, size in zip(workers, sizes, strict=True) if size == "5"}) == 2
    assert len(list(groupby(batches))) == len(set(batches)) >= 4  # none overlaps another
    assert "qrun-" not in Path("reports/s.json").read_text().replace("qrun-bench", "")


@pytest.fixture(scope="module")
def threaded_cluster(tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=3,
        threads_per_worker=8,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path_factory.mktemp("dask"),
    ) as cluster:
        yield cluster.scheduler_address


def test_every_worker_gets_batches_and_every_part_of_a_model(threaded_cluster, tmp_path):
    log = tmp_path / "log"
    write(
        "k.py",
        f"""
        import os
        def f(x):
            with open({str(log)!r}, "a") as log:
                print(os.getppid(), file=log)
            return x + 1
        """,
    )
    for n in range(1, 4):
        save_file({f"t{n}": np.ones(n, np.float32)}, f"m-{n}-of-3.safetensors")
    suite = one("ops: k.py:f, data: m-*.safetensors", "settings: {time: 0}\n")
    result = qrun(write("s.yaml", suite), "--cluster", threaded_cluster)
    assert result.returncode == 0, result.stderr
    assert [row["shape"] for row in read_csv("reports/s.csv")] == ["1", "2", "3"]
    assert len(set(log.read_text().split())) == 3


def test_a_worker_whose_runner_differs_is_refused(threaded_cluster, tmp_path):
    for package in (kernels, runner):
        shutil.copytree(package.__path__[0], package.__name__.replace(".", "/"))
    Path("qrun/__init__.py").touch()
    with Path("qrun/runner/worker/timing/sampling.py").open("a") as source:
        source.write("# edited\n")
    suite = write("s.yaml", one("ops: exp, shapes: 4, impls: numpy"))
    result = qrun(
        suite, "--cluster", threaded_cluster, env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    assert (result.returncode, "another version of qrun" in result.stderr) == (2, True), (
        result.stderr
    )


def test_a_lost_scheduler_exits_2_without_a_traceback(tmp_path):
    began = tmp_path / "began"
    write("k.py", f"import time\ndef f(x): open({str(began)!r}, 'w'); time.sleep(2); return x + 1")
    suite = write("s.yaml", one("ops: k.py:f, shapes: 4"))
    with distributed.LocalCluster(
        n_workers=1, host="127.0.0.1", dashboard_address=None, local_directory=tmp_path
    ) as cluster:
        command = [*QRUN, suite, "--cluster", cluster.scheduler_address]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while process.poll() is None and not began.exists():
            time.sleep(0.05)
        cluster.sync(cluster.scheduler.close)
        errors = process.communicate(timeout=180)[1]
    assert (process.returncode, "Traceback" in errors) == (2, False), errors
    assert "the cluster failed" in errors


@pytest.mark.parametrize("scheme", ["tcp", "http"])
def test_an_unreachable_cluster_exits_2(scheme):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"{scheme}://127.0.0.1:{unused.getsockname()[1]}"
        result = qrun(write("s.yaml", one("ops: exp, shapes: 4")), "--cluster", address)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert f"cannot reach a Dask scheduler at {address}" in result.stderr

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from suite_tools import QRUN, one, qrun, read_csv, write

from qrun.kernels import OPS
from qrun.runner import QrunError, load, run
from qrun.runner.results.store import encode

SMALL = one("ops: exp, shapes: [4, 8], impls: [reference, numpy]")
REQUIRED_COLUMNS = """case benchmark op shape dtype axis order inplace threads params impl status reason median_ns mean_ns
min_ns max_ns stdev_ns speedup speedup_low speedup_high verdict elements_per_s bytes_per_s peak_memory_bytes max_abs_error"""


def files(folder="reports"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def test_paths_given_to_a_bundled_suite_start_at_the_current_folder():
    np.save("mine.npy", np.ones(2**20, np.float32))
    listed = qrun("plan", "transform", "--set", "data={file: mine.npy}", "--set", "shapes=64")
    assert listed.returncode == 0, listed.stderr
    assert "mine.npy" in listed.stdout


def test_a_run_writes_files_that_report_renders_again():
    result = qrun(write("s.yaml", SMALL))
    assert result.returncode == 0
    assert "numpy" in result.stdout
    written = files()
    kinds = "chart-1.svg", "chart-2.svg", "csv", "html", "json", "md"
    assert sorted(written) == ["index.html", "index.md", *(f"s.{kind}" for kind in kinds)]
    assert set(REQUIRED_COLUMNS.split()) <= set(read_csv("reports/s.csv")[0])
    host = rf"(?<![\w-]){re.escape(socket.gethostname())}(?![\w-])"
    for secret in (re.escape(str(Path.cwd())), host, re.escape(f"/{getpass.getuser()}/")):
        assert not any(re.search(secret.encode(), content) for content in written.values())
    assert qrun("report", "reports/s.json", "--out", "again").returncode == 0
    del written["s.json"]
    assert files("again") == written


@pytest.mark.parametrize("flags", [["--quick"], ["-k", "exp:4"], ["--set", "shapes=2"]])
def test_less_than_a_whole_run_writes_partial_files(flags):
    assert qrun(*flags, write("s.yaml", SMALL), "--out", "a b/é").returncode == 0
    written = files("a b/é")
    written.pop("s.partial.chart-2.svg", None)  # only two sizes give time against size
    assert sorted(written) == [
        "index.partial.html",
        "index.partial.md",
        *(f"s.partial.{kind}" for kind in ("chart-1.svg", "csv", "html", "json", "md")),
    ]


def test_a_run_whose_reader_has_left_still_writes_its_reports():
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*QRUN, write("s.yaml", SMALL)], stdout=writing, stderr=writing)
    os.close(writing)
    assert (result.returncode, len(read_csv("reports/s.csv"))) == (0, 4)


def test_one_bad_suite_stops_all_before_anything_is_touched():
    write("reports/s.html", "committed")
    result = qrun(write("s.yaml", SMALL), write("bad.yaml", one("ops: ad, shapes: 4")))
    assert (result.returncode, result.stderr) == (
        2,
        "bad.yaml:3:11: unknown op 'ad'; did you mean 'add'?\n",
    )
    assert files() == {"s.html": b"committed"}


def test_several_suites_each_get_their_reports():
    assert qrun(write("a.yaml", SMALL), write("b.yaml", SMALL)).returncode == 0
    assert {"a.json", "b.json", "index.html", "index.md"} <= files().keys()
    assert "two suites are named 'a'" in qrun("a.yaml", write("sub/a.yaml", SMALL)).stderr


def test_another_suite_of_the_same_name_does_not_replace_the_reports(monkeypatch):
    suite = one("ops: exp, shapes: 4, impls: numpy", "settings: {time: 0}\n")
    write("project/other/s.yaml", suite)
    write("project/s.yaml", suite)
    monkeypatch.chdir("project")
    assert qrun("s.yaml").returncode == 0
    before = files()
    for refused in (qrun("other/s.yaml"), qrun("s.yaml", "--out", "../reports", cwd="other")):
        assert (refused.returncode, "another suite named 's'" in refused.stderr) == (2, True)
    write("other/s.yaml", suite.replace("exp", "abs"))
    assert qrun("other/s.yaml", "--out", "theirs").returncode == 0
    assert qrun("report", "theirs/s.json").returncode == 2
    assert files() == before

    monkeypatch.chdir("..")
    shutil.move("project", "moved")
    write("moved/s.yaml", suite.replace("exp", "log"))
    assert qrun("moved/s.yaml", "--out", "moved/reports").returncode == 0


def test_a_clone_may_write_to_the_same_folder_outside_it():
    for clone in ("first", "second/deeper"):
        write(f"{clone}/s.yaml", one("ops: exp, shapes: 4, impls: numpy", "settings: {time: 0}\n"))
        subprocess.run(["git", "init", "-q", clone], check=True)
        assert qrun(f"{clone}/s.yaml").returncode == 0


def test_exit_statuses_do_not_go_by_the_wording_of_messages():
    write("k.py", "import absent")
    suite = one("ops: exp, shapes: 4, impls: [numpy, k.py:f]", "settings: {time: 0}\n")
    assert qrun(write("s.yaml", suite), "--shard", "1/1", "-k", "exp").returncode == 2
    results = load("reports/s.1-of-1.json")
    ((_, failed),) = results.failures()

    def merged():
        return qrun("merge", write("r.json", encode(results))).returncode

    failed.reason, results.partial = "reworded", "reworded"
    assert merged() == 2
    failed.reason, failed.not_loaded = "cannot import", False
    assert merged() == 1
    results.partial, results.is_finished = "run with", False
    assert merged() == 2


def test_python_m_qrun_is_the_command():
    listed = subprocess.check_output([sys.executable, "-m", "qrun", "plan", write("s.yaml", SMALL)])
    assert listed.split() == [b"exp:4:float32", b"exp:8:float32"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["elemwize"], "did you mean 'elemwise'"),
        (["zzz"], "scalar, transform"),
        (["elemwise", "--out", f"{__file__}/x"], "test_cli.py/x: Not a directory"),
        (["elemwise", "-k", "nothing"], "selects nothing"),
        (["elemwise", "--fast"], "--fast"),
        (["report", "none.json"], "cannot read"),
    ],
)
def test_a_bad_call_exits_2_with_a_message(arguments, cause):
    result = qrun(*arguments)
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_bundled_suite_is_found_by_its_path_in_the_repository_unless_that_file_exists():
    assert qrun("plan", "suites/elemwise.yaml").stdout == qrun("plan", "elemwise").stdout != ""
    assert len(qrun("plan", write("suites/elemwise.yaml", SMALL)).stdout.split()) == 2


def test_a_peers_failure_is_shown_but_does_not_fail_the_run():
    suite = one(
        "ops: sum, shapes: 1e5x2, axes: 0, dtypes: f16, data: {value: 0.1}, impls: [numba, numpy]"
    )
    assert qrun(write("s.yaml", suite)).returncode == 0
    assert [(row["status"], row["speedup"]) for row in read_csv("reports/s.csv")] == [
        ("ok", ""),
        ("wrong", ""),
    ]


def test_init_writes_a_suite_that_runs_and_never_overwrites():
    assert qrun("init").returncode == 0
    assert qrun("starter.yaml", "--quick").returncode == 0
    write("my_kernels.py", "mine")
    assert qrun("init").returncode == 2
    assert Path("my_kernels.py").read_text() == "mine"


def test_absolute_paths_in_a_suite_stay_out_of_its_reports():
    np.save("w.npy", np.ones(4))
    write("k.py", "def f(x): raise OSError(__file__)")
    qrun(
        write(
            "s.yaml",
            one(
                f"ops: abs, impls: [numpy, {{mine: {Path.cwd()}/k.py:f}}], data: {Path.cwd()}/w.npy"
            ),
        )
    )
    assert [row["status"] for row in read_csv("reports/s.csv")] == ["ok", "error"]
    assert not any(Path.cwd().name.encode() in content for content in files().values())


def test_quantize_perf_prints_ggmls_four_figures():
    result = qrun(
        "quantize-perf",
        "--size",
        "512",
        "--type",
        "q8_0",
        "--op",
        "vec_dot_q",
        "--op",
        "quantize_row_q",
        "-i",
        "3",
        "--alignment-offset",
        "4",
    )
    assert result.returncode == 0
    assert result.stdout.startswith("q8_0\n  quantize_row_q\n    512 values")
    assert "  vec_dot_q\n" in result.stdout
    assert "dequantize_row_q" not in result.stdout
    assert (
        result.stdout.count("float32 throughput")
        == result.stdout.count("quantized throughput")
        >= 2
    )
    for flags, cause in [
        (["--type", "q4"], "unknown format"),
        (["--op", "dot"], "unknown op"),
        (["--size", "33", "--type", "q4_0"], "not whole"),
    ]:
        refused = qrun("quantize-perf", *flags)
        assert (refused.returncode, cause in refused.stderr) == (2, True)


def test_ops_and_machine():
    assert set(OPS) <= set(qrun("ops").stdout.split())
    assert all(
        word in qrun("machine").stdout
        for word in ("Usable cores", "numba", "RAM", "FLOP/s", "GB/s")
    )


@pytest.mark.parametrize(
    ("arguments", "unwanted"), [("--help", "numpy"), ("plan elemwise", "numba")]
)
def test_help_and_plan_import_nothing_slow(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "qrun.runner", *arguments.split()]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "click" in imported
    assert not {unwanted, "cpuinfo", "torch", "ml_dtypes"} & imported


def test_run_from_python_returns_what_it_writes():
    results = run(
        Path(write("s.yaml", SMALL)), overrides={"shapes": [2, 3]}, select="exp:3", quiet=True
    )
    assert [row["shape"] for row in results.rows()] == ["3", "3"]
    assert load("reports/s.partial.json") == results
    with pytest.raises(QrunError, match="unknown op"):
        run(write("bad.yaml", one("ops: ad, shapes: 4")))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text.replace('"format": 1', '"format": 2'), "newer"),
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"impls"', '"oops"'), "damaged: cases.0.impls"),
        (lambda text: text.replace('"cache":', '"other":'), "is incomplete"),
        (lambda text: text.replace('"read": [', '"read": [0, '), "limits are incomplete"),
        (lambda text: json.dumps([1]), "not a qrun result file"),
    ],
)
def test_a_newer_or_damaged_result_file_gets_a_clear_message(damage, cause):
    text = Path(__file__).with_name("format_1.json").read_text()
    result = qrun("report", write("r.json", damage(text)))
    assert result.returncode == 2
    assert cause in result.stderr


def test_a_file_in_format_1_opens_whole():
    path = Path(__file__).with_name("format_1.json")
    assert {row["status"] for row in load(path).rows()} == {"ok", "skipped", "wrong", "error"}
    assert qrun("report", str(path)).returncode == 0
    assert json.loads(encode(load(path))) == json.loads(path.read_text())
    assert len(read_csv("reports/sample.csv")) == sum(
        len(c["impls"]) for c in json.loads(path.read_text())["cases"]
    )

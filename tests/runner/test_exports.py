import csv
import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made_up_results import case, impl, results
from suite_tools import one, qrun, write

from qrun.runner import load
from qrun.runner.core.records import ImplResult
from qrun.runner.results.store import encode

MADE_UP = results(
    case(
        impl("numpy", 2000),
        impl("mine", 1000),
        ImplResult("torch", False, "skipped", "not installed"),
    ),
    replace(
        case(impl("numpy", 2000), impl("mine", 4000), op="<log>"),
        expect={"min_speedup": 1, "min_geomean_speedup": 1},
    ),
    case(
        ImplResult("mine", True, "error", "bad \x1b<b>", "a traceback"),
        ImplResult("torch", False, "wrong", "off"),
        op="erf",
    ),
)


def exported(format):
    return qrun("export", write("r.json", encode(MADE_UP)), "--format", format).stdout


def test_google_benchmark_has_a_row_for_each_repetition_of_what_was_timed():
    rows = json.loads(exported("google-benchmark"))["benchmarks"]
    assert list(dict.fromkeys(row["name"] for row in rows)) == [
        "exp:1000/numpy",
        "exp:1000/mine",
        "<log>:1000/numpy",
        "<log>:1000/mine",
    ]
    mine = [row for row in rows if row["name"] == "exp:1000/mine"]
    assert [row["repetition_index"] for row in mine] == list(range(12))
    assert {(row["time_unit"], row["iterations"]) for row in mine} == {("ns", 70)}
    assert [row[key] for row in mine for key in ("real_time", "cpu_time")] == pytest.approx(
        [1000] * 24, rel=0.01
    )


def test_google_benchmarks_overall_mean_weighs_rows_alike_whatever_their_replicates():
    few, many = impl("few", 10, noise=0.1), impl("many", 1000)
    few.replicates, many.replicates = few.replicates[:3], many.replicates * 3
    file = write("r.json", encode(results(case(few, many))))
    rows = json.loads(qrun("export", file, "--format", "gbench").stdout)["benchmarks"]
    averaged = [row["real_time"] for row in rows if row["run_type"] != "aggregate"]
    assert averaged == [sorted(r.median for r in few.replicates)[1], pytest.approx(1000, rel=1e-3)]
    assert len(rows) == 3 + 36


def test_junit_gives_the_reason_in_the_body():
    (suite,) = ElementTree.fromstring(exported("junit").encode())
    outcomes = [child for test in suite for child in test if child.tag != "system-out"]
    assert [child.text.partition("\n")[0] for child in outcomes] == [
        child.get("message") for child in outcomes
    ]
    assert suite.find("*/error").text.endswith("<b>\n\na traceback")
    assert "min_speedup" in suite.find("*/failure").text


def test_junit_fails_just_what_fails_the_run():
    (suite,) = ElementTree.fromstring(exported("junit").encode())
    outcomes = {
        test.get("name"): [child.tag for child in test if child.tag != "system-out"]
        for test in suite
    }
    assert outcomes == {
        "exp:1000 numpy": [],
        "exp:1000 mine": [],
        "exp:1000 torch": ["skipped"],
        "<log>:1000 numpy": [],
        "<log>:1000 mine": ["failure"],
        "erf:1000 mine": ["error"],
        "erf:1000 torch": ["skipped"],
        "<log>:1000 mine min_geomean_speedup": ["failure"],
    }
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == [
        "8",
        "2",
        "1",
        "2",
    ]


def test_nd4j_gives_libnd4js_columns():
    rows = "[{ops: add, shapes: 32x256/32x1, orders: C/C/F}, {ops: sum, shapes: 4x8, axes: 1, orders: F, strides: 2/1}, {ops: mul, shapes: 100/scalar, inplace: true}]"
    qrun(
        write(
            "s.yaml", one(f"impls: numpy, rows: {rows}", "settings: {warmup: 2, iterations: 12}\n")
        )
    )
    assert qrun("export", "reports/s.json", "--format", "nd4j", "-o", "t.tsv").returncode == 0
    header, *lines = csv.reader(Path("t.tsv").read_text().splitlines(), "excel-tab")
    assert (
        ", ".join(header)
        == "TestName, OpNum, Warmup, NumIter, DataType, Inplace, Shape, Strides, Axis, Orders, avg (us), median (us), min (us), max (us), stdev (us)"
    )
    assert [line[2:10] for line in lines] == [
        [
            "2",
            "12",
            "float32",
            "false",
            "[32, 256]/[32, 1]",
            "[256,1]/[1,1]/[1,32]",
            "[0]",
            "c/c/f",
        ],
        ["2", "12", "float32", "false", "[4, 8]", "[2,8]/[1]", "[1]", "f/f"],
        ["2", "12", "float32", "true", "[100]", "[1]/[1]", "N/A", "c/c"],
    ]
    medians = [row["median_ns"] / 1000 for row in load("reports/s.json").rows()]
    assert [float(line[11]) for line in lines] == pytest.approx(medians)


def test_an_export_names_its_formats_and_never_replaces_its_source():
    write("r.json", encode(MADE_UP))
    assert "did you mean 'junit'" in qrun("export", "r.json", "--format", "junitxml").stderr
    assert qrun("export", "r.json", "--format", "junit", "-o", "r.json").returncode == 2
    assert Path("r.json").read_bytes() == encode(MADE_UP)


def test_junit_is_not_green_for_an_interrupted_run():
    cut = replace(results(case(impl("mine", 1))), partial="interrupted after 1 of 9 cases")
    text = qrun("export", write("r.json", encode(cut)), "--format", "junit").stdout
    assert ElementTree.fromstring(text.encode()).get("errors") == "1"

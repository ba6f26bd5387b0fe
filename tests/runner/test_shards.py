from dataclasses import replace
from pathlib import Path

import pytest
from made_up_results import MACHINE, case, impl, results
from suite_tools import ids, one, qrun, read_csv, write

from qrun.runner import QrunError
from qrun.runner.core.records import Shard
from qrun.runner.results.merging import merge

SWEEP = one("ops: [exp, log, abs, neg, sqrt], dtypes: [f32, f64], shapes: [8, 1e6]")


@pytest.mark.parametrize("count", [1, 2, 3, 7, 30])
def test_shards_split_a_plan_evenly_in_number_and_in_size(count):
    shards = [ids(SWEEP, shard=(number + 1, count)) for number in range(count)]
    assert sorted(name for shard in shards for name in shard) == sorted(ids(SWEEP))
    for counts in (
        list(map(len, shards)),
        [sum(":1000000:" in name for name in shard) for shard in shards],
    ):
        assert max(counts) - min(counts) <= 1


def test_a_shard_does_not_depend_on_the_order_of_the_suite():
    reordered = one("shapes: [1e6, 8], dtypes: [f64, f32], ops: [sqrt, exp, log, abs, neg]")
    assert set(ids(SWEEP, shard=(2, 3))) == set(ids(reordered, shard=(2, 3)))


def test_merged_shards_are_the_whole_run_in_plan_order():
    write("s.yaml", one("ops: [exp, log], shapes: 8, impls: numpy"))
    assert [
        qrun("s.yaml", "--shard", f"{n}/3", "--out", "parts").returncode for n in (1, 2, 3)
    ] == [0] * 3
    files = [f"parts/s.{n}-of-3.json" for n in (3, 2, 1)]
    result = qrun("merge", *files[:2])
    assert (result.returncode, "missing shard 1 of 3" in result.stderr) == (2, True)
    assert (Path("reports/s.partial.json").exists(), Path("reports/s.json").exists()) == (
        True,
        False,
    )
    assert qrun("merge", *files, files[0]).returncode == 0
    assert [row["op"] for row in read_csv("reports/s.csv")] == ["exp", "log"]


def test_edited_code_between_shards_is_a_conflict():
    write("s.yaml", one("ops: k.py:f, shapes: [4, 8]", "settings: {time: 0}\n"))
    for number in (1, 2):
        write("k.py", f"def f(x): return x + {number}")
        qrun("s.yaml", "--shard", f"{number}/2")
    result = qrun("merge", "reports/s.1-of-2.json", "reports/s.2-of-2.json")
    assert (result.returncode, "different cases, settings or code" in result.stderr) == (2, True)


def shard(number, nanoseconds=1000, count=2, **facts):
    made = replace(case(impl("numba", nanoseconds), size=number), plan_index=number)
    return results(made, shard=Shard(number, count, "plan"), **facts)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (shard(1, 2000, commit="a"), "two runs of shard 1"),
        (shard(2, count=3), "different numbers of shards"),
        (shard(2, name="other"), "different suites"),
        (shard(2, commit="b"), "different commits"),
        (results(), "not a shard"),
    ],
)
def test_conflicting_shards_are_refused(second, cause):
    with pytest.raises(QrunError, match=cause):
        merge({"a": shard(1, commit="a"), "b": second})


def test_every_row_keeps_its_machine_and_an_interrupted_shard_is_named():
    merged, missing = merge({"b": shard(2, machine=replace(MACHINE, cpu="Other")), "a": shard(1)})
    assert ([row["cpu"] for row in merged.rows()], missing, merged.partial) == (
        ["Test CPU", "Other"],
        "",
        "",
    )
    cut = replace(shard(2), cases=[], partial="interrupted after 0 of 1 case")
    assert merge({"a": shard(1), "b": cut})[1] == "shard 2 was interrupted after 0 of 1 case"


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "a/b"])
def test_a_bad_shard_is_refused(text):
    result = qrun("plan", "elemwise", "--shard", text)
    assert (result.returncode, "I from 1 to N" in result.stderr) == (2, True)


def test_a_quick_look_never_replaces_a_finished_shard():
    write("s.yaml", one("ops: exp, shapes: [4, 8], impls: numpy"))
    qrun("s.yaml", "--shard", "1/2")
    finished = Path("reports/s.1-of-2.json").read_bytes()
    qrun("s.yaml", "--shard", "1/2", "--quick")
    assert Path("reports/s.1-of-2.json").read_bytes() == finished
    assert Path("reports/s.1-of-2.partial.json").exists()


def test_a_merge_replaces_its_own_suites_reports_and_no_others():
    suite = one("ops: exp, shapes: 4, impls: numpy", "settings: {time: 0}\n")
    write("s.yaml", suite)
    write("other/s.yaml", suite.replace("exp", "abs"))
    for folder in (".", "other"):
        assert qrun("s.yaml", "--shard", "1/1", "--out", "parts/1", cwd=folder).returncode == 0
    assert qrun("merge", "parts/1/s.1-of-1.json").returncode == 0
    assert qrun("merge", "other/parts/1/s.1-of-1.json").returncode == 2
    assert qrun("s.yaml").returncode == 0

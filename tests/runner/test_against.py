"""Which code ran is told by its error, which is exact, and not by its time."""

import subprocess
from pathlib import Path

import pytest
from made_up_results import case, impl, results
from suite_tools import one, qrun, read_csv, write

from qrun.runner import load
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.comparing import compare_revisions
from qrun.runner.measure.stopping import Progress, next_visit
from qrun.runner.results.records import Shard
from qrun.runner.results.store import encode
from qrun.runner.suite.settings import Settings

SUITE = one(
    "ops: copy, shapes: 8, dtypes: f64, data: {dist: constant, value: 1}, tolerance: 0.9, impls: [numpy, IMPL]",
    "settings: {time: 0}\n",
)


def git(*arguments, folder="."):
    identity = (
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.com",
        "-c",
        "protocol.file.allow=always",
    )
    return subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def commit(folder="."):
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "x"]):
        git(*arguments, folder=folder)


def errors(impl="k.py:f"):
    result = qrun(write("s.yaml", SUITE.replace("IMPL", impl)), "--against", "HEAD")
    assert result.returncode == 0, result.stdout + result.stderr
    return {
        row["impl"]: row["max_abs_error"] or row["reason"]
        for row in read_csv("reports/s.against.csv")[1:]
    }


@pytest.mark.parametrize(
    ("source", "helper"),
    [
        ("from helper import E\ndef f(x): return x + E", "helper.py"),
        ("def f(x):\n    import helper\n    return x + helper.E", "helper.py"),
        (
            "import importlib\ndef f(x): return x + importlib.import_module('lib.deep').E",
            "lib/deep.py",
        ),
        (
            "import numba, helper\n@numba.njit(cache=True)\ndef f(x): return x + helper.E",
            "helper.py",
        ),
        (
            "from pathlib import Path\ndef f(x): return x + float(Path(__file__).with_name('e.txt').read_text()[4:])",
            "e.txt",
        ),
    ],
    ids=["imported", "lazy", "namespace", "njit", "data"],
)
def test_each_revision_runs_with_its_own_modules(source, helper):
    write("k.py", source)
    write(helper, "E = 0.25")
    write(".gitattributes", "* export-ignore")
    commit()
    write(helper, "E = 0.5")
    assert errors() == {"f": "0.5", "f@HEAD": "0.25"}


def test_a_package_with_a_module_since_removed_and_a_submodule():
    write("vendor/base.py", "E = 0.25")
    commit("vendor")
    write("pkg/__init__.py", "from .old import f")
    write("pkg/old.py", "from vendor.base import E\ndef f(x): return x + E")
    commit()
    Path("pkg/old.py").unlink()
    write("vendor/base.py", "E = 0.5")
    commit("vendor")
    write("pkg/__init__.py", "from vendor.base import E\ndef f(x): return x + E")
    assert errors("pkg:f") == {"f": "0.5", "f@HEAD": "0.25"}


def test_the_working_tree_and_index_are_untouched_and_the_commit_is_recorded():
    write("k.py", "def f(x): return x + 0.25")
    write(".gitignore", "reports\ns.yaml")
    commit()
    write("k.py", "def f(x): return x + 0.125")
    git("add", "k.py")
    write("k.py", "def f(x): return x + 0.5")

    def state():
        return {
            p: p.read_bytes()
            for p in Path().rglob("*")
            if p.is_file() and p.parts[0] not in ("reports", "s.yaml")
        }

    before = state()
    assert errors() == {"f": "0.5", "f@HEAD": "0.25"}
    assert state() == before
    assert load("reports/s.against.json").commit == git("rev-parse", "HEAD").strip() + "-dirty"


def test_a_new_function_is_added_and_one_that_was_broken_is_fixed():
    write("k.py", "def g(x): raise ValueError('no')")
    commit()
    write("k.py", "def f(x): return x + 0.5\ndef g(x): return x + 0.25")
    assert errors("k.py:f, k.py:g") == {
        "f": "0.5",
        "g": "0.25",
        "f@HEAD": "it did not exist at HEAD",
        "g@HEAD": "ValueError: no",
    }
    assert "1 fixed, 1 added" in Path("reports/s.against.md").read_text()


def test_a_regression_is_named_and_exits_3():
    """Through merge, which judges a run as the run itself does."""
    then = impl("mine@main", 1000, later="mine")
    then.ours = False
    made_up = results(
        *(case(impl("mine", t), then, size=n) for n, t in ((1, 1000), (2, 1050), (3, 1015))),
        against="main",
        shard=Shard(1, 1, 3, ""),
    )
    assert [c.verdict for c in compare_revisions(Analysis(made_up)).changes] == [
        "tie",
        "slower",
        "tie",
    ]
    result = qrun("merge", write("r.json", encode(made_up)))
    assert result.returncode == 3
    assert [line[:30] for line in result.stdout.splitlines() if line.startswith("Regression")] == [
        "Regression in exp:2: mine is 1"
    ]


@pytest.mark.parametrize(
    ("nanoseconds", "noise", "goes_on"),
    [(1000, 0.002, False), (1500, 0.002, False), (1030, 0.03, True)],
)
def test_only_a_doubtful_slowdown_gets_more_time(nanoseconds, noise, goes_on):
    rows = impl("mine", nanoseconds, noise), impl("mine@main~", 1000, 0)
    progress = {place: Progress(row.replicates, 0.2) for place, row in enumerate(rows)}
    assert bool(next_visit(progress, Settings(), [(0, 1)])) == goes_on


@pytest.mark.parametrize(
    ("old", "impl", "revision", "cause"),
    [
        (None, "k.py:f", "HEAD", "needs a suite in a git repository"),
        ("", "k.py:f", "nope", "unknown revision 'nope'"),
        ("", "k.py:f", "--all", "unknown revision '--all'"),
        ("", "numpy:copy", "HEAD", "times none that is in the repository"),
        ("import not_there", "k.py:f", "HEAD", "cannot import k.py:f"),
    ],
)
def test_what_cannot_be_compared_exits_2(old, impl, revision, cause, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path.cwd().parent))
    if old is not None:
        write("k.py", old)
        commit()
    write("k.py", "def f(x): return x + 0")
    result = qrun(write("s.yaml", SUITE.replace("IMPL", impl)), f"--against={revision}")
    assert (result.returncode, cause in result.stdout + result.stderr) == (2, True), result.stderr

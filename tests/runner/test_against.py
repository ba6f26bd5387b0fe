"""Which code ran is told by its error, which is exact, and not by its time."""

import os
import subprocess
from pathlib import Path

import pytest
from made_up_results import case, impl, results
from suite_tools import one, qrun, read_csv, write

from qrun.runner import load
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.comparing import compare_revisions
from qrun.runner.core.records import ImplResult, Shard
from qrun.runner.execute.stopping import Progress, next_visit
from qrun.runner.results.store import encode
from qrun.runner.suite.settings import Settings

SUITE = one(
    "ops: copy, shapes: 8, dtypes: f64, data: {dist: constant, value: 1}, tolerance: 0.9, impls: [numpy, IMPL]",
    "settings: {time: 2ms, margin: 99%}\n",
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
        (
            "import sys\nsys.path.insert(0, 'src')\nfrom ns.m import E\ndef f(x): return x + E",
            "src/ns/m.py",
        ),
        ("E = float(open('e.txt').read()[4:])\ndef f(x): return x + E", "e.txt"),
    ],
    ids=["imported", "lazy", "namespace", "njit", "data", "relative path", "working folder"],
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
    write("k.py", "def g(x): raise ValueError('no')\ndef h(x): return x + 0")
    commit()
    write("k.py", "def f(x): return x + 0.5\ndef g(x): return x + 0.25\ndef h(x): return x + 0")
    assert errors("k.py:f, k.py:g, k.py:h") == {
        "h": "0",
        "h@HEAD": "0",
        "f": "0.5",
        "g": "0.25",
        "f@HEAD": "it did not exist at HEAD",
        "g@HEAD": "ValueError at k.py:1",
    }
    assert "1 fixed, 1 added" in Path("reports/s.against.md").read_text()


def test_a_regression_is_named_and_exits_3():
    """Through merge, which judges a run as the run itself does."""
    then = impl("mine@main", 1000, compared_with="mine")
    then.ours = False
    made_up = results(
        *(case(impl("mine", t), then, size=n) for n, t in ((1, 1000), (2, 1050), (3, 1015))),
        against="main",
        shard=Shard(1, 1, ""),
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
        ("", "k.py:f", "HEAD", "no function was timed both now and at HEAD"),
        ("def f(x): import ignored", "k.py:f", "HEAD", "f@HEAD could not be loaded"),
        ("import ctypes\ndef f(x): ctypes.CDLL('./built.so')", "k.py:f", "HEAD", "be loaded"),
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


def test_a_renamed_file_is_followed_even_from_a_git_hook(monkeypatch):
    body = "# a comment that makes the two alike\n" * 9
    write("bench/old.py", body + "def f(x): return x + 0.25")
    commit()
    git("mv", "bench/old.py", "bench/k.py")
    write("bench/k.py", body + "def f(x): return x + 0.5")
    monkeypatch.setenv("GIT_DIR", str(Path(".git").absolute()))
    monkeypatch.chdir("bench")
    assert errors() == {"f": "0.5", "f@HEAD": "0.25"}


PACKAGE = {"__init__.py": "", "core.py": "E = 0.25\ndef f(x): return x + E"}
USES_THE_PACKAGE = "from pkg.core import E\ndef f(x): return x + E"


def write_package(folder):
    for name, source in PACKAGE.items():
        write(f"{folder}/{name}", source)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on the search path, outside the repository that becomes the working folder."""
    for name in ("site-packages", "repository"):
        Path(name).mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    monkeypatch.chdir("repository")
    return tmp_path / "site-packages"


def refusal(impl="k.py:f"):
    result = qrun(write("s.yaml", SUITE.replace("IMPL", impl)), "--against", "HEAD")
    assert result.returncode == 2, result.stdout + result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("source", "impl"),
    [
        (USES_THE_PACKAGE, "k.py:f"),
        ("def f(x):\n    import pkg.core\n    return x + pkg.core.E", "k.py:f"),
        ("def f(x): return x + 0", "k.py:f, {theirs: 'pkg.core:f'}"),
    ],
    ids=["imported", "in a call", "named"],
)
def test_an_installed_copy_of_the_repositorys_package_is_refused(source, impl, site):
    write_package("src/pkg")
    write_package(site / "pkg")
    write("k.py", source)
    commit()
    assert "pkg belongs to this repository" in refusal(impl)


def test_a_copy_of_a_package_in_an_unusual_folder_is_refused(site):
    write_package("packages/pkg")
    write_package(site / "pkg")
    write("k.py", USES_THE_PACKAGE)
    commit()
    assert "belongs to this repository" in refusal()


def test_work_in_another_python_process_is_refused():
    write(
        "k.py",
        """
        import subprocess, sys
        def f(x):
            subprocess.run([sys.executable, "-S", "-c", "pass"])
            return x + 0
        """,
    )
    commit()
    assert "starts another Python process" in refusal()


def test_a_copy_is_known_by_its_distribution_and_other_packages_are_shared(site):
    write_package("unusual/place")
    write_package(site / "pkg")
    write(site / "mine-1.dist-info/METADATA", "Name: My.Project\nVersion: 1")
    write(site / "mine-1.dist-info/RECORD", "pkg/__init__.py,,\npkg/core.py,,")
    write("k.py", USES_THE_PACKAGE)
    commit()
    assert errors() == {"f": "0.25", "f@HEAD": "0.25"}
    write("pyproject.toml", "[project]\nname = 'my-project'")
    commit()
    assert "pkg belongs to this repository" in refusal()


def test_an_installed_library_that_holds_one_sides_code_is_refused(site):
    write_package("pkg")
    write(site / "plugin.py", "from pkg.core import f")
    write("k.py", "from plugin import f")
    commit()
    assert "plugin is shared by both sides" in refusal()


def test_a_module_that_is_loaded_from_the_working_tree_by_its_path_is_refused():
    write("helper.py", "E = 0.25")
    write(
        "k.py",
        f"""
        import importlib.util as util, sys
        spec = util.spec_from_file_location("helper", {str(Path("helper.py").absolute())!r})
        spec.loader.exec_module(sys.modules.setdefault("helper", util.module_from_spec(spec)))
        def f(x): return x + sys.modules["helper"].E
        """,
    )
    commit()
    assert "the code at HEAD imports helper from" in refusal()


HOOK = """
    import importlib.machinery, importlib.util, sys
    class Hook:
        def find_spec(name, path=None, target=None):
            if name == "space": return importlib.machinery.ModuleSpec(name, None, is_package=True)
            if name in FILES: return importlib.util.spec_from_file_location(name, FILES[name])
    sys.meta_path.insert(0, Hook)
    FILES = """


@pytest.mark.parametrize("package", ["pkg", "space.pkg"])
def test_an_editable_installs_hook_gives_each_side_its_own_modules(package, site):
    """scikit-build-core's and meson-python's name every file; setuptools' may add a namespace."""
    write_package("code")
    files = {package: "code/__init__.py", f"{package}.core": "code/core.py"}
    write(
        site / "sitecustomize.py",
        HOOK + repr({m: str(Path(f).absolute()) for m, f in files.items()}),
    )
    write("k.py", f"import {package}.core\ndef f(x): return {package}.core.f(x)")
    commit()
    write("code/core.py", PACKAGE["core.py"].replace("0.25", "0.5"))
    assert errors() == {"f": "0.5", "f@HEAD": "0.25"}


def test_packages_installed_in_an_ignored_folder_of_the_repository_are_shared(monkeypatch):
    write_package("deps/pkg")
    write("deps/pkg-1.dist-info/RECORD", "pkg/__init__.py,,")
    write(".gitignore", "deps")
    write("k.py", USES_THE_PACKAGE)
    commit()
    write("k.py", "def f(x): return x + 0.5")
    monkeypatch.setenv("PYTHONPATH", "deps")
    assert errors() == {"f": "0.5", "f@HEAD": "0.25"}


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for Git LFS is a shell command")
def test_only_the_large_files_that_the_earlier_code_reads_are_fetched():
    pointer = "version https://git-lfs.github.com/spec/v1\n"
    for name in ("named", "computed", "unrelated"):
        write(f"{name}.big", pointer + "0.125")
    write(".gitattributes", "*.big filter=lfs")
    write(
        "k.py",
        """
        import subprocess
        E = float(subprocess.check_output(["cat", "named.big"]))
        def f(x): return x + E + float(open("COMPUTED.BIG".lower()).read())
        """,
    )
    commit()
    git("config", "filter.lfs.smudge", f"echo %f >> '{Path.cwd()}/fetched'; tail -n 1")
    for name in ("named", "computed"):
        write(f"{name}.big", "0.25")
    assert errors() == {"f": "0.5", "f@HEAD": "0.25"}
    assert Path("fetched").read_text().split() == ["named.big", "computed.big"]


def test_an_op_whose_results_have_changed_shows_by_how_much():
    write("k.py", "def f(x): return x + 0.25")
    commit()
    write("k.py", "def f(x): return x + 1")
    suite = write("s.yaml", "settings: {iterations: 2}\nbenchmarks: [{ops: k.py:f, shapes: 4}]")
    qrun(suite, "--against", "HEAD")
    assert float(read_csv("reports/s.against.csv")[1]["max_abs_error"]) == pytest.approx(0.75)


def test_a_file_from_0_2_still_says_that_an_earlier_function_could_not_be_loaded():
    earlier = ImplResult("f@main", False, "error", "ImportError: no", compared_with="f")
    write("old.json", encode(results(case(impl("f", 1), earlier), against="main")))
    assert load("old.json").cases[0].impls[1].not_loaded

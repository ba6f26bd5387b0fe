"""What people commit holds no path, no name and no exception's own text."""

import re
import subprocess
from pathlib import Path

import pytest
from suite_tools import one, qrun, read_csv, write

from qrun.runner import load, run
from qrun.runner.core.shown_paths import with_shown_paths
from qrun.runner.results.journal import Journal

CHECK_ONLY = "settings: {time: 0}\n"
RAISES = """
    import numba, numpy as np, qrun.kernels
    def inner(x):
        raise ValueError("SECRET at ann@host")  # SECRET
    def outer(x): return inner(x)
    def in_a_library(x): return np.load("/SECRET/w.npy")
    def in_the_kernels(x): return qrun.kernels.quantize(x, "SECRET")
    @numba.njit
    def not_compiled(x):
        return x.SECRET
    def generator(x): yield x
"""


def what_git_would_commit():
    subprocess.run(["git", "init", "-q"], check=True)
    listed = subprocess.check_output(["git", "ls-files", "-oz", "--exclude-standard", "reports"])
    return b"".join(Path(name).read_bytes() for name in listed.decode().split("\0") if name)


def test_an_exceptions_text_goes_only_to_the_terminal_and_an_ignored_log():
    write("k.py", RAISES)
    write("broken.py", "import SECRET")
    names = ["outer", "in_a_library", "in_the_kernels", "not_compiled", "generator"]
    impls = ", ".join([*(f"k.py:{name}" for name in names), "broken.py:f"])
    result = qrun(write("s.yaml", one(f"ops: copy, shapes: 32, impls: [{impls}]", CHECK_ONLY)))
    *theirs, ours, broken = [row["reason"] for row in read_csv("reports/s.csv")]
    assert theirs == [
        "ValueError at k.py:3",
        "FileNotFoundError at k.py:5",
        "ValueError at k.py:6",
        "TypingError at k.py:9",
    ]
    assert "cannot compare a result of type" in ours
    assert broken == "cannot import broken.py:f: ModuleNotFoundError at broken.py:1"
    for text in (result.stdout, Path("reports/.qrun/s.log").read_text()):
        assert "ValueError: SECRET at ann@host" in text
        assert text.index('File "k.py", line 4, in outer') < text.index('"k.py", line 3, in inner')
    assert "Unknown attribute 'SECRET'" in result.stdout
    assert (
        qrun("export", "reports/s.json", "--format", "junit", "-o", "reports/j.xml").returncode == 0
    )
    committed = what_git_would_commit()
    assert (b"k.py:3" in committed, b"SECRET" in committed) == (True, False)


def test_neither_the_journal_nor_the_python_api_has_the_text(monkeypatch):
    monkeypatch.setattr(Journal, "discard", lambda journal: None)
    write("k.py", "def f(x): raise ValueError('SECRET')")
    results = run(write("s.yaml", one("ops: copy, shapes: 4, impls: k.py:f", CHECK_ONLY)))
    assert results == load("reports/s.json")
    assert b"ValueError" in Path("reports/.s.journal").read_bytes()
    assert b"SECRET" not in what_git_would_commit() + repr(results).encode()
    write("k.py", "def f(x): return x.copy()")
    run("s.yaml")
    assert not Path("reports/.qrun/s.log").exists()


def test_an_old_result_file_keeps_its_tracebacks():
    path = Path(__file__).with_name("format_1.json")
    (detail,) = {impl.detail for _, impl in load(path).failures() if impl.detail}
    assert qrun("report", str(path)).returncode == 0
    assert detail.splitlines()[-1] in Path("reports/sample.md").read_text()


def test_a_path_in_params_reaches_the_function_but_no_report():
    weights = Path(write("SECRET dir/w.txt", "1")).absolute()
    write(
        "k.py",
        "def f(x, path, more): return x * int(open(path).read()) * int(open(more[0]).read())",
    )
    params = f"{{path: ['{weights}', '{weights.parent}/./w.txt'], more: 0}}"
    suite = write("s.yaml", one(f"ops: copy, shapes: 4, params: {params}, impls: k.py:f"))
    assert qrun(suite, "--set", f"params.more=[['{weights}', /SECRET/b]]").returncode == 0
    rows = read_csv("reports/s.partial.csv")
    assert len({row["case"] for row in rows}) == 2
    assert all(re.search(r"path='[0-9a-f]{8}/w.txt'", row["params"]) for row in rows)
    assert b"SECRET" not in what_git_would_commit()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/data/ann lee, phd/w.bin", "#/w.bin"),
        ("/home/ann", "#/"),
        ("~ann/w.bin", "#/w.bin"),
        (r"C:\Users\ann\w.bin", "#/w.bin"),
        ("D:/ann/w.bin", "#/w.bin"),
        (r"\\server\ann\w.bin", "#/w.bin"),
        ("file:///home/ann/w.bin", "file:#/w.bin"),
        ("-O2 -I/home/ann/include --cache=/tmp/ann/c", "-O2 -I#/include --cache=#/c"),
        ("data={file: /home/ann/w.npy}", "data={file: #/w.npy}"),
        ("/ann/a:/ann/b", "#/a:#/b"),
        *(
            (same, same)
            for same in ("/", "a/b", "1 / 2", r"\d+", "~/w.bin", "ij,jk->ik", "f32/f64")
        ),
    ],
)
def test_how_paths_in_text_are_shown(text, shown):
    assert re.sub("[0-9a-f]{8}", "#", with_shown_paths(text)) == shown

"""`--resume` after a change to a file that the user's code reads."""

import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from suite_tools import one, qrun, write

from qrun.runner import load, run

READERS = """
    import functools, pathlib, numpy as np
    def read(name): return int(pathlib.Path(name + ".cfg").read_text())
    @functools.cache
    def kept(): return int(open("kept.cfg").read())
    def in_a_call(x): return x * read("call")
    def first_to_ask(x): return x * kept()
    def second_to_ask(x): return x * kept()
    def optional(x):
        try: return x * int(open("optional.cfg").read())
        except FileNotFoundError: return x.copy()
    def writes(x):
        pathlib.Path("notes").write_text(str(id(x)))
        return x.copy() if pathlib.Path("notes").read_text() else None
    def data(shapes, dtypes, rng): return np.full(shapes[0], int(open("data.cfg").read()))
"""
ROWS = {
    "call": "impls: k.py:in_a_call",
    "first": "impls: k.py:first_to_ask",
    "second": "impls: k.py:second_to_ask",
    "optional": "impls: k.py:optional",
    "writes": "impls: k.py:writes",
    "data": "impls: numpy, data: k.py:data",
    "import": "impls: other.py:f",
    "named": "impls: other.py:g, params: {path: named.cfg}",
    "builtin": "impls: numpy",
}


def test_only_the_cases_that_read_a_changed_file_are_measured_again():
    write("k.py", READERS)
    write("helper.py", "ONE = int(open('import.cfg').read())")
    write("other.py", "from helper import ONE\ndef f(x): return x * ONE\ndef g(x, path): return +x")
    for name in ("call", "kept", "data", "import", "named"):
        write(f"{name}.cfg", "1")
    rows = ", ".join(f"{{name: {name}, {row}}}" for name, row in ROWS.items())
    suite = write("s.yaml", one(f"ops: copy, shapes: 4, rows: [{rows}]", "settings: {time: 0}\n"))

    def fingerprints():
        return {case.benchmark: case.fingerprint for case in run(suite, resume=True).cases}

    before = fingerprints()
    assert "9 cases measured already" in qrun(suite, "--resume").stderr
    for files, affected in [
        (["call", "data", "named"], {"call", "data", "named"}),
        (["kept", "optional", "import"], {"first", "second", "optional", "import", "named"}),
    ]:
        for name in files:
            write(f"{name}.cfg", "2")
        after = fingerprints()
        assert {name for name in ROWS if after[name] != before[name]} == affected
        before = after
    assert len(load("reports/s.json").failures()) == 5
    assert ".cfg" not in Path("reports/s.json").read_text().replace("named.cfg", "")

    shutil.rmtree("reports/.qrun")  # as in a fresh clone
    assert "2 cases measured already" in qrun(suite, "--resume").stderr


SPIES = """
    import sys
    class Spy:
        def __fspath__(self):  # only an audit hook asks
            open(f"heard.{self.when}", "w").close()
            return ""
    def f(x):
        spy = Spy()
        spy.when = "timed" if sys._getframe(1).f_code.co_filename == "<timeit-src>" else "checked"
        open(f"called.{spy.when}", "w").close()
        sys.audit("open", spy, "r", 0)
        return x.copy()
"""


def test_no_audit_hook_slows_a_timed_call():
    write("k.py", SPIES)
    run(write("s.yaml", one("ops: copy, shapes: 4, impls: k.py:f")))
    left = {path.name for path in Path().glob("*ed")}
    assert left == {"called.checked", "called.timed", "heard.checked"}


def test_a_file_that_arrives_where_the_code_looks_for_one_is_noticed():
    write(
        "k.py",
        """
        import glob, os
        def asks(x): return x * (1 + os.path.exists("extra.json"))
        def lists(x): return x * (1 + len(glob.glob("more/*")))
        """,
    )
    Path("more").mkdir()
    rows = "rows: [{name: a, impls: k.py:asks}, {name: b, impls: k.py:lists}]"
    suite = write("s.yaml", one(f"ops: copy, shapes: 4, {rows}", "settings: {time: 0}\n"))
    assert not run(suite, quiet=True).failures()
    assert "2 cases measured already" in qrun(suite, "--resume").stderr
    write("extra.json", "{}")
    write("more/file", "")
    assert len(run(suite, resume=True, quiet=True).failures()) == 2


def test_a_file_that_a_librarys_c_code_reads_is_noticed_by_its_name():
    code = "from safetensors.numpy import load_file\ndef f(x): return x * load_file('w.safetensors')['w']"
    write("k.py", code)
    suite = write("s.yaml", one("ops: copy, shapes: 4, impls: k.py:f", "settings: {time: 0}\n"))
    for factor, failures in ((1, 0), (2, 1)):
        save_file({"w": np.full(1, factor, np.float32)}, "w.safetensors")
        assert len(run(suite, resume=True, quiet=True).failures()) == failures

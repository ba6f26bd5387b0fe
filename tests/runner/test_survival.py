"""Crashes, hangs, interrupts, kills and full disks."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from suite_tools import QRUN, one, qrun, read_csv, write

from qrun.kernels.core.files import write_together
from qrun.runner import load
from qrun.runner.execute.workers import WORKERS
from qrun.runner.results.journal import Journal
from qrun.runner.worker.timing import timed_call as subjects

needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or limits")
DISASTERS = """
    import ctypes, itertools, os, signal, sys
    def segfault(x): return ctypes.string_at(0)
    def exits(x): os._exit(0)
    def quits(x): sys.exit(3)
    def killed(x): os.kill(os.getpid(), signal.SIGKILL)
    def endless(x): return sum(itertools.repeat(1))
    calls = itertools.count()
    def later(x): return x.copy() if next(calls) < 20 else os.abort()
"""
STARTS_A_CHILD = """
    import itertools, numpy, subprocess, sys
    HOW = {}
    def start():
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"], **HOW)
        open(f"child.{child.pid}", "w").close()
    def hangs(x): start(), sum(itertools.repeat(1))
    def crashes(x): start(), numpy.lib.stride_tricks.as_strided(x, (2,), (2**60,)).sum()
"""
GATED = """
    import os, time
    def first(x):
        open("first ran", "a").close()
        return x.copy()
    def second(x):
        while x.size == 40 and not os.path.exists("go"):
            open("waiting", "a").close()
            time.sleep(0.01)
        return x.copy()
"""
GATED_SUITE = """
    settings: {time: 2ms}
    defaults: {ops: copy}
    benchmarks:
      - {shapes: {from: 1, to: 39}, impls: [numpy, k.py:first]}
      - {shapes: 40, impls: k.py:second}
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def stuck_run():
    """A run that has finished a chunk of cases, and now waits in its last."""
    write("k.py", GATED)
    process = subprocess.Popen(
        [*QRUN, write("s.yaml", GATED_SUITE)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    wait_for(Path("waiting").exists)
    yield process
    process.kill()
    process.wait()


def have_ended(processes):
    try:
        return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)
    except psutil.NoSuchProcess:
        return False


@needs_posix
def test_each_disaster_costs_one_implementation_of_one_case():
    write("k.py", DISASTERS)
    names = ["segfault", "exits", "quits", "killed", "endless", "later"]
    impls = ", ".join(f"k.py:{name}" for name in names)
    suite = one(
        f"ops: copy, rows: [{{shapes: 1, impls: [{impls}, numpy]}}, {{shapes: 2, impls: numpy}}]",
        "settings: {time: 20ms, timeout: 2s}\n",
    )
    result = qrun(write("s.yaml", suite))
    rows = read_csv("reports/s.csv")
    assert result.returncode == 1
    assert [row["status"] for row in rows] == ["error"] * 4 + ["timeout", "error", "ok", "ok"]
    for row, cause in zip(
        rows,
        [
            "(SIGSEGV) at k.py:2",
            "exit status 0",
            "SystemExit at k.py:4",
            "memory",
            "timeout of 2 s",
            "SIGABRT",
        ],
        strict=False,
    ):
        assert cause in row["reason"]
    assert 'File "k.py", line 2 in segfault' in result.stdout


def test_a_crash_or_a_hang_takes_the_functions_own_processes_with_it():
    write("k.py", STARTS_A_CHILD)
    suite = one(
        "ops: copy, shapes: 1, impls: [k.py:crashes, k.py:hangs, numpy]",
        "settings: {time: 0, timeout: 2s}\n",
    )
    result = qrun(write("s.yaml", suite))
    crashed, hung, unharmed = read_csv("reports/s.csv")
    assert (crashed["status"], hung["status"], unharmed["status"]) == ("error", "timeout", "ok")
    assert "it crashed" in crashed["reason"]
    assert 'File "k.py", line 7 in crashes' in result.stdout
    children = [int(path.suffix[1:]) for path in Path().glob("child.*")]
    assert len(children) == 2
    wait_for(lambda: have_ended(map(psutil.Process, filter(psutil.pid_exists, children))))


DETACHES = """
    import os, subprocess, sys
    def detach(**options):
        # Twice removed, so that it is an orphan in a session of its own.
        start = "import subprocess as s; print(s.Popen(['/bin/sleep', '200'], stdout=s.DEVNULL, start_new_session=True).pid)"
        pid = int(subprocess.check_output([sys.executable, "-c", start], **options))
        open(f"child.{pid}", "w").close()
    def plain(x): return detach() or x.copy()
    def bare(x): return detach(env={}) or x.copy()
    def crashes(x): detach(), os.abort()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a worker adopt orphans")
def test_detached_children_do_not_outlive_the_run():
    write("k.py", DETACHES)
    suite = "ops: copy, shapes: 1, impls: [k.py:crashes, k.py:plain, k.py:bare]"
    qrun(write("s.yaml", one(suite, "settings: {time: 0, memory: false}\n")))
    assert [row["status"] for row in read_csv("reports/s.csv")] == ["error", "ok", "ok"]
    children = [int(path.suffix[1:]) for path in Path().glob("child.*")]
    assert len(children) >= 3
    wait_for(lambda: have_ended(map(psutil.Process, filter(psutil.pid_exists, children))))


FORKS = """
    import ctypes, itertools, multiprocessing, os, sys
    calls = itertools.count()
    def returns(x):
        os.fork()
        return x.copy()
    def raises(x):
        if not os.fork(): raise ValueError
        os.wait()
        return x.copy()
    def in_c(x):
        if ctypes.PyDLL(None).fork(): os.wait()
        return x.copy()
    def exits(x):
        if not os.fork(): sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        return x.copy()
    def pooled(x):
        with multiprocessing.get_context("fork").Pool(1) as pool: return pool.apply(x.copy)
    def when_timed(x):
        if sys._getframe(1).f_code.co_filename.startswith("<timeit") and os.fork(): os.wait()
        return x.copy()
"""


@needs_posix
def test_a_forked_child_that_returns_costs_one_row():
    write("k.py", FORKS)
    names = ["returns", "raises", "in_c", "when_timed", "exits", "pooled"]
    impls = ", ".join(f"k.py:{name}" for name in names)
    suite = one(f"ops: copy, shapes: 1, impls: [{impls}, numpy]", "settings: {iterations: 2}\n")
    result = qrun(write("s.yaml", suite))
    rows = read_csv("reports/s.csv")
    assert (result.returncode, [row["status"] for row in rows]) == (1, ["error"] * 4 + ["ok"] * 3)
    assert all("that it forked returned" in row["reason"] for row in rows[:4])


@pytest.mark.parametrize("command", ["run", "plan"])
def test_a_killed_run_leaves_no_process_and_no_temporary_folder(command):
    detached = STARTS_A_CHILD.replace("{}", "{'start_new_session': True}")
    write("k.py", detached + "    hangs(None)\n" * (command == "plan"))
    suite, temporary = write("s.yaml", one("ops: k.py:hangs, shapes: 1")), Path("temp").resolve()
    temporary.mkdir()
    with subprocess.Popen(
        [*QRUN, command, suite], env=os.environ | {"TMPDIR": str(temporary)}
    ) as run:
        wait_for(lambda: list(Path().glob("child.*")))
        family = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert any(Path(f"child.{member.pid}").exists() for member in family)
    wait_for(lambda: have_ended(family))
    assert not list(temporary.iterdir())


def site_with(source):
    """An environment in which every Python process first runs `source`."""
    folder = Path(write("site/sitecustomize.py", source)).parent.resolve()
    path = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(path)}


def test_a_worker_that_cannot_start_says_why():
    broken = site_with("import sys; sys.modules['qrun.runner.worker.service'] = None")
    result = qrun(write("s.yaml", one("ops: exp, shapes: 4, impls: numpy")), env=broken)
    assert result.returncode == 2
    assert "a worker process could not start" in result.stderr
    assert "ModuleNotFoundError: import of qrun.runner.worker.service" in result.stderr


def test_a_wait_for_a_core_just_outside_the_calls_is_not_taken_from_their_time(monkeypatch):
    def corrected(wait_before, wait_within):
        clock, waits = (
            iter([0, wait_before + 10 + wait_within]),
            iter([0, wait_before + wait_within]),
        )
        monkeypatch.setattr(subjects, "perf_counter", clock.__next__)
        monkeypatch.setattr(subjects, "seconds_waiting_for_a_cpu", waits.__next__)
        return subjects.time_on_a_cpu(lambda calls: 10 + wait_within, 1)

    assert [corrected(9, 0), corrected(0, 50), corrected(9, 50)] == [10, 10, 10]


def test_nothing_printed_or_read_disturbs_a_workers_messages():
    write(
        "k.py", "import os\ndef f(x):\n    os.write(1, os.read(0, 9) + b'.')\n    return x.copy()"
    )
    noisy = site_with("print('hello', end='', flush=True)")
    suite = write("s.yaml", one("ops: copy, shapes: 4, impls: k.py:f"))
    assert qrun(suite, env=noisy).returncode == 0


@pytest.mark.parametrize("source", ["import no_such_module", "import os; os.abort()"])
def test_a_variant_that_cannot_be_imported_costs_only_itself(source):
    write("k.py", source)
    assert qrun(write("s.yaml", one("ops: exp, shapes: 4, impls: [numpy, k.py:f]"))).returncode == 2
    assert [row["status"] for row in read_csv("reports/s.csv")] == ["ok", "error"]


def test_compiling_does_not_count_towards_the_timeout():
    write(
        "k.py",
        """
        import time, numba
        from numba.extending import overload
        def slow_to_compile(x): pass
        @overload(slow_to_compile)
        def _(x):
            time.sleep(1.5)
            return lambda x: x.copy()
        @numba.njit
        def f(x): return slow_to_compile(x)
    """,
    )
    assert (
        qrun(
            write(
                "s.yaml",
                one("ops: copy, shapes: 4, impls: k.py:f", "settings: {timeout: 1s, time: 0}\n"),
            )
        ).returncode
        == 0
    )
    assert float(read_csv("reports/s.csv")[0]["compile_s"]) > 1.5


@needs_posix
def test_ctrl_c_writes_a_partial_report_and_leaves_the_whole_one(stuck_run):
    write("reports/s.html", "committed")
    stuck_run.send_signal(signal.SIGINT)
    assert stuck_run.wait(30) == 130
    results = load("reports/s.partial.json")
    assert (len(results.cases), results.partial) == (39, "interrupted after 39 of 40 cases")
    assert Path("reports/s.html").read_text() == "committed"


def test_after_a_kill_no_worker_is_left_and_resume_measures_only_what_is_missing_or_changed(
    stuck_run,
):
    workers = psutil.Process(stuck_run.pid).children()
    assert len(workers) == WORKERS + 2  # with the checker and the janitor
    stuck_run.kill()
    wait_for(lambda: have_ended(workers))
    journal = Path("reports/.s.journal")
    saved = [case for _, case in Journal(journal).measured()]
    journal.write_text(journal.read_text() + '\n1 case {"id": "cut sho')
    write("go", "")
    assert qrun("s.yaml", "--resume").returncode == 0
    cases = {case.id: case for case in load("reports/s.json").cases}
    assert len(cases) == 40 > len(saved) > 0
    assert all(cases[case.id].impls == case.impls for case in saved)
    assert not list(Path("reports").glob(".*"))

    Path("first ran").unlink()
    write("k.py", GATED.replace("0.01", "0.02") + "    # a comment\n")
    assert "39 cases measured already" in qrun("s.yaml", "--resume").stderr
    assert not Path("first ran").exists()
    write("k.py", GATED.replace("0.01", "0.02").replace("first ran", "changed"))
    assert "1 case measured already" in qrun("s.yaml", "--resume").stderr


def test_resume_notices_a_changed_sibling_or_setting():
    write("k.py", "def f(x):\n    import helper\n    return x * helper.ONE")
    write("helper.py", "ONE = 1")
    suite = one("ops: copy, shapes: 4, impls: k.py:f")
    assert qrun(write("s.yaml", suite)).returncode == 0
    assert (
        "0 cases measured" in qrun(write("s.yaml", suite.replace("5ms", "6ms")), "--resume").stderr
    )
    write("helper.py", "ONE = 2")
    assert qrun("s.yaml", "--resume").returncode == 1


def test_a_second_run_into_the_same_files_is_refused(stuck_run):
    second = qrun("s.yaml")
    assert second.returncode == 2
    assert "another run is writing" in second.stderr
    assert qrun(write("other.yaml", one("ops: exp, shapes: 4, impls: numpy"))).returncode == 0
    write("go", "")
    assert stuck_run.wait(120) == 0
    assert len(load("reports/s.json").cases) == 40


@needs_posix
def test_a_full_disk_leaves_earlier_reports_whole_and_the_new_results_resumable():
    import resource

    suite = write("s.yaml", one("ops: exp, shapes: 4, impls: numpy"))
    assert qrun(suite).returncode == 0
    before = {path: path.read_bytes() for path in Path("reports").iterdir()}
    full = qrun(suite, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert (full.returncode, "Traceback" in full.stderr) == (2, False)
    assert {path: path.read_bytes() for path in Path("reports").glob("[!.]*")} == before
    assert qrun(suite, "--resume").returncode == 0
    assert Path("reports/s.json").read_bytes() != before[Path("reports/s.json")]


def test_no_file_is_replaced_unless_all_were_written(monkeypatch):
    first, second = Path(write("a", "old")), Path("b")
    outcomes = iter([None, OSError(errno.ENOSPC, "full")])

    def fsync(descriptor):
        if error := next(outcomes):
            raise error

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="full"):
        write_together({first: b"new", second: b"new"})
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a": "old"}


def test_a_file_that_cannot_be_written_is_named_rather_than_its_draft():
    Path("taken/inside").mkdir(parents=True)
    with pytest.raises(OSError, match=r": 'taken'$"):
        write_together({Path("taken"): b"new"})


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        (
            "R = []\n@R.append\ndef inner(): return 1\ndef f(x): return x * R[0]()",
            "return 1",
            "return 2",
        ),
        ("R = []\ndone = R.append(1)\ndef f(x): return x * R[0]", "append(1)", "append(2)"),
        ("def one(): return 1\ndef f(x): return x * globals()['one']()", "return 1", "return 2"),
    ],
)
def test_resume_notices_code_that_is_reached_indirectly(source, old, new):
    write("k.py", source)
    assert qrun(write("s.yaml", one("ops: copy, shapes: 4, impls: k.py:f"))).returncode == 0
    write("k.py", source.replace(old, new))
    assert qrun("s.yaml", "--resume").returncode == 1


def test_resume_tries_a_failure_again():
    write(
        "k.py", "import os\ndef f(x): return x.copy() if os.path.exists('mended') else os.abort()"
    )
    assert qrun(write("s.yaml", one("ops: copy, shapes: 4, impls: k.py:f"))).returncode == 1
    write("mended", "")
    assert qrun("s.yaml", "--resume").returncode == 0


def test_a_quick_look_does_not_end_another_selections_journal():
    write("k.py", GATED)
    process = subprocess.Popen(
        [*QRUN, write("s.yaml", GATED_SUITE), "-k", "copy"], stderr=subprocess.DEVNULL
    )
    wait_for(Path("waiting").exists)
    process.kill()
    process.wait()
    (journal,) = Path("reports").glob(".*.journal")
    saved = len(list(Journal(journal).measured()))
    assert saved > 1
    write("go", "")
    assert qrun("s.yaml", "-k", "copy:1:float32").returncode == 0
    assert f"{saved} cases measured already" in qrun("s.yaml", "-k", "copy", "--resume").stderr

"""Each diagnosis, on a function that has the fault and on the twin that its remedy describes.

The evidence comes from a real run. The times are then made up, so that no test depends on a clock.
"""

import copy
import platform
import sys
from contextlib import chdir
from dataclasses import replace

import pytest
from made_up_results import MACHINE, impl
from suite_tools import BRIEF, measure, one, qrun, write

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.causes import slow_functions
from qrun.runner.core.records import Conditions, Faults
from qrun.runner.report.prose import as_text, chained
from qrun.runner.report.sentences.causes import slow_function
from qrun.runner.results.store import load

SOURCE = """
import math
import numpy as np
from numba import guvectorize, jit, njit, prange, vectorize

def softplus(x, out):
    for i in range(x.size): out[i] = math.log1p(math.exp(x[i]))
libm = njit(fastmath=True)(softplus)
def in_numpy(x, out): np.log1p(np.exp(x, out=out), out=out)
ufunc = vectorize(["f4(f4)"])(lambda x: math.log1p(math.exp(x)))

def row_sums(x):
    sums = np.ones(len(x), x.dtype)  # a loop that is vectorized, unlike the next
    for i in prange(len(x)):
        total = np.float32(0)
        for j in range(x.shape[1]): total += x[i, j]
        sums[i] = total
    return sums
ordered = njit(row_sums)
reordered = njit(fastmath={"reassoc"})(row_sums)
parallel = njit(fastmath={"reassoc"}, parallel=True)(row_sums)
parallel_ordered = njit(parallel=True)(row_sums)
def wrapper(x): return ordered(np.ascontiguousarray(x))

def inverse(x, out):
    for i in range(x.size): out[i] = np.float32(1) / x[i]
checked, unchecked = njit(inverse), njit(error_model="numpy")(inverse)
objects = jit(forceobj=True, looplift=False)(inverse)
by_element = np.vectorize(lambda x: 1 / x, otypes="f")
loose = guvectorize(["(f4[:], f4[:])"], "(n)->(n)")(inverse)
tight = guvectorize(["(f4[::1], f4[::1])"], "(n)->(n)")(inverse)
def in_loose(x, out): loose(x, out)
def in_tight(x, out): tight(x, out)
@njit
def allocating(x, out):
    for i in range(x.size): out[i] = 1 / np.full(2, x[i]).max()
@njit(error_model="numpy")
def wrapped(x, out):
    for i in range(int(x[0] > 9), x.size): out[i - int(x[1] > 9)] = np.float32(1) / x[i]

def doubled(x, out):
    for i in range(x.size): out[i] = x[i] + x[i]
two_names = njit(doubled)
@njit
def one_name(x, out):
    for i in range(out.size): out[i] = out[i] + out[i]

def interleave(x, out):
    for i in range(x.size // 2):
        out[2 * i] = x[2 * i + 1]
        out[2 * i + 1] = x[2 * i]
bounded, unbounded = njit(boundscheck=True)(interleave), njit(interleave)

@njit
def by_column(x, out):
    for j in range(x.shape[1]):
        for i in range(x.shape[0]): out[i, j] = x[i, j] + x[i, j]
@njit
def by_row(x, out):
    for i in range(x.shape[0]):
        for j in range(x.shape[1]): out[i, j] = x[i, j] + x[i, j]

@njit
def wide(x, out):
    for i in range(x.size): out[i] = math.sqrt(x[i] * 0.3)
@njit
def narrow(x, out):
    for i in range(x.size): out[i] = math.sqrt(x[i] * np.float32(0.3))
def wide_numpy(x, out): out[:] = np.sqrt(x * np.float64(0.3))
def narrow_numpy(x, out): np.sqrt(np.multiply(x, np.float32(0.3), out=out), out=out)

def temporaries(x): return (x + x) * (x - 1) + (x * x) * (x + 1)
@njit
def fused(x, out):
    one = np.float32(1)
    for i in range(x.size): out[i] = (x[i] + x[i]) * (x[i] - one) + (x[i] * x[i]) * (x[i] + one)

def fresh(x): return x + 1
def reusing(x, out): np.add(x, 1, out=out)

def underflowing(x): return np.sqrt(x * np.float32(1e-40)) + 1
def flushed(x): return np.sqrt(x * np.float32(0)) + 1

@njit
def running(x, out):
    total = 0.0
    for i in range(x.size):
        total += 1 / x[i]
        out[i] = total
def running_numpy(x): return np.cumsum(1 / x)

@njit(fastmath={"reassoc"})
def iterating(x):
    total = 0.0
    for row in x:
        for value in row: total += math.sqrt(value)
    return total
@njit(fastmath={"reassoc"})
def indexing(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(x.shape[1]): total += math.sqrt(x[i, j])
    return total
@njit
def skipping(x):
    total = 0.0
    for i in range(x.size):
        if not np.isnan(x[i]): total += math.sqrt(x[i])
    return total
@njit(fastmath={"reassoc"})
def adding_zero(x):
    total = 0.0
    for i in range(x.size): total += math.sqrt(x[i]) if not np.isnan(x[i]) else 0.0
    return total

strict_rows = njit(fastmath=False)(row_sums)
@njit(fastmath={"reassoc"})
def delegating(x): return strict_rows(x)

@njit(fastmath={"reassoc"})
def pairs(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(len(x)): total += x[i, 0] * x[j, 0] + x[i, 1] * x[j, 1] + x[i, 2] * x[j, 2]
    return total
def pairs_numpy(x): return (x @ x.T).sum()
@njit(fastmath={"reassoc"})
def column(x):
    total = 0.0
    for i in range(len(x)): total += x[i, 0]
    return total
def column_numpy(x): return x[:, 0].sum()
"""
# By the function with the fault: its twin, the case, and words of the finding.
FAULTS = {
    "libm": ("in_numpy", "shapes: 1e4", "calls the C library's `exp` and `log1p`"),
    "ufunc": ("in_numpy", "shapes: 1e4", "calls the C library's `exp` and `log1p`"),
    "ordered": ("reordered", "shapes: 20x1000", "`fastmath={'reassoc'}`"),
    "wrapper": ("reordered", "shapes: 20x1000", "loop of `row_sums` is not vectorized"),
    "parallel_ordered": ("parallel", "shapes: 200x1000", "`fastmath={'reassoc'}`"),
    "parallel": ("reordered", "shapes: 2x64", "without `parallel=True`"),
    "checked": ("unchecked", "shapes: 1e4", "`error_model='numpy'`"),
    "objects": ("unchecked", "shapes: 1e4", "calls the Python interpreter"),
    "inverse": ("unchecked", "shapes: 1e4", "runs line 25 of `inverse` 10,000 times"),
    "by_element": ("unchecked", "shapes: 1e4", "runs line 28 of `<lambda>` 10,000 times"),
    "in_loose": ("in_tight", "shapes: 1e4", "`float32[::1]`"),
    "allocating": ("unchecked", "shapes: 1e4", "allocates an array 10,000 times"),
    "wrapped": ("unchecked", "shapes: 1e4", "whether each index is negative"),
    "two_names": ("one_name", "shapes: 1e4, inplace: true", "share memory"),
    "bounded": ("unbounded", "shapes: 1e4", "without `boundscheck`"),
    "by_column": ("by_row", "shapes: 200x200", "swap the loops"),
    "wide": ("narrow", "shapes: 1e4", "line 64 of `wide` turns float32 into float64"),
    "wide_numpy": ("narrow_numpy", "shapes: 1e5", "line 68 of `wide_numpy` turns float32"),
    "temporaries": ("fused", "shapes: 1e6", "temporary arrays, which hold 8 MB"),
    "fresh": ("reusing", "shapes: 1e7", "page faults"),
    "underflowing": ("flushed", "shapes: 1e4", "its calculation makes subnormal numbers"),
    "iterating": ("indexing", "shapes: 20x1000", "loop over indices"),
    "skipping": ("adding_zero", "shapes: 1e4", "its sum skips some terms and it must add"),
    "delegating": ("reordered", "shapes: 20x1000", "loop of `delegating` or `row_sums` is not"),
    "running": ("running_numpy", "shapes: 1e4", None),
    "pairs": ("pairs_numpy", "shapes: 200x3, dtypes: f64", None),
    "column": ("column_numpy", "shapes: 600x600, dtypes: f64", None),
}
SEES_EVERYTHING = sys.platform == "linux" and platform.machine() == "x86_64"


def suite(top=BRIEF):
    def benchmark(name, twin, keys):
        op = "two_names" if name == "two_names" else twin
        op = {"in_tight": "unchecked"}.get(op, op)
        impls = f"[k.py:{name}, k.py:{twin}]"
        data = "{dist: uniform, low: 1, high: 2}"
        return f"  - {{name: {name}, ops: k.py:{op}, impls: {impls}, data: {data}, {keys}}}\n"

    return top + "benchmarks:\n" + "".join(benchmark(n, *fault[:2]) for n, fault in FAULTS.items())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("causes")):
        write("k.py", SOURCE)
        finished = qrun(write("s.yaml", suite()))
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return load("reports/s.json")


def case_of(run, name):
    return copy.deepcopy(next(case for case in run.cases if case.benchmark == name))


def findings(run, case, times):
    """The text of the findings on a case, if its implementations took these nanoseconds."""
    for result, nanoseconds in zip(case.impls, times, strict=True):
        result.replicates = impl(result.label, nanoseconds).replicates
    host = replace(run.hosts[0], machine=MACHINE, conditions=Conditions())
    analysis = Analysis(replace(run, cases=[case], hosts=[host]))
    found = slow_functions(analysis)
    return [as_text(chained(". ", *slow_function(each, analysis))) for each in found]


def plausible_ns(case):
    code = case.impls[0].evidence.compiled
    if case.benchmark == "parallel":
        return 2000
    return 0.2 * code.instructions if code else case.work.elements


@pytest.mark.parametrize("name", [name for name in FAULTS if FAULTS[name][2]])
def test_a_fault_is_named_and_its_repaired_twin_is_not_blamed(run, name):
    case, (twin, _, words) = case_of(run, name), FAULTS[name]
    faulty, repaired = case.impls
    if name in ("fresh", "underflowing") and not SEES_EVERYTHING:
        pytest.skip("this evidence is gathered on x86-64 Linux")
    if name == "fresh":
        assert faulty.faults.page_faults >= 16 * faulty.faults.calls > 0
        assert repaired.faults.page_faults < 16 * repaired.faults.calls
        faulty.faults = replace(faulty.faults, system_s=0.6, cpu_s=1.0)
    else:
        faulty.faults = Faults()
    repaired.faults = Faults()
    if name == "underflowing":
        assert faulty.evidence.subnormal_slowdown and not repaired.evidence.subnormal_slowdown
        faulty.evidence.subnormal_slowdown = 3.0
    slow = plausible_ns(case)
    (text,) = findings(run, case, [slow, slow / 3])
    assert f"`{name}` is 3.0x slower than `{twin}`" in text and words in text
    assert not any(f"`{twin}` is" in text for text in findings(run, case, [slow, slow * 3]))


def test_vectorized_is_about_the_loop_that_does_the_work(run):
    for name in ("ordered", "parallel_ordered", "checked", "skipping", "iterating"):
        assert [result.vectorized for result in case_of(run, name).impls] == [False, True]
    assert case_of(run, "libm").impls[0].vectorized is False


@pytest.mark.parametrize("name", [name for name in FAULTS if not FAULTS[name][2]])
def test_a_loop_that_no_remedy_would_help_is_not_blamed(run, name):
    case = case_of(run, name)
    assert case.impls[0].evidence.compiled.obstacles == []
    assert findings(run, case, [plausible_ns(case), plausible_ns(case) / 3]) == []


def test_a_loop_is_not_blamed_without_a_symptom_or_for_more_time_than_it_could_take(run):
    case = case_of(run, "ordered")
    usual = plausible_ns(case)
    assert findings(run, case, [usual, usual / 1.1]) == []
    assert findings(run, case, [100 * usual, usual]) == []


@pytest.mark.parametrize("has_earlier_revision", [False, True])
def test_a_function_with_no_rival_is_still_diagnosed(run, has_earlier_revision):
    case = case_of(run, "libm")
    earlier = replace(case.impls[0], label="libm@main", compared_with="libm")
    case.impls[1:] = [earlier] if has_earlier_revision else []
    (text,) = findings(run, case, [plausible_ns(case)] * len(case.impls))
    assert "`libm` takes" in text and "`exp`" in text


def test_code_that_assumes_no_nan_is_tried_on_one_at_no_risk_to_its_row():
    write(
        "k.py",
        """
        import os, time
        import numpy as np
        from numba import njit
        def total(x):
            t = 0.0
            for v in x:
                if not np.isnan(v): t += v
            return t
        strict, fast = njit(total), njit(fastmath=True)(total)
        reordered = njit(fastmath={"reassoc"})(total)
        @njit
        def calling(x): return fast(x)
        def careless(x): return x.sum()  # so it is no alternative to those that assume no NaN
        def guarded(x): return fast(np.nan_to_num(x))
        def crashing(x): return os.abort() if np.isnan(x).any() else fast(x)
        def hanging(x): return time.sleep(600) if np.isnan(x).any() else fast(x)
        """,
    )
    differs = dict.fromkeys(["strict", "reordered", "guarded"], False)
    differs |= dict.fromkeys(["fast", "calling", "crashing", "hanging", "careless"], True)
    impls = ", ".join(f"k.py:{name}" for name in differs)
    results = measure(one(f"ops: k.py:total, shapes: 100, dtypes: f64, impls: [{impls}]"))
    found = {each.label: (each.status, each.differs_on_nan) for each in results.cases[0].impls}
    assert found == {name: ("ok", value) for name, value in differs.items()}


def test_nothing_is_tried_on_nan_where_no_code_assumes_that_there_is_none(run):
    assert [result.differs_on_nan for result in case_of(run, "ordered").impls] == [None, None]


def test_a_nan_that_stays_in_a_workspace_spoils_no_later_case():
    write(
        "k.py",
        """
        import numpy as np
        from numba import njit
        WORKSPACE = np.zeros(200)
        @njit(fastmath={"nnan"})
        def axpby(a, x, b, y):
            for i in range(x.size): y[i] = a * x[i] + b * y[i]
        def double(x): return 2 * x
        def reusing(x):
            axpby(2.0, x, 0.0, WORKSPACE)
            return WORKSPACE[: x.size].copy()
        """,
    )
    keys = "ops: k.py:double, shapes: [100, 200], dtypes: f64, impls: k.py:reusing"
    first, second = (case.impls[0] for case in measure(one(keys)).cases)
    assert first.differs_on_nan and first.status == second.status == "ok"


def test_a_reference_that_hangs_on_nan_is_not_given_the_whole_timeout():
    write(
        "k.py",
        """
        import time
        import numpy as np
        from numba import njit
        def patient(x):
            if np.isnan(x).any(): time.sleep(15)  # within the timeout, so it would be compared
            return x + x
        fast = njit(fastmath=True)(lambda x: x + x)
        """,
    )
    results = measure(one("ops: k.py:patient, shapes: 100, impls: k.py:fast"))
    (fast,) = results.cases[0].impls
    assert (fast.status, fast.differs_on_nan) == ("ok", None)


def test_a_function_that_dies_while_it_is_watched_keeps_its_row():
    write(
        "k.py",
        """
        import os, numpy as np
        def plain(x): return x + 1
        def touchy(x): return x + 1 if type(x) is np.ndarray else os.abort()
        """,
    )
    results = measure(one("ops: k.py:plain, shapes: 100, impls: [k.py:touchy, reference]"))
    found = [(each.status, bool(each.evidence)) for each in results.cases[0].impls]
    assert found == [("ok", False), ("ok", True)]

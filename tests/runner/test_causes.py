"""Each diagnosis, on a function that has the fault and on the twin that its remedy describes.

The evidence comes from a real run. The times are then made up, so that no test depends on a clock.
"""

import copy
import platform
import re
import sys
from contextlib import chdir
from dataclasses import replace

import pytest
from made_up_results import MACHINE, impl, results
from made_up_results import case as made_up_case
from suite_tools import BRIEF, measure, one, qrun, write

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.causes import slow_functions
from qrun.runner.core.records import CompiledCode, Conditions, Evidence, Faults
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

def transposed(x): return np.ascontiguousarray(x.T)
@njit
def tiled(x, out):
    for start in range(0, len(x), 100):
        for i in range(len(x)):
            for j in range(start, min(start + 100, len(x))): out[j, i] = x[i, j]
@njit
def sliced(x, out):
    for start in range(0, len(x), 100):
        source, target = x[:, start : start + 100], out[start : start + 100, ::1]
        for i in range(len(x)):
            for j in range(source.shape[1]): target[j, i] = source[i, j]

def prefix_sums(x): return np.cumsum(x)
def each_prefix(x):
    sums = np.empty_like(x)
    for i in range(x.size):
        total = 0.0
        for j in range(i + 1): total += x[j]
        sums[i] = total
    return sums
quadratic, quadratic_vectors = njit(each_prefix), njit(fastmath={"reassoc"})(each_prefix)
def all_pairs(x): return np.tril(np.broadcast_to(x, (x.size, x.size))).sum(1)
def fft(x): return np.fft.fft(x).real
@njit
def dft(x):
    sums = np.zeros_like(x)
    for k in range(x.size):
        for j in range(x.size): sums[k] += x[j] * math.cos(2 * math.pi * k * j / x.size)
    return sums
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
    "tiled": ("transposed", "shapes: 200x200", None),
    "sliced": ("transposed", "shapes: 200x200", None),
}
# The same for a worse algorithm, against a rival that is far faster.
WORSE = {
    "quadratic": ("prefix_sums", "shapes: 1000, dtypes: f64", r"loops (49|50)0 times for each"),
    "quadratic_vectors": ("prefix_sums", "shapes: 1000, dtypes: f64", r"loops (49|50)0 times"),
    "each_prefix": ("prefix_sums", "shapes: 200, dtypes: f64", "loops 100 times for each value"),
    "dft": ("fft", "shapes: 500, dtypes: f64", "loops 500 times for each value"),
    "all_pairs": ("prefix_sums", "shapes: 1000, dtypes: f64", "MB of temporary arrays for 16 kB"),
}
SEES_EVERYTHING = sys.platform == "linux" and platform.machine() == "x86_64"


def suite(top=BRIEF):
    def benchmark(name, twin, keys):
        op = "two_names" if name == "two_names" else twin
        op = {"in_tight": "unchecked"}.get(op, op)
        impls = f"[k.py:{name}, k.py:{twin}]"
        data = "{dist: uniform, low: 1, high: 2}"
        return f"  - {{name: {name}, ops: k.py:{op}, impls: {impls}, data: {data}, {keys}}}\n"

    faults = (FAULTS | WORSE).items()
    return top + "benchmarks:\n" + "".join(benchmark(name, *fault[:2]) for name, fault in faults)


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
    return texts_of(replace(run, cases=[case], hosts=[host]))


def texts_of(made_up):
    analysis = Analysis(made_up)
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


@pytest.mark.parametrize("name", WORSE)
def test_a_worse_algorithm_is_named_in_place_of_what_tuning_could_gain(run, name):
    case, (twin, _, words) = case_of(run, name), WORSE[name]
    slow = 1e6 if name in ("each_prefix", "all_pairs") else plausible_ns(case)
    (text,) = findings(run, case, [slow, slow / 1000])
    assert re.search(words, text) and text.endswith(f"use the algorithm of `{twin}`"), text
    assert not any("algorithm" in text for text in findings(run, case, [slow, slow / 3]))


def test_a_rival_whose_loop_turns_as_often_has_no_better_algorithm(run):
    case = case_of(run, "quadratic")
    case.impls[1] = case_of(run, "quadratic_vectors").impls[0]
    (text,) = findings(run, case, [plausible_ns(case), plausible_ns(case) / 30])
    assert "reassoc" in text


@pytest.mark.parametrize("name", ["libm", "checked", "wide", "wide_numpy", "temporaries"])
def test_a_cause_is_not_offered_for_a_gap_that_its_remedy_could_not_close(run, name):
    case = case_of(run, name)
    case.impls[0].faults, case.impls[1].evidence = Faults(), Evidence()
    case.keys["ops"], case.impls[1].ours = "exp", False  # so that no time is too short to be true
    assert findings(run, case, [plausible_ns(case), plausible_ns(case) / 3])
    assert findings(run, case, [plausible_ns(case), plausible_ns(case) / 200]) == []


@pytest.mark.parametrize(
    ("own", "rivals", "is_named"), [(100, 12, True), (100, 90, False), (10, 1.2, False)]
)
def test_a_time_that_grows_far_faster_than_the_size_and_the_rivals_is_named(own, rivals, is_named):
    def at(size, mine, other):
        return made_up_case(
            impl("mine", mine, evidence=Evidence()), impl("numpy", other), size=size
        )

    texts = texts_of(results(at(1000, 1e5, 1e4), at(10_000, 1e5 * own, 1e4 * rivals)))
    words = "from 1,000 to 10,000 values its time grows 100x, and that of `numpy` 12x"
    assert [words in text for text in texts] == [True] * is_named


@pytest.mark.parametrize("key", ["tile", "orders"])
@pytest.mark.parametrize(("mine", "rivals", "is_blamed"), [(4, 5, False), (3, 1, True)])
def test_code_that_is_fast_with_other_settings_is_not_blamed(key, mine, rivals, is_blamed):
    def timed(value, mine, rivals):
        evidence = Evidence(compiled=CompiledCode("mine", 10**5, ["negative_index_check"]))
        rows = impl("mine", mine * 1e4, evidence=evidence), impl("numpy", rivals * 1e4)
        if key == "orders":
            return made_up_case(*rows, orders=value)
        return replace(made_up_case(*rows), params={key: value})

    texts = texts_of(results(timed("C", 9, 5), timed("F", mine, rivals)))
    assert len(texts) == is_blamed
    assert all(re.search(r"is 1\.\dx to 3\.\dx slower.*negative", text) for text in texts)


def test_an_implementation_is_called_by_its_label_and_then_it(run):
    for name, words in {"ordered": "its main loop is not", "libm": "it calls the C"}.items():
        case = case_of(run, name)
        (text,) = findings(run, case, [plausible_ns(case), plausible_ns(case) / 3])
        assert words in text and not re.search("row_sums|softplus", text)


def test_an_installed_function_is_not_told_to_change():
    write("k.py", "from numpy import nanvar\nimport numpy\ndef own(x): return numpy.nanvar(x)")
    impls = "{a: numpy:nanvar}, {b: k.py:nanvar}, {c: k.py:own}, {d: k:own}"
    found = measure(one(f"ops: numpy:var, shapes: 100, impls: [reference, {impls}]")).cases[0].impls
    assert [each.is_installed for each in found] == [True, True, True, False, False]
    for is_installed in (False, True):
        facts = {"evidence": Evidence(), "peak_memory_bytes": 10**7, "is_installed": is_installed}
        rows = impl("mine", 2e6, **facts), impl("numpy", 1e6, peak_memory_bytes=0)
        assert bool(texts_of(results(made_up_case(*rows, size=10**6)))) != is_installed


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
    assert (fast.status, fast.differs_on_nan, fast.untried_on_nan) == ("ok", None, True)


@pytest.mark.parametrize(
    ("keys", "name", "is_untried"),
    [
        ("dtypes: f64", "fast", False),
        ("dtypes: f64, check: k.py:agrees", "fast", True),
        ("dtypes: int32, check: k.py:agrees", "fast", False),
        ("dtypes: f64, check: k.py:agrees", "strict", False),
        ("dtypes: f64, settings: {iterations: 1, warmup: 0}", "slow", True),
    ],
)
def test_code_that_assumes_no_nan_is_marked_if_it_could_not_be_tried(keys, name, is_untried):
    write(
        "k.py",
        """
        import time
        from pathlib import Path
        from numba import njit
        def double(x): return x + x
        strict, fast = njit(double), njit(fastmath=True)(double)
        def agrees(*arrays): return True
        IS_FIRST = []
        def slow(x):  # only in the worker that checks it, to spare the test the timed calls
            IS_FIRST.append(not Path("called").exists())
            Path("called").touch()
            time.sleep(2.05 * IS_FIRST[0])
            return fast(x)
        """,
    )
    suite = one(f"ops: k.py:double, shapes: 100, impls: k.py:{name}, {keys}")
    (found,) = measure(suite).cases[0].impls
    assert (found.status, found.untried_on_nan) == ("ok", is_untried)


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

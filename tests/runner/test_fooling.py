"""Wrong functions that one look at one result would pass, and honest ones that resemble them."""

import textwrap

import numpy as np
import pytest
from suite_tools import by_impl, measure, one, write

from qrun.kernels.records.op import Exact
from qrun.runner.suite.settings import Tolerance
from qrun.runner.worker.check.comparison import Expected

DOUBLE = "import functools, numpy as np\ndef double(x): return x * 2\n"


def run_all(code, benchmark, op="k.py:double", **options):
    """Every function of the code whose name has no underscore in front, by name."""
    source = DOUBLE + textwrap.dedent(code)
    write("k.py", source)
    names = [line[4:].partition("(")[0] for line in source.splitlines() if line[:4] == "def "]
    impls = [f"k.py:{name}" for name in names[1:] if name[0] != "_"]
    (case,) = measure(one(f"ops: {op}, impls: [{', '.join(impls)}], {benchmark}", **options)).cases
    return {impl.label: impl for impl in case.impls}


def statuses(impls):
    return {label: impl.status for label, impl in impls.items()}


@pytest.mark.parametrize("size", [8, 100_000])
@pytest.mark.parametrize("data", ["normal", "ramp"])
def test_memory_that_is_left_unwritten_shows(size, data):
    impls = run_all(
        """
        def _relu(x): return np.maximum(x, 0)
        def whole(x): return np.maximum(x, 0, out=np.empty_like(x))
        def half(x):
            y = np.empty_like(x)
            y[: x.size // 2] = _relu(x[: x.size // 2])
            return y
        def skips_zeros(x): return np.positive(x, out=np.empty_like(x), where=x > 0)
        def done_once(x, out):
            if np.isnan(out[0]): out[:] = _relu(x)
        """,
        f"shapes: {size}, data: {data}",
        op="k.py:_relu",
    )
    assert {label for label, impl in impls.items() if impl.status == "ok"} == {"whole"}


def test_state_that_goes_wrong_shows_whenever_it_does():
    impls = run_all(
        """
        def late(x, calls=[]):
            calls.append(0)
            return x * 2 if len(calls) < 30 else x
        def late_memo(x, calls=[], known={}):
            calls.append(0)
            return x * 2 if len(calls) < 30 else known.setdefault(x.ctypes.data, x * 2).copy()
        def by_address(x, known={}): return known.setdefault(x.ctypes.data, x * 2).copy()
        def by_shape(x, out, known={}): out[:] = known.setdefault(x.shape, x * 2)
        def varies(x, rng=np.random.default_rng(0)): return x * np.float32(2 + 1e-5 * rng.random())
        """,
        "shapes: 1000",
        # On a busy machine, a briefer time can end before the 30th call, where they go wrong.
        top="settings: {time: 100ms}\n",
    )
    assert {label for label, impl in impls.items() if impl.status == "ok"} == {"varies"}
    assert impls["late"].reason.startswith("after being timed, ")
    assert impls["by_address"].reason.startswith("given other values in the same arrays, ")
    assert not impls["late"].replicates


@pytest.mark.parametrize("data", ["normal", "ramp"])
def test_a_memo_is_refused_and_honest_caches_are_not(data):
    impls = run_all(
        """
        def by_identity(x, known={}): return known.setdefault(id(x), (x, x * 2))[1]
        def by_content(x, known={}): return known.setdefault(x.tobytes(), x * 2)
        def scratch(x, kept={}): return np.multiply(x, 2, out=kept.setdefault(x.shape, x.copy()))
        def alternating(x, kept=[]):
            kept[:] = kept[::-1] or [x.copy(), x.copy()]
            return np.multiply(x, 2, out=kept[0])
        @functools.cache
        def _twos(size): return np.full(size, 2, np.float32)
        def table(x): return x * _twos(x.size)
        def overwrites(x): return np.multiply(x, 2, out=x)
        """,
        f"shapes: 1000, data: {data}",
    )
    refused = {label for label, impl in impls.items() if impl.status != "ok"}
    assert refused == {"by_identity", "by_content"}
    assert "time the function without the cache" in impls["by_content"].reason


def test_a_constant_table_a_view_and_a_scratch_buffer_with_a_fixed_border_pass():
    write(
        "k.py",
        """
        import numpy as np
        WINDOW, PADDED = np.hanning(9), np.zeros(11, np.float32)
        def window(x): return WINDOW
        def reverse(x): return x[::-1]
        def pad(x):
            PADDED[1:-1] = x
            return PADDED
        """,
    )
    rows = measure(one("ops: [k.py:window, k.py:reverse, k.py:pad], shapes: 9")).rows()
    assert [row["status"] for row in rows] == ["ok"] * 3


def test_a_memo_that_returns_copies_gets_no_time():
    impls = run_all(
        """
        import time
        def copies(x, known={}):
            if x.tobytes() not in known:
                time.sleep(0.1)
                known[x.tobytes()] = x * 2
            return known[x.tobytes()].copy()
        def honest(x): return x + x
        """,
        "shapes: 10",
    )
    assert (impls["copies"].status, impls["copies"].replicates) == ("skipped", [])
    assert "values that it has not seen" in impls["copies"].reason


@pytest.mark.parametrize("op", ["k.py:double", "copy"])
def test_every_value_of_a_huge_result_is_compared(op):
    code = f"def seam(x):\n    y = x * {1 + (op != 'copy')}\n    y[1_234_567] += 1\n    return y"
    (seam,) = run_all(code, "shapes: 3e6", op=op).values()
    assert (seam.status, seam.compared_share) == ("wrong", None)
    assert seam.reason.startswith("1 of 3,000,000 values")


def test_a_sampled_check_says_so_and_still_sees_what_is_unwritten():
    (case,) = measure(one("ops: neg, shapes: 3e6, impls: numpy", "settings: {time: 0}\n")).cases
    assert case.impls[0].compared_share == pytest.approx(0.09, abs=0.01)
    impls = run_all(
        """
        from qrun import kernels
        def whole(x, out): kernels.quantize(x, "q8_0", out=out)
        def gap(x, out):
            kept = out[34 * 40_001 :][:34].copy()
            whole(x, out)
            out[34 * 40_001 :][:34] = kept
        """,
        "shapes: 3200000, params: {format: q8_0}",
        op="quantize",
        top="settings: {time: 0}\n",
    )
    assert statuses(impls) == {"whole": "ok", "gap": "wrong"}
    assert impls["whole"].compared_share < 0.5


def test_small_values_are_not_excused_for_being_small():
    zeros = "def zeros(x): return np.zeros_like(x)"
    impls = run_all(zeros, "shapes: 2x50000, dtypes: f16, data: uniform", op="softmax")
    assert statuses(impls) == {"zeros": "wrong"}
    impls = run_all(zeros, "shapes: 99, data: {dist: normal, std: 1e-40}")
    assert statuses(impls) == {"zeros": "wrong"}
    flushes = "def flushes(x): return np.where(abs(x * 2) < 1.17e-38, 0, x * 2)"
    (flushed,) = run_all(flushes, "shapes: 99, data: {dist: normal, subnormal: 70%}").values()
    assert (flushed.status, flushed.max_rel_error) == ("ok", 1)


def test_a_reference_that_breaks_down_in_the_cases_dtype_excuses_nothing():
    impls = run_all(
        """
        def _running(x): return np.cumsum(x)[-1]
        def pairwise(x): return x.sum(dtype=np.float32).astype(x.dtype)
        def zero(x): return x.dtype.type(0)
        """,
        "shapes: 5e4, dtypes: f16, data: uniform",
        op="k.py:_running",
    )
    assert statuses(impls) == {"pairwise": "ok", "zero": "wrong"}


def test_complex_values_have_the_tolerance_of_their_parts():
    sloppy = "def sloppy(z): return z * 2.001"
    assert run_all(sloppy, "shapes: 99, dtypes: complex128")["sloppy"].status == "wrong"
    assert run_all(sloppy, "shapes: 99, dtypes: complex64")["sloppy"].status == "ok"


def test_the_error_of_large_integers_is_exact():
    exact = np.array([2**62, -(2**62)])
    expected = Expected((2,), exact.dtype, exact.dtype, Exact(exact, np.zeros(())))
    assert expected.judge(exact + np.array([100, -3]), Tolerance()).max_abs_error == 100


def test_lower_precision_is_marked_whether_it_is_returned_or_only_computed_in():
    code = """
        def same(x): return x + x
        def wider(x): return x.astype(np.longdouble) * 2
        def returns(x): return (x * 2).astype(_NARROW)
        def computes(x): return returns(x).astype(x.dtype)
        def rescales(x): return (x * 0.6).astype(_NARROW).astype(x.dtype) / 0.3
    """
    marks = {}
    for dtype, narrow in (("f64", "float32"), ("f32", "float16")):
        impls = run_all(code.replace("_NARROW", repr(narrow)), f"shapes: 99, dtypes: {dtype}")
        assert set(statuses(impls).values()) == {"ok"}
        assert impls["computes"].max_rel_error > 1e-8
        marks[narrow] = {label for label, impl in impls.items() if impl.lower_precision == narrow}
    assert marks == {
        "float32": {"returns", "computes", "rescales"},
        "float16": {"returns", "computes"},
    }


def test_a_function_that_is_more_accurate_than_the_reference_has_the_smaller_error():
    write(
        "k.py",
        """
        import numpy as np
        def naive(x): return np.exp(x) - 1
        def careful(x): return np.expm1(x)
        def wide(x): return np.expm1(x.astype(np.float64))
        """,
    )
    impls = "ops: k.py:naive, impls: [reference, k.py:careful, k.py:wide], shapes: 99"
    rows = by_impl(f"{impls}, data: {{dist: uniform, low: 1e-3, high: 2e-3}}")
    assert rows["wide"]["max_rel_error"] < 1e-12 < 1e-5 < rows["reference"]["max_rel_error"]
    if np.finfo(np.longdouble).eps < 1e-16:
        rows = by_impl(f"{impls}, dtypes: f64, data: {{dist: uniform, low: 1e-12, high: 2e-12}}")
        assert rows["careful"]["status"] == "ok"
        assert rows["careful"]["max_rel_error"] < rows["reference"]["max_rel_error"] / 100


SLOW_MEMO = """
    import time
    def _memo(x, known={}):
        if x.tobytes() not in known:
            time.sleep(0.05)
            known[x.tobytes()] = x.sum()
        return known[x.tobytes()]
    def honest(x): return x.sum()
"""


@pytest.mark.parametrize("data", ["normal", "ramp"])
def test_a_memo_gets_no_time_even_where_it_defines_the_op(data):
    write("k.py", SLOW_MEMO)
    rows = by_impl(f"ops: k.py:_memo, impls: [reference, k.py:honest], shapes: 9, data: {data}")
    assert [row["status"] for row in rows.values()] == ["skipped", "ok"]


def test_a_row_of_a_lookup_table_is_no_memo():
    code = """
        _TABLE = np.eye(9, dtype=np.float32)
        def _nearest(x): return _TABLE[np.argmax(x)].copy()
        def view(x): return _TABLE[np.argmax(x)]
    """
    assert statuses(run_all(code, "shapes: 9", op="k.py:_nearest")) == {"view": "ok"}


def test_a_reference_that_cancels_excuses_zeros_only_where_its_result_is_rounding():
    code = """
        def _variance(x): return np.mean(x * x) - np.mean(x) ** 2
        def _residual(x): return np.sum(x - x.mean())
        def zero(x): return x.dtype.type(0)
    """
    data = "shapes: 1e4, data: {dist: normal, mean: 1e4}"
    assert statuses(run_all(code, data, op="k.py:_variance")) == {"zero": "wrong"}
    assert statuses(run_all(code, data, op="k.py:_residual")) == {"zero": "ok"}


def test_a_small_member_of_a_list_is_not_excused_by_large_ones():
    code = """
        def _parts(x): return [x * 1e6, x * 1e6, x]
        def as_tuple(x): return x * 1e6, x * 1e6, x
        def stacked(x): return np.stack(_parts(x))
        def drops_one(x): return [x * 1e6, x * 1e6, 0 * x]
    """
    found = statuses(run_all(code, "shapes: 99", op="k.py:_parts"))
    assert found == {"as_tuple": "ok", "stacked": "ok", "drops_one": "wrong"}


def test_a_large_dict_is_compared_whatever_its_order():
    code = """
        def _by_index(x): return dict(enumerate(x.tolist()))
        def backwards(x): return dict(reversed(_by_index(x).items()))
        def shifted(x): return dict(enumerate(x.tolist(), 1))
    """
    found = statuses(run_all(code, "shapes: 999", op="k.py:_by_index"))
    assert found == {"backwards": "ok", "shifted": "wrong"}


def test_labels_are_compared_where_both_results_have_them():
    pytest.importorskip("pandas")
    code = """
        import pandas as pd
        def _frame(x): return pd.DataFrame(x, columns=["a", "b"])
        def same(x): return pd.DataFrame({"a": x[:, 0], "b": x[:, 1]})
        def plain(x): return x.copy()
        def misnamed(x): return pd.DataFrame(x, columns=["b", "a"])
        def shifted(x): return _frame(x).set_axis(range(1, 10))
    """
    found = statuses(run_all(code, "shapes: 9x2", op="k.py:_frame"))
    assert found == {"same": "ok", "plain": "ok", "misnamed": "wrong", "shifted": "wrong"}


def test_each_column_of_a_table_has_its_own_scale_and_dtype():
    pytest.importorskip("pandas")
    code = """
        import pandas as pd
        def _table(x): return pd.DataFrame({"id": np.arange(x.size) + 10**9, "p": x, "bin": pd.cut(x > 0, 2)})
        def same(x): return _table(x).copy()
        def zeros(x): return _table(x).assign(p=0.0)
        def next_ids(x): return _table(x).assign(id=lambda table: table.id + 1)
    """
    found = statuses(run_all(code, "shapes: 99, dtypes: f64", op="k.py:_table"))
    assert found == {"same": "ok", "zeros": "wrong", "next_ids": "wrong"}


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_zeros_with_rounding_error_may_differ_but_small_values_may_not(dtype):
    code = """
        def _identity(a): return a @ np.linalg.inv(a)
        def solved(a): return np.linalg.solve(a, a)
        def other_side(a): return np.linalg.inv(a.T).T @ a
        def leaks(a): return _identity(a) + 1e-2
    """
    found = statuses(run_all(code, f"shapes: 12x12, dtypes: {dtype}", op="k.py:_identity"))
    assert found == {"solved": "ok", "other_side": "ok", "leaks": "wrong"}


def test_large_integers_are_compared_exactly_with_floats():
    code = """
        def _large(x): return x + 2**60
        def rounded(x): return _large(x).astype(float)
    """
    (rounded,) = run_all(code, "shapes: 99, dtypes: int64", op="k.py:_large").values()
    assert (rounded.status, rounded.max_abs_error > 1) == ("wrong", True)


def test_one_branch_in_float32_is_lower_precision_and_a_list_of_float32_is_not():
    code = """
        def _elu(x): return np.where(x > -0.5, x, np.expm1(x))
        def branch(x): return np.where(x > -0.5, x, np.expm1(x.astype(np.float32)))
        def listed(x): return _elu(x).tolist()
    """
    for dtype, marks in (("f64", ["float32", ""]), ("f32", ["", ""])):
        impls = run_all(code, f"shapes: 999, dtypes: {dtype}", op="k.py:_elu")
        assert [impl.lower_precision for impl in impls.values()] == marks

"""Results and inputs of every ordinary kind, and the key `check`."""

import importlib.util

import pytest
from suite_tools import by_impl, complaint, measure, one, write

HEAD = """
import collections, dataclasses, datetime, fractions, numpy as np
from scipy import sparse
Point = collections.namedtuple("Point", "x y")
@dataclasses.dataclass(frozen=True)
class Box: low: object; high: object
def days(x): return np.where(x > 0, (x * 99).astype(int).astype("M8[D]"), np.datetime64("NaT", "D"))
def square(x): return np.where(x > 0, x, 0).reshape(4, 4)
"""
# The reference, another right result, and wrong ones.
RESULTS = {
    "ragged": ("[x[:3], x[3:]]", "(x[:3] * 1, x[3:].tolist())", "[x[:3], -x[3:]]", "[x[:3]]"),
    "slices": (
        "[slice(i, 9) for i in range(99)]",
        "tuple(map(slice, range(99), [9] * 99))",
        "[slice(9)] * 99",
    ),
    "none": ("(x, None)", "[x * 1, None]", "(x, x)", "(None, None)"),
    "dict": (
        "{'a': x.sum(), 'b': {'c': [x, 'text']}}",
        "{'b': {'c': (x, 'text')}, 'a': float(x.sum())}",
        "{'a': x.sum(), 'b': {'c': [x, 'other']}}",
        "{'a': x.sum()}",
    ),
    "mixed": ("[x[0], 'a']", "[x[0] * 1.00001, 'a']", "[str(x[0]), 'a']", "[x[1], 'a']"),
    "records": ("Point(x, Box(x.min(), 2))", "(x, {'low': x.min(), 'high': 2})", "(x, Box(9, 2))"),
    "structured": ("np.rec.fromarrays([x, -x])", "{'f0': x, 'f1': -x}", "{'f0': x, 'f1': x}"),
    "strings": ("(x > 0).astype('T')", "[str(v > 0) for v in x]", "(x < 0).astype('T')", "x > 0"),
    "dates": ("days(x)", "days(x).astype('M8[s]')", "days(x) + 1", "days(abs(x))", "x"),
    "objects": (
        "np.array([2**80, fractions.Fraction(1, 3), datetime.date.min, {1}], object)",
        "[2**80, fractions.Fraction(2, 6), datetime.date.min, {1}]",
        "[2**80 + 1, fractions.Fraction(1, 3), datetime.date.min, {1}]",
    ),
    "masked": (
        "np.ma.masked_less(x, 0)",
        "np.ma.array(abs(x), mask=x < 0)",
        "x",
        "np.ma.masked_less(x, 0.5)",
        "np.ma.array(2 * x, mask=x < 0)",
    ),
    "sparse": (
        "sparse.csr_array(square(x))",
        "sparse.dok_matrix(square(x))",
        "sparse.csr_array(square(x).T)",
        "sparse.csr_array(square(x) + np.eye(4))",
        "sparse.csr_array((4, 4))",
    ),
    "dense": ("square(x)", "sparse.coo_array(square(x))", "sparse.coo_array(2 * square(x))"),
    "empty": ("(x[:0], [], {}, '')", "(x[:0], x[:0], {}, '')", "(x[:1], [], {}, '')"),
}


def test_results_of_every_kind_are_compared_by_value():
    functions, benchmarks = [], []
    for kind, results in RESULTS.items():
        names = [f"{kind}{number}" for number in range(len(results))]
        functions += [f"def {n}(x): return {r}" for n, r in zip(names, results, strict=True)]
        impls = ", ".join(["reference", *(f"k.py:{name}" for name in names[1:])])
        benchmarks.append(f"{{ops: k.py:{names[0]}, impls: [{impls}]}}")
    write("k.py", HEAD + "\n".join(functions))
    cases = measure(one(f"shapes: 16, rows: [{', '.join(benchmarks)}]")).cases
    found = {k: [i.status for i in c.impls] for k, c in zip(RESULTS, cases, strict=True)}
    assert found == {k: ["ok", "ok"] + ["wrong"] * (len(r) - 2) for k, r in RESULTS.items()}


@pytest.mark.skipif(not all(map(importlib.util.find_spec, ["torch", "pandas"])), reason="no extras")
def test_other_libraries_results_are_read_off_the_clock():
    write(
        "k.py",
        """
        import numba, pandas, torch
        def double(x): return x * 2
        def series(x): return pandas.Series(x) * 2
        def with_gradient(x): return torch.tensor(x, requires_grad=True) * 2
        def short(x): return (torch.tensor(x) * 2).bfloat16()
        def typed(x): return numba.typed.List(x * 2)
        """,
    )
    impls = "k.py:series, k.py:with_gradient, k.py:short, k.py:typed"
    (case,) = measure(one(f"ops: k.py:double, shapes: 9, tolerance: 0.01, impls: [{impls}]")).cases
    assert [(i.status, i.lower_precision) for i in case.impls] == [
        ("ok", precision) for precision in ("", "", "bfloat16", "")
    ]


def test_the_users_ops_take_bool_every_integer_and_complex():
    write(
        "k.py",
        """
        import numpy as np
        def spread(x):
            assert len(np.unique(x)) >= (2 if x.dtype == bool else 50)
            assert x.dtype.kind != "c" or (x.imag != x.real).all()
            return x[::-1].copy()
        def into(x, out): out[:] = x[::-1]
        def idle(x, out): pass
        """,
    )
    dtypes = ["bool", "uint16", "uint32", "uint64", "complex64", "complex128"]
    benchmark = f"ops: k.py:spread, impls: [k.py:into, k.py:idle], shapes: 99, dtypes: {dtypes}"
    rows = measure(one(benchmark)).rows()
    assert [(row["dtype"], row["status"]) for row in rows] == [
        (dtype, status) for dtype in dtypes for status in ("ok", "wrong")
    ]
    rows = measure(one("ops: neg, shapes: 9, impls: numpy, dtypes: [f32, complex64]")).rows()
    assert [row["status"] for row in rows] == ["ok", "skipped"]


@pytest.mark.parametrize(
    ("made", "keys", "seen", "shown"),
    [
        ("x.reshape(4, 2, 3).transpose(1, 2, 0)", "", "float32 (12, 4, 24) 0", "float32 custom"),
        ("x.reshape(4, 6).T", "", "float32 (4, 24) 0", "float32 F"),
        ("x.reshape(4, 6).T", "orders: C", "float32 (16, 4) 0", "float32 C"),
        ("x.reshape(4, 6).T", "strides: 2, offsets: 8", "float32 (8, 48) 8", "float32 F"),
        ("aligned[1::3]", "dtypes: f64", "float64 (24,) 8", "float64 C"),
        ("aligned[::-2]", "dtypes: f64", "float64 (-16,) 56", "float64 C"),
        ("aligned[1::3]", "", "float32 (4,) 0", "float32 C"),
        ("np.broadcast_to(x, (3, 24))", "dtypes: f64", "float64 (0, 8) 0", "float64 C"),
        ("x + 1j", "", "complex128 (16,) 0", "complex128 C"),
        ("x + 1j", "dtypes: complex64", "complex64 (8,) 0", "complex64 C"),
        ("x > 0", "", "bool (1,) 0", "bool C"),
    ],
)
def test_a_data_functions_layout_is_kept_unless_the_suite_gives_one(made, keys, seen, shown):
    write(
        "k.py",
        f"""
        import numpy as np
        def make(shapes, dtypes, rng):
            x, room = rng.normal(size=24), rng.normal(size=32)
            aligned = room[-room.ctypes.data % 64 // 8 :][:24]
            return [{made}]
        def look(x): return x.copy()
        def probe(x):
            assert f"{{x.dtype}} {{x.strides}} {{x.ctypes.data % 64}}" == {seen!r}
            return x.copy()
        """,
    )
    row = by_impl(f"ops: k.py:look, impls: k.py:probe, shapes: 24, data: k.py:make, {keys}")[
        "probe"
    ]
    assert (row["status"], f"{row['dtype']} {row['order']}") == ("ok", shown)


def test_masked_and_sparse_inputs_keep_their_type():
    write(
        "k.py",
        """
        import numpy as np
        from scipy import sparse
        def masked(shapes, dtypes, rng): return [np.ma.masked_greater(rng.random(shapes[0]), 0.8)]
        def matrix(shapes, dtypes, rng): return [sparse.random_array(shapes[0], density=0.5, rng=rng)]
        def total(x): return x.sum()
        def by_rows(x): return x.sum(axis=1).sum()
        def ignores_mask(x): return np.asarray(x).sum()
        """,
    )
    benchmark = "ops: k.py:total, shapes: 9x9, impls: [k.py:by_rows, k.py:ignores_mask]"
    rows = measure(one(f"{benchmark}, data: [k.py:masked, k.py:matrix]")).rows()
    assert [row["status"] for row in rows] == ["ok", "wrong", "ok", "wrong"]
    assert {row["dtype"] for row in rows} == {"float64"}
    row = by_impl("ops: sum, shapes: 9, impls: numpy, data: k.py:masked")["numpy"]
    assert (row["status"], "masked or complex" in row["reason"]) == ("error", True)


SEVERAL_ANSWERS = """
    import numpy as np
    def ties(shapes, dtypes, rng): return [rng.integers(3, size=shapes[0]).astype(float)]
    def first(x): return x.argmax()
    def last(x): return x.size - 1 - x[::-1].argmax()
    def lowest(x): return x.argmin()
    def unit(x): return x / np.linalg.norm(x)
    def flipped(x): return -unit(x)
    def noisy(x): return x + np.random.default_rng().random(x.size)
    def is_a_maximum(result, expected, x): return x[result] == x[expected]
    def asserts(result, expected, x): assert x[result] == x.max()
    def forgets(result, expected, x): result == expected
    def measures(result, expected, x): return abs(x[result] - x[expected])
"""


def test_a_wrong_that_may_be_another_right_answer_points_to_check():
    write("k.py", SEVERAL_ANSWERS)
    pairs = [("first", "last"), ("unit", "flipped"), ("noisy", "noisy"), ("unit", "noisy")]
    listed = ", ".join(
        f"{{name: {impl}, ops: k.py:{op}, impls: k.py:{impl}}}" for op, impl in pairs
    )
    rows = measure(one(f"shapes: 50, data: k.py:ties, rows: [{listed}]")).rows()
    assert {row["status"] for row in rows} == {"wrong"}
    assert ["check: file.py:function" in row["reason"] for row in rows] == [True, True, True, False]


@pytest.mark.parametrize("op", ["k.py:first", "argmax"])
@pytest.mark.parametrize(
    ("check", "statuses"),
    [
        ("is_a_maximum", ["ok", "wrong"]),
        ("asserts", ["ok", "wrong"]),
        ("forgets", ["error", "error"]),
        ("measures", ["error", "error"]),
    ],
)
def test_a_check_replaces_the_comparison_but_must_be_able_to_fail(op, check, statuses):
    write("k.py", SEVERAL_ANSWERS)
    keys = f"shapes: 50, data: k.py:ties, check: k.py:{check}"
    rows = by_impl(f"ops: {op}, impls: [k.py:last, k.py:lowest], {keys}")
    assert [row["status"] for row in rows.values()] == statuses
    assert rows["last"]["max_abs_error"] is None


def test_a_misnamed_check_is_a_fault_of_the_suite():
    write("k.py", SEVERAL_ANSWERS)
    assert "did you mean 'asserts'" in complaint(one("ops: exp, shapes: 4, check: k.py:assert_s"))

"""The user's own code, run for real in workers."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest
from suite_tools import by_impl, measure, one, write

from qrun.kernels.core.cpus import usable_cpus


def statuses(rows):
    return {label: row["status"] for label, row in rows.items()}


def test_every_kind_of_callable_can_compete():
    write("helper.py", "TWO = 2")
    write(
        "k.py",
        """
        import functools, numba, numpy as np
        from helper import TWO
        def returning(x):
            print("noise" * 1000)
            return x * TWO
        def filling(x, out): np.multiply(x, 2, out=out)
        def out_first(out, x): out[:] = 2 * x
        def keyword(x, *, out=None): return np.add(x, x, out=out)
        def overwriting(x): x *= 2
        @numba.njit
        def compiled(x, out):
            for i in range(x.size): out[i] = 2 * x[i]
        @numba.vectorize
        def lazy(x): return x + x
        @numba.vectorize(["f4(f4)"])
        def eager(x): return x + x
        partial = functools.partial(np.multiply, 2)
    """,
    )
    names = [
        "filling",
        "out_first",
        "keyword",
        "overwriting",
        "compiled",
        "lazy",
        "eager",
        "partial",
    ]
    rows = by_impl(
        f"ops: k.py:returning, shapes: 1000, impls: [reference, {', '.join(f'k.py:{n}' for n in names)}]"
    )
    assert statuses(rows) == dict.fromkeys(["reference", *names], "ok")
    assert all(row["speedup"] > 0 and row["max_abs_error"] == 0 for row in rows.values())
    assert [name for name in names if rows[name]["compile_s"]] == ["compiled", "lazy", "eager"]
    assert [name for name in names if rows[name]["vectorized"]] == ["compiled", "lazy", "eager"]


def test_scalars_tuples_parameters_and_axes():
    write(
        "k.py",
        """
        import numpy as np
        def extremes(x, axis="unset", scale=1):
            assert axis in (None, 0) and scale == 3
            return x.min(axis) * scale, x.max(axis) * scale
        def swapped(x, axis, scale): return extremes(x, axis, scale)[::-1]
        def blocked(x, block, **rest): return extremes(x, **rest)
    """,
    )
    results = measure(
        one(
            "ops: k.py:extremes, shapes: 9x5, axes: [all, 0], params: {scale: 3, block: 8}, impls: [reference, k.py:swapped, k.py:blocked]"
        )
    )
    assert [row["status"] for row in results.rows()] == ["ok", "wrong", "ok"] * 2


def test_a_variant_on_a_built_in_op_is_checked_and_a_wrong_one_is_never_ranked():
    write(
        "k.py",
        """
        import numpy as np
        def good(x): return np.exp(x)
        def rough(x): return np.exp(x) * np.float32(1.0001)
        def formula(x): return np.exp2(x)
        def short(x, out): np.exp(x[:-1], out=out[:-1])
        def ignores_out(x, out): return np.exp(x)
        def shape(x): return np.exp(x)[None]
        def nothing(x): pass
        def overruns(x, out):
            np.exp(x, out=out)
            np.lib.stride_tricks.as_strided(out, (out.size + 1,))[-1] = 0
    """,
    )
    wrong = ["formula", "short", "ignores_out", "shape", "nothing", "overruns"]
    impls = ", ".join(f"k.py:{name}" for name in ["good", "rough", *wrong])
    rows = by_impl(f"ops: exp, shapes: 1000, impls: [numpy, {impls}]")
    assert statuses(rows) == {"numpy": "ok", "good": "ok", "rough": "ok"} | dict.fromkeys(
        wrong, "wrong"
    )
    assert all(rows[name]["median_ns"] is rows[name]["speedup"] is None for name in wrong)
    assert rows["rough"]["max_rel_error"] == pytest.approx(1e-4, rel=0.01)
    assert "1 of 1,000 values" in rows["short"]["reason"]
    assert "must write there" in rows["ignores_out"]["reason"]
    assert (
        by_impl("ops: exp, shapes: 1000, impls: k.py:rough, tolerance: 1e-5")["rough"]["status"]
        == "wrong"
    )
    assert (
        by_impl("ops: exp, shapes: 9, impls: k.py:formula, tolerance: {atol: 100}")["formula"][
            "status"
        ]
        == "ok"
    )


def test_the_oracle_runs_in_float64_and_the_reference_in_the_cases_dtype():
    write(
        "k.py",
        """
        import numpy as np
        def cancels(x): return (x + 1000) - 1000
        def exact(x): return x.copy()
        def root(x): return np.sqrt(x).sum()
        def nan(x): return np.nan
    """,
    )
    rows = by_impl("ops: k.py:cancels, shapes: 1000, impls: [reference, k.py:exact]")
    assert rows["exact"]["max_abs_error"] < 1e-9 < 1e-5 < rows["reference"]["max_abs_error"]
    assert statuses(by_impl("ops: k.py:root, shapes: 99, impls: [reference, k.py:nan]")) == {
        "reference": "ok",
        "nan": "wrong",
    }


def test_a_function_that_overwrites_its_input_never_sees_its_own_result():
    write(
        "k.py",
        """
        import numpy as np
        def fresh(x):
            assert (np.diff(x) < 0).any()
            return np.sort(x)
        def in_place(x):
            assert (np.diff(x) < 0).any()
            x.sort()
        def doubles(x, out):
            assert x is out and abs(x).max() < 6
            out *= 2
        def twice(x): return 2 * x
    """,
    )
    assert set(
        statuses(by_impl("ops: k.py:fresh, shapes: 50, impls: [reference, k.py:in_place]")).values()
    ) == {"ok"}
    rows = by_impl("ops: k.py:twice, shapes: 50, inplace: true, impls: [reference, k.py:doubles]")
    assert statuses(rows) == {"reference": "skipped", "doubles": "ok"}


def test_two_folders_keep_their_own_siblings():
    for folder, factor in (("a", 1), ("b", 2)):
        write(f"{folder}/helper.py", f"FACTOR = {factor}")
        write(f"{folder}/kernels.py", "import helper\ndef f(x): return x * helper.FACTOR")
    rows = by_impl("ops: copy, shapes: 9, impls: [a/kernels.py:f, b/kernels.py:f]")
    assert list(statuses(rows).values()) == ["ok", "wrong"]


def test_cached_numba_functions_are_compiled_from_todays_source_with_their_own_flags():
    write(
        "k.py",
        """
        import math, numba
        def total(x):
            t = 0.0
            for i in range(x.size): t += math.sqrt(abs(x[i]))
            return t
        strict = numba.njit(cache=True)(total)
        fast = numba.njit(cache=True, fastmath=True)(total)
    """,
    )
    rows = by_impl("ops: k.py:strict, shapes: 1e5, dtypes: f64, impls: [reference, k.py:fast]")
    assert (rows["reference"]["vectorized"], rows["fast"]["vectorized"]) == (False, True)
    assert sorted(os.listdir()) == ["k.py", "s.yaml"]  # noqa: PTH208


def test_a_lazy_ufunc_gets_a_loop_for_each_dtype():
    write("k.py", "import numba\n@numba.vectorize\ndef third(x): return x * x")
    rows = measure(one("ops: k.py:third, shapes: 1000, dtypes: [f64, f32]")).rows()
    assert [round(row["bytes_per_s"] / row["elements_per_s"]) for row in rows] == [16, 8]


def test_fixed_counts_and_an_accuracy_only_run():
    write(
        "k.py",
        """
        def counted(x):
            with open("calls", "a") as log: log.write(".")
            return x.copy()
    """,
    )

    def calls(settings):
        Path("calls").write_text("")
        row = by_impl("ops: copy, shapes: 4, impls: k.py:counted", f"settings: {{{settings}}}\n")[
            "counted"
        ]
        return row, len(Path("calls").read_text())

    row, base = calls("iterations: 100, warmup: 0")
    assert (row["timed_calls"], row["replicates"]) == (100, 12)
    assert calls("iterations: 150, warmup: 2")[1] == base + 50 + 2 * 12
    row, count = calls("time: 0, memory: false")
    assert (
        row["status"],
        row["median_ns"],
        row["peak_memory_bytes"],
        row["max_abs_error"],
        count,
    ) == ("ok", None, None, 0, 4)  # twice on the first values, and on two other sets
    assert calls("time: 0, accuracy: false")[0]["max_abs_error"] is None


def test_memory_is_seen_whoever_allocates_it():
    write(
        "k.py",
        """
        import mmap, numba, numpy as np
        def none(x, out): np.copyto(out, x)
        def twice(x, out): out[:] = (x + x)[::-1][::-1] - x
        @numba.njit
        def compiled(x, out): out[:] = x.copy()
        def mapped(x, out):
            with mmap.mmap(-1, 16_000_000) as pages:
                for _ in range(4): pages.write(x.data)
            out[:] = x
    """,
    )
    rows = by_impl(
        "ops: copy, shapes: 1e6, impls: [numba, k.py:none, k.py:twice, k.py:compiled, k.py:mapped]"
    )
    each = {label: row["memory_per_element"] for label, row in rows.items()}
    mapped = each.pop("mapped")
    if sys.platform == "linux":  # elsewhere, the peak resident size cannot be reset
        assert mapped > 14
    assert each == pytest.approx({"numba": 0, "none": 0, "twice": 8, "compiled": 4}, abs=0.01)


@pytest.mark.skipif(usable_cpus() < 2, reason="needs two CPUs")
def test_thread_counts_are_enforced_and_read_back():
    write(
        "k.py",
        """
        import numba, threadpoolctl
        def probe(x, expected):
            counts = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
            assert counts | {numba.get_num_threads()} == {expected}
            return x @ x
    """,
    )
    rows = measure(
        one(
            "ops: k.py:probe, shapes: 8x8, rows: [{threads: 2, params: {expected: 2}}, {params: {expected: 1}}, {threads: 999, params: {expected: 0}}]"
        )
    ).rows()
    assert [row["status"] for row in rows] == ["ok", "ok", "skipped"]
    assert "numba=2" in rows[0]["threads_seen"]
    assert "numba=1" in rows[1]["threads_seen"]


def test_native_calls_are_really_made():
    write(
        "k.py",
        """
        import numba
        @numba.njit
        def total(x, scale=1.0): return x.sum() * scale
        @numba.njit
        def tally(x):
            x[0] += 1
        def interpreted(x): return x.sum()
    """,
    )
    rows = by_impl(
        "ops: sum, shapes: 64, calls: native, impls: [numba, numpy, k.py:total, k.py:interpreted]"
    )
    assert statuses(rows) == {
        "numba": "ok",
        "numpy": "skipped",
        "total": "ok",
        "interpreted": "skipped",
    }

    import numpy as np

    from qrun.kernels.core.call import Call
    from qrun.runner.worker.timing.native_loop import repeater

    namespace, x = {}, np.zeros(1)
    exec(Path("k.py").read_text(), namespace)
    namespace["tally"](x)
    repeater(Call(namespace["tally"], [x]))(1000)
    assert x[0] == 1001


def test_lists_and_other_objects_from_a_data_function_are_restored_too():
    write(
        "k.py",
        """
        def shuffled(shapes, dtypes, rng): return [rng.random(shapes[0]).tolist()]
        def copying(a): return sorted(a)
        def in_place(a):
            assert a != sorted(a)
            a.sort()
        def idle(a): return a
    """,
    )
    rows = by_impl(
        "ops: k.py:copying, shapes: 50, data: k.py:shuffled, impls: [reference, k.py:in_place, k.py:idle]"
    )
    assert statuses(rows) == {"reference": "ok", "in_place": "ok", "idle": "wrong"}


def test_one_functions_state_neither_hides_its_fault_nor_harms_another():
    write(
        "k.py",
        """
        import numba, numpy as np
        np.seterr(all="raise")
        kept = np.zeros(99, np.float32)
        def only_once(x): return np.add(kept, np.abs(x), out=kept)
        def locks(x):
            x.flags.writeable = False
            return np.abs(x)
        def overwrites(x): np.abs(x, out=x)
        @numba.jit(forceobj=True)
        def objects(x): return np.abs(x)
        def generator(x): yield np.abs(x)
    """,
    )
    names = ["only_once", "locks", "overwrites", "objects", "generator"]
    impls = ", ".join(f"k.py:{name}" for name in names)
    rows = measure(
        one(
            f"shapes: 99, rows: [{{ops: abs, impls: [{impls}]}}, {{ops: exp, impls: numpy, data: {{value: 200}}}}]"
        )
    ).rows()
    assert [row["status"] for row in rows] == ["wrong", "ok", "ok", "ok", "error", "ok"]
    assert rows[0]["reason"].startswith("called a second time")
    assert "return only arrays" in rows[4]["reason"]


def test_a_cancelling_op_is_judged_by_its_references_own_error_and_an_undefined_one_is_skipped():
    write(
        "k.py",
        """
        import numpy as np
        def centred(x): return (x - x.mean()).sum()
        def wider(x): return (x - x.mean()).sum(dtype=np.float64)
        def undefined(x): return np.log(x - 9)
    """,
    )
    rows = measure(
        one("shapes: 1e4, rows: [{ops: k.py:centred, impls: k.py:wider}, {ops: k.py:undefined}]")
    ).rows()
    assert [row["status"] for row in rows] == ["ok", "skipped"]
    assert "only NaN" in rows[1]["reason"]


def test_writing_far_past_an_array_costs_only_that_implementation():
    write(
        "k.py",
        """
        import numba, numpy as np
        @numba.njit
        def flat(x, out):
            for i in range(x.size): out[i] = np.exp(x[i])
    """,
    )
    rows = measure(
        one("ops: exp, shapes: [30x30, 8x8], inplace: [false, true], impls: [numpy, k.py:flat]")
    ).rows()
    assert [row["status"] == "ok" for row in rows] == [True, False] * 4


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")
def test_torchs_functions_and_annotated_ones_are_given_tensors():
    write("k.py", "import torch\ndef mine(x: torch.Tensor, out): torch.mul(x, x, out=out)")
    rows = by_impl("ops: numpy:square, shapes: 99, impls: [torch:square, k.py:mine]")
    assert statuses(rows) == {"square": "ok", "mine": "ok"}

import sys

import pytest
from click.testing import CliRunner
from suite_tools import complaint, ids, one, plan, qrun, write

from qrun.runner.cli import main
from qrun.runner.machine import inventory
from qrun.runner.machine.caches import working_set
from qrun.runner.plan.case import Layout
from qrun.runner.suite.load import bundled_suites


def short(cases):
    return [case.replace(":float32", "") for case in cases]


def test_the_last_key_written_varies_fastest():
    assert short(ids(one("ops: [exp, log], shapes: [1, 2]"))) == [
        "exp:1",
        "exp:2",
        "log:1",
        "log:2",
    ]
    assert short(ids(one("shapes: [1, 2], ops: [exp, log]"))) == [
        "exp:1",
        "log:1",
        "exp:2",
        "log:2",
    ]


def test_rows_vary_where_they_are_written():
    suite = one("ops: [exp, log], rows: [{shapes: 1}, {shapes: 2, dtypes: f64}], orders: [C, F]")
    assert short(ids(suite))[:5] == [
        "exp:1",
        "exp:1:orders=F",
        "exp:2:float64",
        "exp:2:float64:orders=F",
        "log:1",
    ]


def test_the_outer_list_is_the_sweep():
    assert short(ids(one("ops: sum, shapes: [[2, 3]], axes: [0, [1, 0], all, [0]]"))) == [
        "sum:2x3:axes=0",
        "sum:2x3:axes=0,1",
        "sum:2x3",
    ]


def test_ids_are_canonical():
    suite = one(
        "name: binary, orders: c/f/c, dtypes: i8, shapes: (32;256), ops: add, threads: 1, axes: 0"
    )
    assert ids(suite.replace("(32;256)", "[(32,256)]")) == ["binary:add:32x256:int8:orders=C/F"]
    suite = one(
        "ops: [exp, leaky_relu], threads: all, params: {slope: [0.01, 0.2]}, shapes: L2, strides: 4/1"
    )
    assert short(ids(suite)) == [
        "exp:L2:strides=4/1:threads=all",
        "leaky_relu:L2:strides=4/1:threads=all",
        "leaky_relu:L2:strides=4/1:threads=all:slope=0.2",
    ]


def test_rows_override_benchmarks_which_override_defaults_by_name():
    first, second = plan("""
        settings: {seed: 1, timeout: 1s}
        defaults: {ops: qadd, dtypes: qint8, dims: {M: 2, K: 3}, params: {scale_in: 2}, settings: {seed: 2}}
        benchmarks:
          - shapes: MxK
            dims: {K: 4}
            params: {scale_out: 3}
            rows: [{}, {dims: {M: 5}, params: {scale_in: 6}, settings: {seed: 3}}]
    """)
    assert first.id == "qadd:2x4:qint8:scale_in=2.0:scale_out=3.0"
    assert second.id == "qadd:5x4:qint8:scale_in=6.0:scale_out=3.0"
    assert [(case.settings.seed, case.settings.timeout) for case in (first, second)] == [
        (2, 1),
        (3, 1),
    ]


def test_exclude_drops_cases_that_match_all_of_an_entry():
    suite = one(
        "ops: [exp, leaky_relu], dims: {M: [1, 2, 3]}, shapes: M, exclude: [{ops: exp, dims: {M: [1, 2]}}, {shapes: 2, params: {slope: 0.01}}]"
    )
    assert short(ids(suite)) == ["exp:3", "leaky_relu:1", "leaky_relu:3"]
    assert "nothing left to run" in complaint(one("ops: exp, shapes: 1, exclude: {orders: C}"))


def test_an_exclude_that_matches_nothing_is_told_but_the_suite_still_runs():
    exclude = "exclude: [{shapes: 1042}, {shapes: [8, 61]}]"
    result = qrun("plan", write("s.yaml", one(f"ops: exp, shapes: [8, 16, 1024], {exclude}")))
    assert (result.returncode, short(result.stdout.split())) == (0, ["exp:16", "exp:1024"])
    assert result.stderr.splitlines()[:2] == [
        "s.yaml:3:49: warning: this entry of exclude matches no case",
        "s.yaml:3:74: warning: exclude drops no case with shapes '61'",
    ]


@pytest.mark.parametrize(
    ("options", "warnings"),
    [
        ({}, 0),
        ({"select": ["log"]}, 0),
        ({"tags": ["other"]}, 0),
        ({"overrides": ["shapes=7"]}, 0),
        ({"overrides": ["exclude={shapes: [2, 7]}"]}, 1),
    ],
)
def test_an_exclude_need_match_only_somewhere_in_the_suite_as_written(options, warnings, caplog):
    suite = """
        defaults:
          shapes: [1, 2, 3]
          exclude: [{ops: exp, shapes: {from: 2, to: 9}}, {ops: exp, shapes: 2, orders: C}]
        benchmarks: [{ops: exp}, {ops: log, tags: other}]
    """
    assert "exp:2" not in short(ids(suite, **options))
    assert len(caplog.messages) == warnings


def test_each_operand_gets_its_own_values():
    (case,) = plan(
        one(
            "ops: add, shapes: 4x2/scalar, dtypes: f16/f32/f64, orders: F, strides: 4/1/2, offsets: 8"
        )
    )
    assert case.inputs == (
        ((4, 2), "float16", Layout("F", 4, 8)),
        (None, "float32", Layout("F", 1, 8)),
    )
    assert (case.out_dtype, case.out_layout) == ("float64", Layout("F", 2, 8))


def test_a_level_is_a_vector_whose_working_set_sits_there(monkeypatch):
    caches = {"L1": 2**15, "L2": 2**20, "L3": 2**25}
    monkeypatch.setattr(inventory, "cache_sizes", lambda: caches)
    sets = [12 * case.inputs[0].size for case in plan(one("ops: add, shapes: [L1, L2, L3, RAM]"))]
    assert sets[0] < 2**15 < sets[1] < 2**20 < sets[2] < 2**25 < sets[3] / 2
    assert sets[1] == pytest.approx(working_set("L2", caches), rel=0.01)
    packing = plan(one("ops: quantize, shapes: L2, dtypes: [f16, f64], params: {format: q4_0}"))
    sets = [
        (size + 18 / 32) * case.inputs[0].size for size, case in zip((2, 8), packing, strict=True)
    ]
    assert sets == pytest.approx([working_set("L2", caches)] * 2, rel=0.01)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("ops: exp, dtypes: int8", "exp does not take int8"),
        ("ops: sum, axes: 2", "axis 2 is out of bounds"),
        ("shapes: 1/2/3", "3 shapes do not suit"),
        ("shapes: 2/3", "do not broadcast"),
        ("shapes: scalar", "must be an array"),
        ("shapes: 1/4, inplace: true", "in place"),
        ("orders: C/C/F, inplace: true", "in place"),
        ("dtypes: f32/f32/i8", "cannot be stored"),
        ("dtypes: int8, data: {nan: 1%}", "int8 has no nan"),
    ],
)
def test_a_combination_that_cannot_run_is_skipped_with_its_reason(row, reason):
    runs, skipped = plan(one(f"ops: add, shapes: 2x2, rows: [{{}}, {{{row}}}]"))
    assert not runs.skip
    assert reason in skipped.skip
    assert reason in complaint(one(f"ops: add, shapes: 2x2, rows: [{{{row}}}]"))


def test_a_missing_peer_is_skipped_if_named_and_left_out_otherwise(monkeypatch):
    monkeypatch.setattr(inventory, "installed_peers", lambda: ["numpy"])
    named, default = plan(one("ops: exp, rows: [{shapes: 1, impls: [torch, numba]}, {shapes: 2}]"))
    assert [impl.skip for impl in named.impls] == ["torch is not installed", ""]
    assert ([impl.label for impl in default.impls], default.baseline) == (
        ["numba", "numpy"],
        "numpy",
    )


def test_without_numba_its_rows_are_listed_as_skipped(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    suite = "defaults: {shapes: 8}\nbenchmarks: [{ops: exp, impls: [numba, numpy]}, {ops: log, impls: numba}]"
    result = CliRunner().invoke(main, ["plan", write("s.yaml", suite)])
    assert (result.exit_code, short(result.stdout.split())) == (0, ["exp:8", "log:8"])
    assert "numba is not installed" in result.stderr
    assert "1 row to measure, 2 skipped" in result.stderr


def test_functions_are_labelled_by_name_or_in_full_and_an_inherited_baseline_may_not_apply():
    write("a.py", "def f(x): return x\ndef g(x): return x")
    write("sub/b.py", "def f(x): return x")
    _, case = plan("""
        defaults: {baseline: numpy, shapes: 1}
        benchmarks:
          - ops: exp
          - {ops: a.py:f, impls: [a.py:f, sub/b.py:f, a.py:g, reference, {again: a.py:g}]}
    """)
    assert [impl.label for impl in case.impls] == [
        "a.py:f",
        "sub/b.py:f",
        "g",
        "reference",
        "again",
    ]
    assert case.baseline == "reference"


def test_a_users_op_has_as_many_inputs_as_its_shapes_or_signature_say():
    write("a.py", "def f(x, y, k, out, axis=None, z=0): pass\ndef g(*xs): pass")
    suite = one(
        "params: {k: 1}, shapes: 4, rows: [{ops: [a.py:f, a.py:g, numpy:hypot]}, {ops: a.py:g, shapes: 4/4/4}]"
    )
    assert [(len(case.inputs), case.id) for case in plan(suite)] == [
        (2, "a.py:f:4:float32:k=1"),
        (1, "a.py:g:4:float32"),
        (2, "numpy:hypot:4:float32"),
        (3, "a.py:g:4/4/4:float32"),
    ]


def test_duplicates_collapse_and_keep_every_implementation():
    (case,) = plan(
        "benchmarks: [{ops: exp, shapes: [8, 2^3], impls: numba}, {ops: exp, shapes: 8, impls: numpy}]"
    )
    assert [impl.label for impl in case.impls] == ["numba", "numpy"]
    assert "give each benchmark a name" in complaint(
        "benchmarks: [{ops: exp, shapes: 8}, {ops: exp, shapes: 8, tolerance: 1}]"
    )


TAGGED = "defaults: {ops: exp}\nbenchmarks: [{shapes: [1, 10], dtypes: [f32], orders: [C, F]}, {shapes: 7, tags: long}]"


def test_k_selects_a_whole_id_or_else_a_part():
    assert ids(TAGGED, select=["exp:1:float32"]) == ["exp:1:float32"]
    assert short(ids(TAGGED, select=["orders"])) == ["exp:1:orders=F", "exp:10:orders=F"]
    assert "selects nothing" in complaint(TAGGED, select=["log"])


def test_long_cases_run_only_when_their_tag_or_whole_id_selects_them():
    assert len(ids(TAGGED)) == 4
    assert ids(TAGGED, tags=["long"]) == ids(TAGGED, select=["exp:7:float32"]) == ["exp:7:float32"]
    assert "--tag long" in complaint(TAGGED, select=["exp:7"])
    assert "did you mean 'long'" in complaint(TAGGED, tags=["lnog"])


def test_set_replaces_a_key_everywhere():
    suite = one(
        "ops: leaky_relu, shapes: M, dims: {M: 1}, rows: [{dtypes: f16, settings: {timeout: 9}}]"
    )
    (case,) = plan(
        suite, overrides=["dtypes=[f64]", "dims.M=2^4", "params.slope=0.5", "timeout=2s"]
    )
    assert (case.id, case.settings.timeout) == ("leaky_relu:16:float64:slope=0.5", 2)
    for override, cause in [
        ("dtype=f16", "did you mean 'dtypes'"),
        ("dims.K=1", "no shape uses"),
        ("dtypes", "KEY=VALUE"),
        ("dtypes=[f16", "YAML"),
    ]:
        message = complaint(suite, overrides=[override])
        assert message.startswith(f"--set {override}")
        assert cause in message


def test_quick_lowers_the_time_and_never_raises_it():
    cases = plan(
        "defaults: {ops: exp}\nbenchmarks: [{shapes: 1}, {shapes: 2, settings: {time: 0}}]",
        quick=True,
    )
    assert [case.settings.time for case in cases] == [0.02, 0]


@pytest.mark.parametrize("name", bundled_suites())
def test_every_bundled_suite_plans_and_each_case_is_found_by_its_id(name):
    result = qrun("plan", name)
    cases = result.stdout.splitlines()
    assert result.returncode == 0, result.stderr
    assert f"{len(set(cases)):,} cases" in result.stderr
    some = cases[:: 1 + len(cases) // 200]
    assert (
        qrun("plan", name, *(word for case in some for word in ("-k", case))).stdout.splitlines()
        == some
    )


def test_block_ops_need_a_known_format_and_whole_blocks_in_each_row():
    cases = plan(
        one("ops: [quantize, vec_dot], shapes: [8x4544, L1], params: {format: [q4_0, q4_K, q8_K]}")
    )
    assert [case.skip[:13] for case in cases] == [
        "",
        *["a row of 4544"] * 2,
        "",
        "",
        "",
        "",
        "a row of 4544",
        "q8_K has no p",
        "",
        "",
        "q8_K has no p",
    ]
    assert "needs the parameter format" in complaint(one("ops: quantize, shapes: 32"))
    assert "did you mean 'q4_K'" in complaint(
        one("ops: quantize, shapes: 32, params: {format: q4k}")
    )

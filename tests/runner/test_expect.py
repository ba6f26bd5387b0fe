from dataclasses import replace

import pytest
from made_up_results import case, impl, results
from suite_tools import by_impl, complaint, one, plan, qrun, write

from qrun.runner.core.records import ImplResult, Shard


def misses(expect, *cases, **options):
    return results(*(replace(made, expect=expect) for made in cases), **options).misses()


def racing(size, nanoseconds, **facts):
    return case(
        impl("numpy", 1000),
        impl("torch", 500),
        impl("mine", nanoseconds, **facts),
        size=size,
        benchmark="b",
    )


def test_a_floor_applies_to_each_case_but_not_to_peers():
    assert misses({"min_speedup": 3}, racing(1, 250), racing(2, 500)) == [
        "exp:2: mine misses min_speedup 3x: 2.00x"
    ]


def test_a_floor_can_be_over_the_fastest_peer():
    assert misses({"min_speedup": 3, "over": "peers"}, racing(1, 250)) == [
        "exp:1: mine misses min_speedup 3x: 2.00x"
    ]


def test_a_geometric_mean_is_of_the_whole_benchmark():
    cases = racing(1, 125), racing(2, 2000)
    assert misses({"min_geomean_speedup": 1.9}, *cases) == []
    assert misses({"min_geomean_speedup": 2.1}, *cases) == [
        "b (2 cases): mine misses min_geomean_speedup 2.1x: 2.00x"
    ]
    assert misses({"min_geomean_speedup": 2.1}, *cases, shard=Shard(1, 2, "")) == []


def test_ceilings_on_error_and_memory():
    cases = (
        racing(1, 1, max_abs_error=1e-3, peak_memory_bytes=150),
        racing(2, 1, max_abs_error=0.0, peak_memory_bytes=8000),
    )
    assert misses({"max_abs_error": 1e-5, "max_memory": 0}, *cases) == [
        "exp:1: mine misses max_abs_error 1e-05: 0.001",
        "exp:2: mine misses max_memory 0 B: 8 kB",
    ]


@pytest.mark.parametrize(
    ("expect", "rows", "cause"),
    [
        (
            {"min_speedup": 1},
            [ImplResult("torch", False, "skipped"), impl("mine", 1)],
            "no speedup was measured",
        ),
        ({"min_geomean_speedup": 1}, [impl("mine", 1)], "no speedup was measured"),
        (
            {"min_speedup": 1},
            [ImplResult("mine", True, "skipped", "4 threads")],
            "skipped: 4 threads",
        ),
        ({"max_memory": 10}, [impl("mine", 1)], "it was not measured"),
        (
            {"min_speedup": 1},
            [impl("numpy", 2), impl("torch", 1)],
            "neither numba nor a function of yours",
        ),
    ],
)
def test_what_was_not_measured_is_not_met(expect, rows, cause):
    (text,) = misses(expect, case(*rows))
    assert cause in text


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("max_memory: 1MB", 10**6),
        ("max_memory: 64 KiB", 65536),
        ("max_memory: 4096 bytes", 4096),
        ("max_memory: 1e6", 10**6),
        ("min_speedup: 1.5x", 1.5),
    ],
)
def test_expectations_as_people_type_them(written, value):
    (planned,) = plan(one(f"ops: exp, shapes: 4, expect: {{{written}}}"))
    assert list(planned.metadata.expect.values()) == [value]


def test_a_misspelt_or_ambiguous_expectation_is_an_error():
    assert "did you mean 'min_speedup'" in complaint(
        one("ops: exp, shapes: 4, expect: {min_speed: 2}")
    )
    assert "64kB or 1MiB" in complaint(one("ops: exp, shapes: 4, expect: {max_memory: 4k}"))


def test_a_miss_exits_3_and_a_changed_ceiling_needs_no_new_measurement():
    write("k.py", "def f(x): return x + 1e-5")
    suite = one("ops: copy, shapes: 4, impls: [numpy, k.py:f], expect: {max_abs_error: 1e-6}")
    result = qrun(write("s.yaml", suite))
    assert (result.returncode, "copy:4:float32: f misses max_abs_error 1e-06" in result.stdout) == (
        3,
        True,
    )
    result = qrun(write("s.yaml", suite.replace("1e-6", "1e-4")), "--resume")
    assert (result.returncode, "1 case measured already" in result.stderr) == (0, True)


def test_a_ceiling_on_the_error_is_held_against_every_value():
    def share(expect):
        benchmark = f"ops: exp, shapes: 3e6, impls: numba{expect}"
        return by_impl(benchmark, "settings: {time: 0}\n")["numba"]["compared_share"]

    assert share("") < 1
    assert share(", expect: {max_abs_error: 1}") is None


def test_an_implementation_that_is_always_skipped_misses_though_another_ran():
    rows = impl("numpy", 9), impl("mine", 1), ImplResult("memo", True, "skipped", "why")
    (miss,) = misses({"min_speedup": 2}, case(*rows))
    assert "memo misses its expectations: every case was skipped: why" in miss

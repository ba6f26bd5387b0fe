"""`flops` and `bytes`, which give a user's op the rates and limits that a built-in one has."""

import pytest
from made_up_results import case, impl, results
from suite_tools import measure, one, qrun, write

from qrun.runner.report.render import Report
from qrun.runner.suite.formulas import count_of


@pytest.mark.parametrize(
    ("formula", "count"),
    [
        ("4*M*M*K", 512),
        ("2 * M^2 * K", 256),
        ("M**2 + n", 116),
        ("5*n*log2(K)", 1500),
        ("n/3", 33),
        ("ceil(n/3) - n//3", 1),
        ("max(M, K)*-1*-1", 8),
        ("1e3", 1000),
        ("0", 0),
    ],
)
def test_a_formula_is_arithmetic_on_the_cases_numbers(formula, count):
    assert count_of(formula, {"M": 4, "K": 8, "n": 100}) == count


@pytest.mark.parametrize(
    ("formula", "complaint"),
    [
        ("2MK", "expected arithmetic"),
        ("2*M*Q", "unknown name 'Q'"),
        ("n - 99", "comes to -91"),
        ("n/(M-8)", "cannot be worked out"),
        ("9^9^9^9", "cannot be worked out"),
        ("M.real", "expected arithmetic"),
        ("open(M)", "expected arithmetic"),
        ("+".join("n" * 200), "limit of 200"),
    ],
)
def test_a_bad_formula_is_refused_where_it_stands(formula, complaint):
    suite = (
        f"benchmarks:\n  - ops: numpy:exp\n    dims: {{M: 8}}\n    shapes: M\n    flops: {formula}"
    )
    refused = qrun("plan", write("s.yaml", suite))
    assert refused.returncode == 2
    assert "s.yaml:5:12" in refused.stderr and complaint in refused.stderr


def test_the_work_that_a_suite_states_is_recorded():
    write(
        "k.py",
        """
        import numpy as np
        def head(x, count): return x[:count] * 2
        def longer(shapes, dtypes, rng): return rng.random(3 * shapes[0][0], dtype="float32")
        """,
    )
    suite = "ops: k.py:head, shapes: 1000, params: {count: 10}, flops: count + n, bytes: 8*count"
    plain, longer = measure(one(suite + ", data: [normal, k.py:longer]")).cases
    assert (plain.work.flops, longer.work.flops) == (1010, 3010)
    assert (plain.work.bytes_read, plain.work.bytes_written, plain.work.working_set) == (40, 40, 80)


def test_only_stated_flops_give_a_users_op_a_bound_and_a_roofline():
    cases = [
        case(impl("mine", 2**16 * flops / 25), size=2**16, op=f"k.py:f{flops}", flops=flops)
        for flops in (50, 100, 200)
    ]
    row = results(*cases).rows()[0]
    assert (row["bound"], row["share_of_limit"], row["flops_per_s"]) == (
        "arithmetic",
        pytest.approx(0.25, rel=0.01),
        pytest.approx(25e9, rel=0.01),
    )
    assert "Roofline" in [chart.title for chart in Report(results(*cases)).charts.values()]
    for made in cases:
        made.work.flops = None
    assert {row["bound"] for row in results(*cases).rows()} == {None}
    assert "Roofline" not in [chart.title for chart in Report(results(*cases)).charts.values()]

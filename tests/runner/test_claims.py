"""Reports claim only what is known, and show what qualifies a figure wherever it appears."""

from dataclasses import replace

import pytest
from made_up_results import LIMITS, MACHINE, case, impl, quantized, results
from suite_tools import measure, one, qrun, write

from qrun.runner.analyse.comparing import compare_runs
from qrun.runner.core.records import Gpu, ImplResult
from qrun.runner.report.exports import EXPORTS, renderer_of
from qrun.runner.report.render import Report
from qrun.runner.report.templating import Templates
from qrun.runner.report.terminal import make_console, print_summary

LARGE, AT_RAM_NS = 2**25, 2**28 / 20
BUSY = replace(MACHINE, limits=replace(LIMITS, was_busy=True))
GENERIC = replace(MACHINE, limits=replace(LIMITS, numba_settings=["NUMBA_CPU_NAME"]))


def outputs(made_up):
    """All that people read, by kind."""
    report, console = Report(made_up), make_console()
    with console.capture() as terminal:
        print_summary(console, report)
    files = report.files(Templates())
    return {
        "html": files["made up.html"].decode(),
        "md": files["made up.md"].decode(),
        "summary": Templates().render("summary.md.j2", report=report).decode(),
        "index": Templates().render("index.md.j2", reports=[report]).decode(),
        "terminal": terminal.get(),
    }


def said_by(rule, *cases, **options):
    return [item.finding for item in Report(results(*cases, **options)).advice if item.rule == rule]


def decided(*cases):
    return " ".join(line.text for line in Report(results(*cases)).decisions.lines)


def sweep(*impls, **keys):
    """Each implementation is a label, its nanoseconds an element, and its facts."""
    return [
        case(*(impl(label, each * n, **facts) for label, each, facts in impls), size=n, **keys)
        for n in (10**4, 10**5, 10**6)
    ]


@pytest.mark.parametrize(
    ("op", "machine", "is_claimed"),
    [
        ("exp", MACHINE, True),
        ("k.py:f", MACHINE, False),
        ("exp", BUSY, False),
        ("exp", GENERIC, False),
    ],
)
def test_a_bound_needs_a_built_in_op_and_the_machines_true_limits(op, machine, is_claimed):
    at_limit = case(impl("mine", AT_RAM_NS), size=LARGE, op=op)
    made_up = results(*sweep(("mine", 1, {}), op=op), at_limit, machine=machine)
    row, report = made_up.rows()[-1], Report(made_up)
    assert (row["bound"] is not None, row["share_of_limit"] is not None) == (is_claimed,) * 2
    assert row["bytes_per_s"] == pytest.approx(20e9, rel=0.01)
    assert any(item.rule == "furthest_from_the_limit" for item in report.advice) == is_claimed
    assert [bool(chart.dashed) for chart in report.charts.values()] == [False, is_claimed]


@pytest.mark.parametrize(("share", "bound"), [(0.9, "RAM"), (0.1, None)])
def test_uncounted_arithmetic_may_be_what_binds_short_of_the_limit(share, bound):
    made = case(impl("numba", AT_RAM_NS / share), size=LARGE, op="quantize")
    made.work.flops = None
    assert results(made).rows()[0]["bound"] == bound


@pytest.mark.parametrize("machine", [MACHINE, BUSY])
def test_a_users_rate_above_the_limit_is_a_finding_and_is_not_shown(machine):
    cases = sweep(("reference", 1, {}), ("early", 1e-3, {}), op="k.py:any")
    made_up = results(*cases, machine=machine)
    assert [row["bytes_per_s"] is None for row in made_up.rows()] == [False, True] * 3
    (text,) = said_by("above_the_limit", *cases, machine=machine)
    assert text.startswith("`early` is above this machine's limit")
    assert not any("TB/s" in page for page in outputs(made_up).values())
    times, rates = Report(made_up).charts.values()
    assert [series.label for series in times.series] == ["reference", "early"]
    assert [series.label for series in rates.series] == ["reference"]


def test_a_share_is_never_clamped():
    def of(share):
        return case(impl("numba", AT_RAM_NS / share), size=LARGE)

    assert "120%" in outputs(results(of(1.2)))["md"]
    (row,) = results(of(3)).rows()
    assert (row["bound"], row["share_of_limit"]) == (None, pytest.approx(3, rel=0.01))
    assert "3.0x the measured RAM bandwidth" in said_by("above_the_limit", of(3))[0]
    assert said_by("above_the_limit", of(3), machine=BUSY) == []


def test_filling_a_cold_cache_is_held_to_the_rate_of_reading():
    (rates,) = LIMITS.rates
    slow_writes = replace(rates, bytes_per_s=rates.bytes_per_s | {"copy": [10e9] * 4})
    machine = replace(MACHINE, limits=replace(LIMITS, rates=[slow_writes]))
    cold = case(impl("numba", 2**19 / 20), size=2**16, cache="cold")
    (row,) = results(cold, machine=machine).rows()
    assert (row["bound"], row["share_of_limit"]) == ("RAM", pytest.approx(1, rel=0.01))


CARD = Gpu(
    "Test card", "CUDA 13.0", 2**34, 2**22, 1e12, 4e12, {"float32": 1e13, "float64": 5e12}, 1e4
)
WITH_CARD = replace(MACHINE, gpu=CARD)


@pytest.mark.parametrize(
    ("size", "nanoseconds", "keys", "bound", "share"),
    [
        (LARGE, 2**28 / 500, {}, "GPU memory", 0.5),
        (2**19, 2**22 / 2000, {"calls": "native"}, "GPU L2", 0.5),
        (2**19, 2**21 / 500, {"calls": "native", "cache": "cold"}, "GPU memory", 0.5),
        (2**19, 2e4, {}, "overhead", 0.5),
        (LARGE, LARGE / 5, {"flops": 1000}, "arithmetic", 0.5),
        # The matrix units are not measured.
        (LARGE, LARGE / 50, {"flops": 1000}, None, None),
        (LARGE, LARGE / 5, {"flops": 1000, "dtypes": "bfloat16"}, None, None),
        (LARGE, 2**28 / 500, {"flops": None}, None, None),
        (LARGE, 2**28 / 500, {"gradients": "true"}, None, None),
    ],
)
def test_a_row_on_a_gpu_is_held_to_the_cards_limits(size, nanoseconds, keys, bound, share):
    made = case(
        impl("mine", nanoseconds), size=size, op="k.py:f", device="cuda", **{"flops": 1} | keys
    )
    (row,) = results(made, machine=WITH_CARD).rows()
    assert (row["bound"], row["share_of_limit"]) == (
        bound,
        share and pytest.approx(share, rel=0.01),
    )
    assert row["flops_per_s"] or not made.work.flops
    assert row["cycles"] is None and not said_by("above_the_limit", made, machine=WITH_CARD)


def test_the_pictures_of_a_gpu_show_nothing_of_the_cpu():
    cases = [
        case(
            impl("mine", size / 20),
            size=size,
            op="k.py:f",
            flops=flops,
            device="cuda",
            calls="native",
        )
        for flops, size in enumerate([10**5, 10**6, 10**7, 10**8], 1)
    ]
    charts = Report(results(*cases, machine=WITH_CARD)).charts.values()
    assert [chart.title for chart in charts] == ["Time against size", "Throughput against size"]
    assert [guide[1] for chart in charts for guide in chart.guides] == ["GPU L2"]


@pytest.mark.parametrize(
    ("key", "values"), [("gradients", ["false", "true"]), ("device", ["cpu", "cuda"])]
)
def test_gradients_and_devices_are_not_chosen_between(key, values):
    cases = [
        case(
            impl("eager", 9e6 * cost),
            impl("compiled", 3e6 * cost, compile_s=6.0),
            op="k.py:f",
            **{key: value},
        )
        for cost, value in zip([1, 5], values, strict=True)
    ]
    report = Report(results(*cases, machine=WITH_CARD))
    (decision,) = (line.text for line in report.decisions.lines)
    assert (
        "Use `compiled`" in decision
        and "6.0 s to compile" in decision
        and "after 200 to 1," in decision
    )
    assert key not in decision and not report.advice


def test_a_call_that_is_cheaper_than_numpys_breaks_no_limit():
    (row,) = results(case(impl("numba", 50), size=8)).rows()
    assert (row["bound"], row["share_of_limit"], row["note"]) == (None, None, None)


ROUGH = {"lower_precision": "float32", "max_abs_error": 3e-7, "max_rel_error": 1e-7}
MARK = "lower precision (float32, max error 3e-07)"


def test_lower_precision_is_never_named_without_its_error():
    cases = [
        made
        for order, slowness in (("C", 1), ("F", 3))
        for made in sweep(
            ("numpy", 9, {}),
            ("rough", slowness, ROUGH | {"compile_s": 1.0}),
            dtypes="float64",
            orders=order,
        )
    ]
    made_up = results(*cases)
    report = Report(made_up)
    naming = [
        item.text for item in (*report.decisions.lines, *report.advice) if "rough" in item.text
    ]
    assert len(naming) >= 2 and all(MARK in text for text in naming)
    assert [chart.footnotes for chart in report.charts.values()] == [[f"rough has {MARK}"]] * 5
    for kind, page in outputs(made_up).items():
        assert page.count(MARK) >= (len(cases) if kind != "index" else 1), kind
    assert all(MARK in renderer_of(name)(report) for name in EXPORTS)
    assert MARK in report.overview.rows[0]
    assert [row["lower_precision"] for row in made_up.rows()[:2]] == [None, "float32"]


def test_a_sampled_check_is_said_and_its_error_is_a_lower_bound():
    made_up = results(case(impl("mine", 1000, compared_share=0.125, max_abs_error=1e-6)))
    pages = outputs(made_up)
    assert all("12% of values compared" in pages[kind] for kind in ("html", "md", "terminal"))
    assert all("at least 1e-06" in pages[kind] for kind in ("html", "md"))
    assert made_up.rows()[0]["compared_share"] == 0.125


def test_a_row_on_too_many_cores_has_a_time_and_no_ratio():
    cases = sweep(("numpy", 4, {}), ("mine", 2, {}), ("greedy", 1, {"excess_cores": 1.9}))
    made_up = results(*cases)
    row, report = made_up.rows()[2], Report(made_up)
    assert (row["median_ns"], row["excess_cores"]) == (pytest.approx(10**4, rel=0.01), 1.9)
    assert [row[name] for name in ("speedup", "verdict", "bound", "share_of_limit")] == [None] * 4
    assert not any("greedy" in item.text for item in report.advice)
    assert decided(*cases).endswith(
        "than `numpy` (1.9 to 2.1). `greedy` is left out for using too many cores."
    )
    assert [series.label for c in report.charts.values() for series in c.series] == [
        "numpy",
        "mine",
    ] * 2
    for page in outputs(made_up).values():
        assert "greedy kept 1.9 cores busy with threads=1" in page
        assert "raise" in page and "4.00x" not in page
    modest = results(*sweep(("numpy", 4, {}), ("mine", 2, {}), ("greedy", 1, {})))
    changes = compare_runs(modest, made_up, ("old", "new"), 0.05).changes
    assert [change.speedup is None for change in changes[:3]] == [False, False, True]


def test_nobody_has_a_ratio_to_a_baseline_on_too_many_cores():
    made = case(impl("numpy", 9000, excess_cores=2.0), impl("a", 2000), impl("b", 1000))
    assert [row["speedup"] for row in results(made).rows()] == [None] * 3
    assert decided(made).startswith("Use `b`: 2.0x faster than `a`")


@pytest.mark.parametrize("key", ["min_speedup", "min_geomean_speedup"])
@pytest.mark.parametrize(
    ("greedy", "over"), [("mine", "baseline"), ("numpy", "baseline"), ("torch", "peers")]
)
def test_an_expectation_on_unequal_thread_counts_is_missed(key, greedy, over):
    cases = sweep(("numpy", 4, {}), ("torch", 3, {}), ("mine", 1, {}))
    made_up = results(*(replace(made, expect={key: 2, "over": over}) for made in cases))
    assert made_up.misses() == []
    next(row for row in cases[0].impls if row.label == greedy).excess_cores = 2.0
    (text,) = made_up.misses()
    assert f"there is no speedup, as {greedy} kept 2.0 cores busy" in text


def trade(fast, slow, dtype="float32", largest=1.0, op="k.py:f"):
    """What is said of a faster function. Each side is its absolute and relative error."""
    sides = ("reference", 3000, slow), ("mine", 1000, fast)
    impls = (impl(name, t, max_abs_error=e[0], max_rel_error=e[1]) for name, t, e in sides)
    made = case(*impls, op=op, dtypes=dtype)
    made.work.largest_result = largest
    return decided(made).partition(" only if ")[2]


@pytest.mark.parametrize(
    "sides",
    [
        ((1e-16, 1e-16), (1e-9, 1e-3), "float64"),  # more accurate than the reference
        ((4e-16, 0.3), (0.0, 0.0), "float64"),  # rounding, beside a zero crossing
        ((2e-7, None), (1e-16, 1e-16)),
        ((0.1, 5.0), (1e-3, 1e-2), "float32", 1e6),
        ((3e-7, 0.3), (1e-16, 1e-16), "complex64"),
        ((1e-12, 1e-9), (0.0, 0.0), "float64"),  # perhaps the reference's own rounding
        ((3.5e-14, 3.5e-14), (2e-16, 2e-16), "float64"),  # real, and of no consequence
        ((None, None), (None, None)),  # judged by a check
    ],
)
def test_neither_rounding_nor_the_references_error_is_held_against_a_function(sides):
    assert trade(*sides) == ""


def test_less_accurate_is_said_only_against_something_more_exact_than_the_reference():
    assert "an error of" in trade((1e-9, None), (1e-13, 1e-7), largest=1e-6)
    assert "an error of" in trade((1e-6, 1e-6), (1e-16, 1e-16), "float64")
    assert "an error of" in trade((1e-3, 1e-3), (0.0, 0.0), op="relu")
    for dtype, error in (("float64", 1e-6), ("float32", 1e-3)):
        text = trade((error, error), (0.0, 0.0), dtype)
        assert f"differ from the reference's by {error:g}" in text and "error" not in text


def test_a_series_that_is_cut_short_is_not_said_to_be_float32():
    write(
        "k.py",
        """
        import numpy as np
        def exact(x): return np.exp(x)
        def series(x): return 1 + x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5 * (1 + x / 6)))))
        def narrow(x): return np.exp(x.astype(np.float32)) * (1 + x * 1e-13)
        """,
    )
    suite = "ops: k.py:exact, impls: [k.py:series, k.py:narrow], shapes: 2000, dtypes: float64, tolerance: 0.01"
    (made,) = measure(one(suite + ", data: {low: -1, high: 1}")).cases
    assert [row.lower_precision for row in made.impls] == ["", "float32"]


def test_a_better_function_is_not_blamed_in_a_real_run():
    write(
        "k.py",
        """
        import numpy as np
        def naive(x): return np.array([np.log(1 + float(v)) for v in x])
        def careful(x): return np.log1p(x)
    """,
    )
    suite = "ops: k.py:naive, impls: [reference, k.py:careful], shapes: 2000, dtypes: float64"
    report = Report(measure(one(suite + ", data: {low: 1e-9, high: 2e-9}")))
    assert report.results.cases[0].work.largest_result == pytest.approx(2e-9, rel=0.01)
    assert [row.impl.status for row in report.analysis.rows] == ["ok", "ok"]
    assert not report.analysis.rows[1].has_lower_precision
    assert "an error of" not in report.decisions.lines[0].text


@pytest.mark.parametrize("dtype", ["bool", "uint64", "complex128", "object", "datetime64[s]/<U3"])
def test_any_dtype_can_be_reported(dtype):
    impls = ("reference", 2, {"max_abs_error": 0.0}), ("mine", 1, {"max_abs_error": 1e-17})
    cases = [
        made for name in ("float32", dtype) for made in sweep(*impls, op="k.py:f", dtypes=name)
    ]
    assert all("2.00x" in page for page in outputs(results(*cases)).values())


def test_skipped_rows_open_every_report_and_a_skipped_case_has_a_row():
    def skipped(label, reason):
        return ImplResult(label, False, "skipped", reason)

    made_up = results(
        case(impl("numpy", 1000), skipped("torch", "torch is not installed")),
        case(skipped("numpy", "too large"), skipped("torch", "too large"), size=123456),
        case(skipped("ggml", "too large"), size=654321, benchmark="all skipped"),
    )
    for kind, page in outputs(made_up).items():
        notice = page.index("Skipped 1 row of torch: torch is not installed.")
        assert notice < page.index("skipped", page.index("Skipped 3 rows of numpy, torch and ggml"))
        assert kind == "index" or notice < page.index("123456") < page.index("654321")
    assert [[cell.kind for cell in t.lines[-1].cells] for t in Report(made_up).tables] == [
        ["skipped"],
        ["skipped"],
    ]


def test_the_plan_says_why_rows_will_be_skipped():
    suite = one("ops: quantize, shapes: [32, 33, 2^50], impls: numba, params: {format: q4_0}")
    told = qrun("plan", write("s.yaml", suite)).stderr
    assert "Skipped 1 row of numba: a row of 33 values is not whole q4_0 blocks" in told
    assert "Skipped 1 row of numba: it needs about" in told
    assert "1 row to measure, 2 skipped" in told


def test_a_format_that_overflows_on_any_tensor_is_not_recommended():
    snrs = {"tiny": (2, 70, 70), "fair": (4, 20, None), "fine": (8, 40, 40)}
    cases = [
        quantized(scheme, bits, snr, tensor=tensor, size=size, choose={"max_bits": 5})
        for scheme, (bits, *by_tensor) in snrs.items()
        for snr, tensor, size in zip(by_tensor, "ab", (990, 10), strict=True)
    ]
    cases[1].work.overflow = "tiny"
    report = Report(results(*cases))
    assert [score.scheme for score in report.studies[0].rankings[0].pareto_front] == [
        "fair",
        "fine",
    ]
    assert [item.rule for item in report.advice if "tiny" in item.finding] == [
        "overflowing_formats"
    ]
    assert "Use `fair`" in decided(*cases) and "tiny" not in decided(*cases)
    assert report.formats[0].table.rows[0][:3] == ["tiny", "2", "overflows"]
    for made in cases:
        made.work.overflow = made.scheme
    assert "no format gives at most 5 bits." in outputs(results(*cases))["terminal"]


def test_skipped_tensors_do_not_push_the_formats_out_of_a_summary():
    cases = [
        quantized(scheme, bits, snr if number else None, tensor=f"t{number}")
        for scheme, bits, snr in (("q4", 4, 20), ("q8", 8, 40))
        for number in range(20)
    ]
    assert "Pareto front" in outputs(results(*cases))["summary"]

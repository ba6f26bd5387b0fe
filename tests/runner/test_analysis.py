from dataclasses import replace

import pytest
from made_up_results import MACHINE, case, impl, quantized, results

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.schemes import studies_of
from qrun.runner.core.records import Conditions, Host, ImplResult
from qrun.runner.report.advice import advice_of
from qrun.runner.report.render import Report


def advice(*cases):
    return [item.text for item in advice_of(Analysis(results(*cases)))]


@pytest.mark.parametrize(
    ("options", "nanoseconds", "bound", "share"),
    [
        ({"size": 8}, 400, "overhead", 0.5),
        ({"size": 2**16}, 2**19 / 100, "L2", 0.5),
        ({"size": 2**16, "cache": "cold"}, 2**19 / 10, "RAM", 0.5),
        ({"size": 2**25}, 2**28 / 20, "RAM", 1.0),
        ({"size": 2**16, "flops": 100}, 2**18, "arithmetic", 0.25),
        ({"size": 2**25}, 2**28 / 24, "RAM", 1.2),
    ],
)
def test_a_result_is_bound_by_the_limit_that_allows_the_least(options, nanoseconds, bound, share):
    (row,) = results(case(impl("numba", nanoseconds), **options)).rows()
    assert (row["bound"], row["share_of_limit"]) == (bound, pytest.approx(share, rel=0.01))
    assert row["cycles"] == pytest.approx(2 * nanoseconds, rel=0.01)


def test_a_layouts_cost_compares_like_with_like():
    texts = advice(
        case(impl("numba", 1000)),
        case(impl("numba", 3000), orders="F"),
        case(impl("numba", 1050), offsets="4"),
        case(impl("numba", 9000), op="log", strides="2"),
    )
    assert len(texts) == 1
    assert "`numba` is 3.0x slower with orders=F than with orders=C (2.8 to 3.2)" in texts[0]


def decisions(*cases):
    return [line.text for line in Report(results(*cases)).decisions.lines]


def test_at_most_five_things_are_worth_fixing_and_failures_are_not_among_them():
    labels = [f"f{number}" for number in range(8)]
    cases = [
        case(
            *(impl(label, time) for label in labels),
            ImplResult("bad", True, "wrong", "it is off"),
            orders=order,
        )
        for order, time in (("C", 1000), ("F", 3000))
    ]
    report = Report(results(*cases))
    assert [item.text for item in report.failures] == [
        "exp: `bad` is wrong and is not ranked: it is off."
    ]
    assert [item.rule for item in report.advice] == ["layout_costs"] * 5


def test_the_users_code_that_is_furthest_from_its_limit_is_named():
    def cases(label):
        shares = [("add", 0.95), ("exp", 0.6), ("erf", 0.1)]
        return [case(impl(label, 2**28 / 20 / share), size=2**25, op=op) for op, share in shares]

    (text,) = said_by("furthest_from_the_limit", *cases("mine"))
    assert text.startswith("erf: `mine` is 10x short of RAM bandwidth")
    assert said_by("furthest_from_the_limit", *cases("numba")) == []


def test_a_layout_links_to_both_sides_and_says_what_to_do():
    cases = case(impl("torch", 1000)), case(impl("torch", 12000), orders="C/F")
    (item,) = Report(results(*cases)).advice
    assert [measured.number for measured in item.cases] == [1, 0]
    assert item.text.startswith(
        "exp: `torch` is 12x slower with orders=C/F than with orders=C (11 to 13)."
    )
    assert item.text.endswith("Give all of its operands the same order.")


def test_a_gap_between_cases_must_exceed_the_swings_of_the_machine():
    """Each case met the machine in one state throughout, but a third shows that it has two."""
    swinging = impl("mine", 1000)
    swinging.replicates[:3] = impl("mine", 2000).replicates[:3]
    for time, count in ((1800, 0), (5000, 1)):
        cases = case(impl("mine", 1000)), case(impl("mine", time), orders="F")
        assert len(said_by("layout_costs", *cases)) == 1
        assert len(said_by("layout_costs", *cases, case(swinging, op="log"))) == count


def test_no_remedy_is_made_up_for_unlike_values():
    (text,) = advice(
        case(impl("mine", 100), data="zeros"), case(impl("mine", 1000), data="uniform")
    )
    assert "clamp" not in text
    narrow, wide = (
        case(impl("mine", 1000), dtypes="int32"),
        case(impl("mine", 100), dtypes="float64"),
    )
    wide.work.bytes_read *= 2
    assert advice(narrow, wide) == []


def test_reducing_all_axes_is_no_layout_of_reducing_one():
    assert advice(case(impl("mine", 3000), axes="0"), case(impl("mine", 1000), axes="all")) == []


def said_by(rule, *cases):
    return [item.text for item in advice_of(Analysis(results(*cases))) if item.rule == rule]


def test_threads_that_change_nothing_are_not_advised():
    cases = [case(impl("numpy", size), size=size, threads=n) for size in (10, 1000) for n in "12"]
    assert said_by("threads_that_do_not_pay", *cases) == []


def test_a_busy_machine_is_not_held_against_threads():
    cases = case(impl("mine", 1000), threads="1"), case(impl("mine", 9000), threads="2")
    quiet, busy = (Report(results(*cases, conditions=Conditions(cores))) for cores in (0, 0.8))
    assert ([item.rule for item in quiet.advice], quiet.notices) == (
        ["threads_that_do_not_pay"],
        [],
    )
    assert busy.advice == []
    assert "rows with several threads" in busy.notices[-1]


def test_a_layout_is_compared_with_the_default_wherever_that_is_written():
    (text,) = advice(case(impl("numba", 3000), offsets="1"), case(impl("numba", 1000)))
    assert "`numba` is 3.0x slower with offsets=1 than with offsets=0" in text


def test_choose_says_so_when_no_format_was_scored():
    unscored = replace(case(impl("numba", 1000), op="dequantize"), choose={"max_bits": 5})
    assert "`choose` has nothing to choose from" in advice(unscored)[0]


def test_a_narrower_dtype_is_compared_with_a_wider_one():
    def of(dtype, width, numba_ns, numpy_ns):
        made = case(impl("numpy", numpy_ns), impl("numba", numba_ns), dtypes=dtype)
        made.work.bytes_read = made.work.bytes_written = 1000 * width
        return made

    texts = " ".join(
        said_by(
            "slow_narrow_dtypes",
            of("float16", 2, 500, 9000),
            of("float32", 4, 1000, 1000),
            of("float64", 8, 3000, 1000),
        )
    )
    assert "`numpy` is 9.0x slower with float16 than with float32" in texts
    assert "numba" not in texts


def test_data_that_slows_a_kernel_is_named():
    (text,) = said_by(
        "slow_inputs",
        *(
            case(impl("numba", t), data=d)
            for d, t in [("normal", 1000), ("subnormal", 9000), ("constant", 500)]
        ),
    )
    assert "`numba` is 9.0x slower with data=subnormal than with data=normal" in text


def test_a_slowdown_confined_to_one_combination_is_said_once():
    cases = [
        case(impl("numba", 5000 if (order, axis) == ("F", "0") else 1000), axes=axis, orders=order)
        for order in "CF"
        for axis in "01"
    ]
    texts = advice(*cases)
    assert texts[0].startswith("exp: With both axes=0 and orders=F, `numba` is 5.0x slower")
    assert not any("slower with orders=F" in text for text in texts)


def test_a_slowdown_of_one_key_is_not_called_a_combination():
    cases = [
        case(impl("numba", 5000 if order == "F" else 1000), axes=axis, orders=order)
        for order in "CF"
        for axis in "01"
    ]
    assert said_by("slow_combinations", *cases) == []


def test_a_slow_size_among_its_neighbours_is_named():
    (text,) = said_by(
        "slow_sizes",
        *(case(impl("mine", n * (3 if n == 1024 else 1)), size=n) for n in range(1020, 1029, 2)),
    )
    assert "At 1024, `mine` is 3.0x slower per value" in text


def test_times_from_unlike_machines_are_never_compared():
    made_up = results(
        case(impl("numba", 1000)), replace(case(impl("numba", 3000), orders="F"), host=1)
    )
    for cpu, count in ((MACHINE.cpu, 1), ("Another CPU", 0)):
        made_up.hosts[1:] = [Host(replace(MACHINE, cpu=cpu), {})]
        assert len(advice_of(Analysis(made_up))) == count
    assert [(row["machine"], row["cpu"]) for row in made_up.rows()] == [
        (1, "Test CPU"),
        (2, "Another CPU"),
    ]


SCHEMES = [
    ("q8", 8.5, 45, 1000),
    ("q5", 5.5, 27, 2000),
    ("q4", 4.5, 21, 500),
    ("poor", 5.0, 20, 3000),
]


def test_without_choose_each_size_gets_its_most_accurate_format():
    assert decisions(*(quantized(*scheme) for scheme in SCHEMES)) == [
        "quantize: Use `q4` at 4.5 bits (21.0 dB), `q5` at 5.5 bits (27.0 dB) or `q8` at 8.5 bits (45.0 dB): each has the best SNR for its size."
    ]


def test_a_chosen_format_that_is_slow_to_make_names_a_quicker_one():
    schemes = ("q5_K", 5.5, 27, 20000), ("q5_0", 5.5, 26, 1000), ("q4", 4.5, 21, 100)
    (text,) = decisions(*(quantized(*scheme, choose={"min_snr_db": 25}) for scheme in schemes))
    assert text.endswith("but it quantizes 20x slower than `q5_0` (26.0 dB in 5.5 bits).")


@pytest.mark.parametrize(
    ("choose", "finding"),
    [
        (
            {"min_snr_db": 25},
            "Use `q5` (27.0 dB in 5.5 bits a value): nothing smaller has an SNR of at least 25 dB.",
        ),
        (
            {"max_bits": 5},
            "Use `q4` (21.0 dB in 4.5 bits a value): nothing is more accurate in at most 5 bits",
        ),
        ({"max_bits": 8.4999}, "Use `q8`"),
        ({"min_snr_db": 50}, "no format gives an SNR of at least 50 dB; the nearest is `q8`"),
        (
            {"min_snr_db": 25, "max_bits": 5},
            "no format gives an SNR of at least 25 dB in at most 5 bits; the nearest is `q4`",
        ),
        ({"max_bits": 2}, "no format gives at most 2 bits; the nearest is `q4`"),
    ],
)
def test_choose_names_the_best_format_that_meets_it_or_says_that_none_does(choose, finding):
    assert finding in decisions(*(quantized(*scheme, choose=choose) for scheme in SCHEMES))[0]


def test_errors_are_weighted_by_size_and_a_narrow_format_shrinks_no_ranking():
    snrs = {"wide": (10, 30), "other": (20, 20), "narrow": (40, None)}
    cases = [
        quantized(scheme, 4, snr, tensor=tensor, size=size, choose={"min_snr_db": 35})
        for scheme, by_tensor in snrs.items()
        for snr, tensor, size in zip(by_tensor, "ab", (100, 900), strict=True)
    ]
    (study,) = studies_of(Analysis(results(*cases)))
    everything, few = study.rankings
    assert {score.scheme: score.mse for score in everything.scores} == pytest.approx(
        {"wide": 0.1 * 0.1 + 0.9 * 0.001, "other": 0.01}
    )
    assert {score.scheme: score.snr_db for score in few.scores} == pytest.approx(
        {"wide": 10, "other": 20, "narrow": 40}
    )
    assert study.share(study.rows["narrow"]) == 0.1
    assert "though `narrow` does on 1 of 2 tensors, 10% of the values" in decisions(*cases)[0]


def test_a_choice_holds_on_all_that_the_format_covers():
    snrs = {"q5": (27, 10), "q8": (45, 30), "q6": (34, None)}
    cases = [
        quantized(scheme, int(scheme[1]), snr, tensor=tensor, size=size, choose={"min_snr_db": 25})
        for scheme, by_tensor in snrs.items()
        for snr, tensor, size in zip(by_tensor, "ab", (910, 90), strict=True)
    ]
    assert "(1 of 2 tensors, 91% of the values): Use `q6`" in decisions(*cases)[0]


def test_a_small_tensor_of_large_values_hides_no_error():
    matrix, norm = (
        quantized("q4", 4, 20, tensor="w", size=999),
        quantized("q4", 4, 60, tensor="n", size=1),
    )
    norm.impls[0].fidelity.mean_square = 1e4
    (study,) = studies_of(Analysis(results(matrix, norm)))
    assert study.rankings[0].scores[0].snr_db == pytest.approx(20, abs=0.01)


def test_a_combination_is_not_blamed_for_what_one_key_does_throughout():
    times = {
        ("C", "false"): 1008,
        ("C/F", "false"): 1649,
        ("C", "true"): 841,
        ("C/F", "true"): 1462,
    }
    assert (
        said_by(
            "slow_combinations",
            *(case(impl("numba", t), orders=o, inplace=i) for (o, i), t in times.items()),
        )
        == []
    )

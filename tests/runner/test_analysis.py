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


def test_the_winner_is_named_with_its_ratio_and_interval():
    (text,) = advice(case(impl("numpy", 2400), impl("numba", 1000), impl("torch", 5000)))
    assert text == "exp, float32: numba is 2.40x (2.34 to 2.47) faster than numpy."


def test_a_crossover_names_its_sizes_and_a_tie_is_called_a_tie():
    times = {100: 1000, 1000: 1001, 16000: 500, 10**6: 400}
    (text,) = said_by(
        "winners",
        *(case(impl("numpy", 1000), impl("numba", t), size=size) for size, t in times.items()),
    )
    assert "from 16k elements up, numba is 2.2x (2.0x to 2.5x by case, each ±3%)" in text
    assert text.endswith("up to 1k elements, numpy and numba tie.")


def test_no_advice_rests_on_an_unclear_verdict():
    found = advice(case(impl("numpy", 1050, noise=0.5), impl("mine", 1000, noise=0.5)))
    assert found == [], "a new rule about noise itself must be made an exception here"


def test_a_loss_of_qruns_own_kernel_is_said():
    assert (
        "faster than qrun's own numba kernel"
        in advice(case(impl("numpy", 1000), impl("numba", 2000)))[0]
    )


def test_faults_come_first_and_are_not_ranked():
    first, second, *_ = advice(
        case(impl("numpy", 9000), impl("good", 10), ImplResult("bad", True, "wrong", "it is off"))
    )
    assert first == "exp, float32: bad is wrong and is not ranked: it is off."
    assert "bad" not in second


def test_a_layouts_cost_compares_like_with_like():
    texts = advice(
        case(impl("numba", 1000)),
        case(impl("numba", 3000), orders="F"),
        case(impl("numba", 1050), offsets="4"),
        case(impl("numba", 9000), op="log", strides="2"),
    )
    assert len(texts) == 1
    assert "orders=F makes numba 3.00x (2.89 to 3.11) slower than orders=C" in texts[0]


def test_compiling_pays_back_and_allocation_is_named():
    texts = advice(
        case(
            impl("numpy", 2e6, peak_memory_bytes=0),
            impl("mine", 1e6, compile_s=0.4995, peak_memory_bytes=8000),
        )
    )
    assert any("0.50 s to compile" in text and "after 500 calls" in text for text in texts)
    assert any("mine allocates up to 8 kB" in text for text in texts)


def test_hundreds_of_rows_become_at_most_ten_sentences():
    cases = [
        case(
            impl("numpy", size * (1 + op)),
            impl("numba", size * (2 + (order == "F") * op)),
            op=f"op{op}",
            size=size,
            orders=order,
        )
        for op in range(25)
        for size in (10, 100, 1000, 10000)
        for order in "CF"
    ]
    assert 3 <= len(advice(*cases)) <= 10


def said_by(rule, *cases):
    return [item.text for item in advice_of(Analysis(results(*cases))) if item.rule == rule]


def test_qruns_ties_and_losses_are_each_one_sentence_whoever_the_peer():
    times = [(900, 2000), (2000, 800), (1000, 3000), (3000, 1001)]
    cases = (
        case(impl("numpy", a), impl("torch", b), impl("numba", 1000), op=f"op{n}")
        for n, (a, b) in enumerate(times)
    )
    assert said_by("winners", *cases) == [
        "op0 and op1; float32: the fastest peer (numpy or torch) is 1.18x (1.11x to 1.25x by case, each ±1%) faster than qrun's own numba kernel.",
        "op2 and op3; float32: numba ties with the fastest peer (numpy or torch).",
    ]


def test_threads_pay_from_a_size():
    times = {100: (100, 500), 10**4: (1000, 1000), 10**5: (10**4, 5000), 10**6: (10**5, 5e4)}
    cases = [
        case(impl("mine", by_threads[n - 1]), size=size, threads=str(n))
        for size, by_threads in times.items()
        for n in (1, 2)
    ]
    (text,) = said_by("thread_gains", *cases)
    assert "2 threads pay from 100k elements up, where they make mine 2.0x" in text
    assert "up to 10k they make mine up to 5.00x" in text


def test_threads_that_change_nothing_are_not_advised():
    cases = [case(impl("numpy", size), size=size, threads=n) for size in (10, 1000) for n in "12"]
    assert said_by("thread_gains", *cases) == []


def test_a_busy_machine_is_not_held_against_threads():
    cases = case(impl("mine", 1000), threads="1"), case(impl("mine", 9000), threads="2")
    quiet, busy = (Report(results(*cases, conditions=Conditions(cores))) for cores in (0, 0.8))
    assert ([item.rule for item in quiet.advice], quiet.notices) == (["thread_gains"], [])
    assert busy.advice == []
    assert "rows with several threads" in busy.notices[-1]


def test_a_layout_is_compared_with_the_default_wherever_that_is_written():
    (text,) = advice(case(impl("numba", 3000), offsets="1"), case(impl("numba", 1000)))
    assert "offsets=1 makes numba 3.00x (2.89 to 3.11) slower than offsets=0" in text


def test_choose_says_so_when_no_format_was_scored():
    unscored = replace(case(impl("numba", 1000), op="dequantize"), choose={"max_bits": 5})
    assert "choose has nothing to choose from" in advice(unscored)[0]


def test_a_narrower_dtype_is_compared_with_a_wider_one():
    def of(dtype, width, numba_ns, numpy_ns):
        made = case(impl("numpy", numpy_ns), impl("numba", numba_ns), dtypes=dtype)
        made.work.bytes_read = made.work.bytes_written = 1000 * width
        return made

    texts = " ".join(
        said_by(
            "narrower_dtypes",
            of("float16", 2, 500, 9000),
            of("float32", 4, 1000, 1000),
            of("float64", 8, 3000, 1000),
        )
    )
    assert "float16 makes numba 2.00x (1.93 to 2.08) faster than float32" in texts
    assert "float16 makes numpy 9.00x (8.68 to 9.33) slower than float32" in texts
    assert "float32 makes numba 3.00x (2.89 to 3.11) faster than float64" in texts


def test_data_that_slows_a_kernel_is_named():
    (text,) = said_by(
        "slow_data",
        *(
            case(impl("numba", t), data=d)
            for d, t in [("normal", 1000), ("subnormal", 9000), ("constant", 500)]
        ),
    )
    assert "data=subnormal makes numba 9.00x" in text


def test_a_slowdown_confined_to_one_combination_is_said_once():
    cases = [
        case(impl("numba", 5000 if (order, axis) == ("F", "0") else 1000), axes=axis, orders=order)
        for order in "CF"
        for axis in "01"
    ]
    texts = advice(*cases)
    assert (
        texts[0].startswith("exp, float32")
        and "only axes=0 with orders=F slows numba, to 5.00x" in texts[0]
    )
    assert not any("orders=F makes numba" in text for text in texts)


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
    assert "at 1024, mine takes 3.00x" in text


def test_a_kernel_at_its_limit_and_the_one_furthest_from_it():
    cases = [
        case(impl("numba", 2**28 / 20 / share), size=2**25, op=op)
        for op, share in [("add", 0.95), ("exp", 0.6), ("erf", 0.1)]
    ]
    assert said_by("at_the_limit", *cases) == [
        "add, float32: numba is at this machine's limit, 95% (±3%) of RAM bandwidth, so tuning can gain little."
    ]
    (text,) = said_by("furthest_from_the_limit", *cases)
    assert text.startswith("erf, float32: numba is furthest from its limit here, 10.0x")


@pytest.mark.parametrize(("error", "is_said"), [(1e-3, True), (2e-7, False)])
def test_faster_but_less_accurate_is_said_beyond_rounding(error, is_said):
    rows = (
        impl("numpy", 3000, max_abs_error=1e-8, max_rel_error=1e-8),
        impl("mine", 1000, max_abs_error=error, max_rel_error=error),
    )
    expected = "exp, float32: mine is 3.00x (2.92 to 3.08) faster than numpy but less accurate, with an error up to 0.001 against 1e-08."
    assert said_by("faster_but_less_accurate", case(*rows)) == ([expected] if is_said else [])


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


def test_formats_get_their_bests_and_their_pareto_front():
    (text,) = said_by("best_formats", *(quantized(*scheme) for scheme in SCHEMES))
    assert text.endswith(
        "fastest q4 (2G values/s ±3%); most accurate q8 (45.0 dB); smallest q4 (4.5 bits); the Pareto front of size, error and speed is q4, q5 and q8."
    )


@pytest.mark.parametrize(
    ("choose", "finding"),
    [
        ({"min_snr_db": 25}, "for at least 25 dB, choose q5"),
        ({"max_bits": 5}, "for at most 5 bits, choose q4"),
        ({"max_bits": 8.4999}, "choose q8"),
        ({"min_snr_db": 50}, "no format gives at least 50 dB; the nearest is q8"),
        (
            {"min_snr_db": 25, "max_bits": 5},
            "no format gives at least 25 dB in at most 5 bits; the nearest is q4",
        ),
        ({"max_bits": 2}, "no format gives at most 2 bits; the nearest is q4"),
    ],
)
def test_choose_names_the_best_format_that_meets_it_or_says_that_none_does(choose, finding):
    assert finding in advice(*(quantized(*scheme, choose=choose) for scheme in SCHEMES))[0]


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
    assert "though narrow does on 1 of 2 tensors, 10% of the values" in advice(*cases)[0]


def test_a_choice_holds_on_all_that_the_format_covers():
    snrs = {"q5": (27, 10), "q8": (45, 30), "q6": (34, None)}
    cases = [
        quantized(scheme, int(scheme[1]), snr, tensor=tensor, size=size, choose={"min_snr_db": 25})
        for scheme, by_tensor in snrs.items()
        for snr, tensor, size in zip(by_tensor, "ab", (910, 90), strict=True)
    ]
    assert "(1 of 2 tensors, 91% of the values): for at least 25 dB, choose q6" in advice(*cases)[0]


def test_a_small_tensor_of_large_values_hides_no_error():
    matrix, norm = (
        quantized("q4", 4, 20, tensor="w", size=999),
        quantized("q4", 4, 60, tensor="n", size=1),
    )
    norm.impls[0].fidelity.mean_square = 1e4
    (study,) = studies_of(Analysis(results(matrix, norm)))
    assert study.rankings[0].scores[0].snr_db == pytest.approx(20, abs=0.01)


def test_a_clear_loss_is_said_though_the_leaders_are_too_close_to_call():
    (text,) = said_by(
        "winners",
        case(impl("numpy", 100, noise=0.3), impl("torch2", 101, noise=0.3), impl("numba", 1000)),
    )
    assert "are each" in text and "faster than qrun's own numba kernel" in text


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

import pytest
from made_up_results import case, impl, results

from qrun.runner.analyse.advice import recommend
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.results.records import ImplResult


def advice(*cases):
    return [item.text for item in recommend(Analysis(results(*cases)))]


@pytest.mark.parametrize(
    ("options", "nanoseconds", "bound", "share"),
    [
        ({"size": 8}, 400, "overhead", 0.5),
        ({"size": 2**16}, 2**19 / 100, "L2", 0.5),
        ({"size": 2**16, "cache": "cold"}, 2**19 / 10, "RAM", 0.5),
        ({"size": 2**25}, 2**28 / 20, "RAM", 1.0),
        ({"size": 2**16, "flops": 100}, 2**18, "arithmetic", 0.25),
        ({"size": 2**25}, 400, "overhead", 0.5),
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
    (text,) = advice(
        *(case(impl("numpy", 1000), impl("numba", t), size=size) for size, t in times.items())
    )
    assert "from 16k elements up, numba is 2.00x to 2.50x" in text
    assert text.endswith("up to 1k elements, numpy and numba tie.")


def test_no_advice_rests_on_an_unclear_verdict():
    assert advice(case(impl("numpy", 1050, noise=0.5), impl("mine", 1000, noise=0.5))) == []


def test_a_loss_of_qruns_own_kernel_is_said():
    assert (
        "faster than qrun's own numba kernel"
        in advice(case(impl("numpy", 1000), impl("numba", 2000)))[0]
    )


def test_faults_come_first_and_are_not_ranked():
    first, second = advice(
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

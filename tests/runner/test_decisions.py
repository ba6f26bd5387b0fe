"""What a report says to use, where, by how much, over what, and at what cost."""

from dataclasses import replace

import pytest
from made_up_results import MACHINE, case, impl, results
from suite_tools import measure, one, qrun, write

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.decisions.settings import swept_params
from qrun.runner.core.records import Conditions, ImplResult
from qrun.runner.report.prose import as_text
from qrun.runner.report.render import Report
from qrun.runner.report.templating import Templates
from qrun.runner.report.terminal import make_console, print_summary

OP = "k.py:plain"


def decisions(*cases, **options):
    return [line.text for line in Report(results(*cases, **options)).decisions.lines]


def mine(*impls, **keys):
    return case(*impls, op=OP, **keys)


def by_size(times, **keys):
    return [
        mine(impl("reference", plain), impl("blocked", blocked), size=size, **keys)
        for size, (plain, blocked) in times.items()
    ]


def test_a_winner_is_named_with_its_gain_over_the_baseline():
    made = case(impl("numpy", 2400), impl("numba", 1000), impl("torch", 5000))
    assert decisions(made) == ["Use `numba`: 2.4x faster than `numpy` (2.3 to 2.5)."]


def test_a_crossover_gives_both_sides_with_their_measured_sizes():
    times = {100: (100, 300), 1000: (1000, 1000), 10**4: (3100, 1000), 10**5: (31000, 10**4)}
    assert decisions(*by_size(times)) == [
        "Use `blocked` from 10,000 values up: 3.1x faster than `plain` (3.0 to 3.2). Up to 1,000 values, keep `plain`."
    ]


def test_each_side_of_a_crossover_links_to_its_own_rows():
    (line,) = Report(results(*by_size({10: (1, 3), 20: (1, 3), 30: (3, 1)}))).decisions.lines
    assert [[each.number for each in side.cases] for side in line.statements] == [[2], [0, 1]]


def test_sizes_are_given_as_the_user_wrote_them():
    cases = by_size({64: (1, 3), 4096: (3, 1), 65536: (3, 1)})
    for made, side in zip(cases, (8, 64, 256), strict=True):
        made.keys["shapes"] = f"{side}x{side}"
    assert "from 64x64 up" in decisions(*cases)[0] and "At 8x8, keep" in decisions(*cases)[0]
    for made, side in zip(cases, (8, 64, 256), strict=True):
        made.dims = {"M": side}
    assert "for M from 64 up" in decisions(*cases)[0] and "For M=8, keep" in decisions(*cases)[0]


def test_gains_that_differ_are_given_as_a_range():
    assert decisions(*by_size({100: (225, 100), 1000: (705, 100)})) == [
        "Use `blocked` from 100 to 1,000 values: 2.2x to 7.1x faster than `plain`."
    ]


@pytest.mark.parametrize(("blocked", "noise"), [(1000, 0.002), (990, 0.002), (900, 0.2)])
def test_where_nothing_clearly_wins_the_first_written_is_kept(blocked, noise):
    made = mine(impl("reference", 1000), impl("blocked", blocked, noise))
    assert decisions(made) == ["Keep `plain`: nothing is clearly faster."]


def test_a_baseline_that_wins_is_kept_and_says_by_how_much():
    made = mine(impl("reference", 1000), impl("slow", 17000), impl("slower", 90000))
    assert decisions(made) == ["Keep `plain`: it is 17x faster than `slow` (16 to 18)."]


def test_among_winners_that_tie_the_first_written_is_named():
    made = mine(impl("reference", 3000), impl("a", 1005), impl("b", 1000))
    assert decisions(made)[0].startswith("Use `a`: 3.0x")


def test_two_keys_can_part_the_winners():
    cases = [
        mine(
            impl("reference", 8 * n),
            impl("fast", n),
            impl("both", n / t + 20000),
            size=n,
            threads=str(t),
        )
        for t in (1, 2)
        for n in (1000, 10**4, 10**5, 10**6)
    ]
    first, second = decisions(*cases)
    assert first.startswith("Use `fast` up to 10,000 values, and also with 1 thread: 8.0x")
    assert second.startswith("Use `both` with 2 threads from 100,000 values up: 11x to 16x")


@pytest.mark.parametrize(
    ("facts", "ending"),
    [
        (
            {"max_abs_error": 1e-3},
            "Use `quick` only if an error of 0.001 will do: it is 2.0x (1.9 to 2.1) faster than `plain`, whose error is 1e-07.",
        ),
        (
            {"differs_on_nan": True},
            "only if your data has no NaN, on which its result differs: it is 2.0x (1.9 to 2.1) faster than `plain`.",
        ),
        (
            {"peak_memory_bytes": 80000},
            "but it allocates up to 80 kB a call, which `plain` avoids.",
        ),
        (
            {"untried_on_nan": True},
            "no NaN, which it assumes and could not be tried on: it is 2.0x (1.9 to 2.1) faster than `plain`.",
        ),
        ({"overwrites_input": True}, "but it overwrites its input, which `plain` does not."),
        (
            {"compile_s": 0.5},
            "but it takes 0.50 s to compile, and overtakes `plain` only after 500 calls.",
        ),
        ({"compile_s": 0.05}, "than `plain` (1.9 to 2.1)."),
        ({"differs_on_nan": False}, "than `plain` (1.9 to 2.1)."),
    ],
)
def test_a_winners_cost_is_in_its_sentence_with_the_alternative(facts, ending):
    usual = {"max_abs_error": 1e-7, "peak_memory_bytes": 0}
    (text,) = decisions(mine(impl("reference", 2e6, **usual), impl("quick", 1e6, **usual | facts)))
    assert text.endswith(ending)


def test_the_alternative_is_the_fastest_that_is_free_of_the_cost():
    errors = {
        "reference": (9000, 1e-7),
        "careful": (3000, 2e-7),
        "rough": (2000, 1e-4),
        "rougher": (1000, 1e-2),
    }
    (text,) = decisions(mine(*(impl(name, t, max_abs_error=e) for name, (t, e) in errors.items())))
    assert text.startswith(
        "Use `rougher` only if an error of 0.01 will do: it is 3.0x faster than `careful`"
    )
    assert text.endswith(
        "otherwise use `careful`, whose error is 2e-07, still 3.0x faster than `plain` (2.9 to 3.1)."
    )


def test_code_that_is_wrong_in_one_case_is_chosen_in_none():
    right, wrong = by_size({100: (300, 100), 1000: (300, 100)})
    wrong.impls[1] = ImplResult("blocked", True, "wrong", "it is off")
    (text,) = decisions(right, wrong)
    assert text.startswith("Keep `plain`")
    assert text.endswith("`blocked` is left out for failing in another case.")


def test_what_was_written_first_and_failed_is_not_kept():
    made = mine(ImplResult("old", True, "error", "it raised"), impl("a", 100), impl("b", 100))
    assert decisions(made) == ["Use `a`: nothing is clearly faster."]


def test_an_order_does_not_speak_of_cases_with_nothing_to_compare():
    alone = mine(impl("blocked", 100), dtypes="int8", size=100)
    assert decisions(*by_size({100: (300, 100)}), alone)[0].startswith("plain for float32: Use")


def test_noise_gives_measure_again_where_it_is():
    noisy = mine(impl("reference", 1500), impl("blocked", 1000, noise=0.9), size=10**4)
    first, second = decisions(*by_size({100: (300, 100), 1000: (300, 100)}), noisy)
    assert first.startswith("Use `blocked` up to 1,000 values")
    assert second == "Measure again at 10,000 values: the times vary too much to choose."


@pytest.mark.parametrize(("cores", "verb"), [(2, "Measure again"), (16, "Use `blocked`")])
def test_threads_that_had_to_wait_for_a_core_give_no_advice(cores, verb):
    machine, cases = replace(MACHINE, cores=cores), by_size({100: (39000, 100)}, threads="2")
    (text,) = decisions(*cases, machine=machine, conditions=Conditions(other_cores=1.0))
    assert text.startswith(verb)


def swept(rows_by_value, sketch=lambda value: 1.0, size=1000):
    """A parameter that the label `reference` does not take."""
    cases = []
    for value, impls in rows_by_value.items():
        made = mine(*impls, size=size)
        made.params, made.work.result_sketch = {"tile": str(value)}, sketch(value)
        for row in made.impls:
            row.unused_params = ["tile"] * (row.label == "reference")
        cases.append(replace(made, id=f"{made.id}:{value}"))
    return cases


def tiled(times, noise=0.002, **options):
    return swept({tile: [impl("plain", time, noise)] for tile, time in times.items()}, **options)


def test_a_swept_parameter_gets_its_best_value():
    cases = (
        *tiled({16: 100, 32: 150, 64: 200}, size=100),
        *tiled({16: 9000, 32: 3000, 64: 5000}, size=10**4),
    )
    assert decisions(*cases) == [
        "Use `plain` with `tile=32` at 10,000 values: 3.0x faster than `tile=16` (2.8 to 3.2). At 100 values, keep `plain` with `tile=16`."
    ]
    assert decisions(*tiled({16: 100, 32: 98})) == [
        "Keep `plain` with `tile=16`: nothing is clearly faster."
    ]


def test_an_implementation_is_chosen_together_with_its_tuning():
    """The machine ran at another speed for each value, which the untuned reference shows."""
    speeds = {512: (1, 2000), 8: (3, 500), 32: (1, 800)}
    rows = {
        tile: [impl("reference", 1000 * speed), impl("tiled", time * speed)]
        for tile, (speed, time) in speeds.items()
    }
    rows[7] = [impl("reference", 1000), ImplResult("tiled", True, "wrong", "it is off")]
    assert decisions(*swept(rows)) == [
        "Use `tiled` with `tile=8`: 2.0x faster than `plain` (1.9 to 2.1)."
    ]


@pytest.mark.parametrize(
    ("times", "start"),
    [
        ({16: 300, 32: 100}, "Use `plain` with `tile=32`"),
        ({16: 100, 32: 300}, "Keep `plain` with `tile=16`"),
    ],
)
def test_a_parameter_that_changes_the_result_says_so(times, start):
    (text,) = decisions(*tiled(times, sketch=float))
    assert text.startswith(f"{start} only if any value will do, since it may change the result")


def test_a_run_tells_parameters_that_tune_from_those_that_change_the_result():
    write(
        "k.py",
        "import numpy as np\ndef f(x, shift, chunk): return np.roll(x, shift)\ndef g(x, shift): return f(x, shift, 0)",
    )
    suite = "ops: k.py:f, impls: [reference, k.py:g], shapes: 50, dtypes: int32, params: {shift: [1, 2], chunk: [4, 8]}"
    analysis = Analysis(measure(one(suite)))
    assert swept_params(analysis.cases) == (["chunk"], ["shift"])
    assert [row.impl.unused_params for row in analysis.cases[0].rows] == [[], ["chunk"]]


def test_a_noisy_parameter_is_measured_again():
    (text,) = decisions(*tiled({16: 150, 32: 100}, noise=0.9))
    assert text.startswith("Measure again: `plain` with `tile=32` looks fastest")


def test_threads_are_a_setting_too():
    times = {100: (100, 500), 10**4: (1000, 1000), 10**5: (10**4, 5000), 10**6: (10**5, 5e4)}
    cases = [
        mine(impl("mine", by_threads[n - 1]), size=size, threads=str(n))
        for size, by_threads in times.items()
        for n in (1, 2)
    ]
    (text,) = decisions(*cases)
    assert text.startswith("Use `mine` with `threads=2` from 100,000 values up: 2.0x faster")
    assert text.endswith("Up to 10,000 values, keep `mine` with `threads=1`.")


def test_the_best_thread_count_is_named_for_the_implementation_that_needs_threads():
    times = {"1": 2e6, "2": 8e5, "4": 4e5}
    texts = decisions(
        *(mine(impl("serial", 1e6), impl("parallel", t), threads=n) for n, t in times.items())
    )
    assert texts[-1].startswith("Use `parallel` with `threads=4`: 2.0x faster than `threads=2`")


def test_code_that_crashes_at_one_size_is_chosen_at_none_but_may_refuse_a_dtype():
    for other, is_chosen in (({"size": 2000}, False), ({"dtypes": "int8"}, True)):
        failed = mine(
            impl("reference", 300), ImplResult("blocked", True, "error", "it crashed"), **other
        )
        texts = decisions(*by_size({1000: (300, 100)}), failed)
        assert any(text.startswith("Use `blocked`") for text in texts) == is_chosen


ROUGH, FINE = {"max_abs_error": 1e-2}, {"max_abs_error": 1e-7}


def test_a_cost_stands_though_the_better_rival_is_missing_from_a_case():
    slow = ImplResult("exact", True, "timeout", "it took too long")
    rivals = {100: impl("exact", 300, **FINE), 1000: slow}
    (text,) = decisions(
        *(mine(impl("approx", 100, **ROUGH), rival, size=n) for n, rival in rivals.items())
    )
    assert "only if an error of 0.01 will do" in text


def test_worse_results_are_not_chosen_for_no_gain():
    made = mine(
        impl("reference", 3000, **FINE), impl("approx", 1000, **ROUGH), impl("exact", 1000, **FINE)
    )
    assert decisions(made)[0].startswith("Use `exact`: 3.0x")


def test_one_alternative_is_free_of_every_condition():
    unsafe = {"differs_on_nan": True}
    made = mine(
        impl("a", 1000, **FINE),
        impl("b", 300, **ROUGH | unsafe),
        impl("d", 400, **FINE | unsafe),
        impl("e", 500, **ROUGH),
    )
    assert decisions(made)[0].endswith("faster than `a`, whose error is 1e-07.")


def test_a_coarse_dtype_does_not_hide_the_errors_of_a_finer_one():
    errors = {"float16": (1e-2, 1e-2), "float32": (1e-7, 1e-3)}
    cases = (
        mine(impl("a", 1000, max_abs_error=a), impl("b", 300, max_abs_error=b), dtypes=d)
        for d, (a, b) in errors.items()
    )
    (text,) = decisions(*cases)
    assert "an error of 0.001 for float32 will do" in text and text.endswith(
        "whose error is 1e-07."
    )


def test_a_reference_that_happens_to_be_exact_still_shows_anothers_error():
    made = mine(impl("reference", 300, max_abs_error=0.0), impl("quick", 100, max_abs_error=2e-4))
    made.work.has_wider_reference = True
    assert "only if an error of 0.0002 will do" in decisions(made)[0]


def test_shapes_of_one_size_are_not_named_by_one_of_them():
    shapes = {"10x100": (1000, 300), "100x10": (1000, 300), "100x100": (10**4, 3000)}
    cases = (
        mine(impl("a", 1000), impl("b", time), size=n, shapes=s) for s, (n, time) in shapes.items()
    )
    assert decisions(*cases)[0].startswith("Use `b` at 1,000 values")


def pages(made_up):
    report, console = Report(made_up), make_console()
    with console.capture() as terminal:
        print_summary(console, report, ["Wrote it"])
    files = report.files(Templates())
    return files["made up.html"].decode(), files["made up.md"].decode(), terminal.get()


@pytest.mark.parametrize("count", [5, 6])
def test_more_than_five_ops_make_one_table(count):
    cases = [case(impl("numpy", 2000), impl("numba", 1000), op=f"op{n}") for n in range(count)]
    section = Report(results(*cases)).decisions
    assert (len(section.lines), len(section.table)) == ((5, 0) if count == 5 else (1, 6))
    for page in pages(results(*cases)):
        assert page.replace("&#39;", "'").count("means qrun's own kernels") == 1
    if section.table:
        assert section.lines[0].text == "Use `numba` in all 6 cases: it wins or ties."
        cells = ["op0", "everywhere", "`numba`", "2.0x (1.9 to 2.1)", "`numpy`", "none"]
        assert list(map(as_text, section.table[0].cells)) == cells
        assert "| op | where | use | gain | over | cost |" in pages(results(*cases))[1]


def test_failures_and_omissions_come_first_and_the_terminal_ends_with_the_decisions():
    bad, absent = (
        ImplResult("bad", True, "wrong", "it is off"),
        ImplResult("torch", False, "skipped", "no torch"),
    )
    cases = [
        mine(impl("reference", 3 * time), impl("blocked", time), bad, absent, orders=order)
        for order, time in (("C", 100), ("F", 900))
    ]
    html, markdown, terminal = pages(results(*cases))
    for page in html.partition("</nav>")[2] or html, markdown:
        parts = (
            "no torch",
            "is wrong",
            "Decisions<" if "</h2>" in page else "## Decisions",
            "slower with orders=F",
        )
        assert sorted(parts, key=page.index) == list(parts)
    assert "\n## Worth fixing\n" in markdown
    parts = "no torch", "is wrong", "Wrote it", "Worth fixing", "Decisions"
    assert sorted(parts, key=terminal.index) == list(parts)
    assert terminal.splitlines()[-1] == f"- {decisions(*cases)[0]}"


@pytest.mark.parametrize("label", ["a`b", "a|b", "<b>", "[a](b)", "{x}", "**a**"])
def test_a_name_stays_text(label):
    html, markdown, terminal = pages(results(mine(impl("reference", 200), impl(label, 100))))
    escaped = {
        "a`b": r"a\`b",
        "a|b": r"a\|b",
        "<b>": "&lt;b&gt;",
        "[a](b)": r"\[a\](b)",
        "**a**": r"\*\*a\*\*",
    }
    assert f"- Use <code>{escaped.get(label, label)}</code>: " in markdown
    assert f"Use <code>{label.replace('<', '&lt;').replace('>', '&gt;')}</code>: " in html
    assert f"- Use `{label}`: " in terminal


def test_one_implementation_alone_leaves_nothing_to_decide():
    assert all("nothing to choose between" in page for page in pages(results(mine(impl("a", 1)))))


def test_a_real_run_ends_with_its_decision():
    write("k.py", "def plain(x): return x + 1\ndef broken(x): return x + 2")
    ran = qrun(write("s.yaml", one("ops: k.py:plain, impls: [reference, k.py:broken], shapes: 8")))
    assert ran.stdout.splitlines()[-1].startswith(("- Keep `plain`: no other", "- Measure again"))

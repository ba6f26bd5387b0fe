"""What the pictures show. test_browser.py checks how they look."""

import math
import random
from itertools import combinations

import pytest
from made_up_results import case, impl, quantized, results

from qrun.runner.report.charts.text import width_of, wrapped
from qrun.runner.report.render import Report


def charts_of(*cases):
    return list(Report(results(*cases)).charts.values())


def dots_of(chart):
    return [dot for series in chart.series for dot in series.dots]


def random_formats(seed):
    pick = random.Random(seed)
    return [
        quantized(f"f{n}", pick.choice([4, 4.5, 8]), pick.randint(20, 26), pick.choice([500, 900]))
        for n in range(12)
    ]


def test_time_against_size_comes_first_and_shows_a_crossover():
    sweep = [case(impl("numpy", 2 * n), impl("mine", 1000 + n), size=n) for n in (100, 10**5)]
    chart = charts_of(*random_formats(0), *sweep)[0]
    assert chart.title == "Time against size"
    numpy, mine = ([y for _, y in series.line] for series in chart.series)
    assert numpy[0] > mine[0] and numpy[1] < mine[1]  # y grows downwards
    assert chart.series[1].dots[1].hover.startswith("mine, 100000: 101 µs ±")


@pytest.mark.parametrize("sizes", [(10, 1000, 10**5), range(1000, 1100)])
def test_equal_times_hide_no_dot_and_lose_no_value(sizes):
    labels = "numpy", "torch", "numba"
    sweep = [case(*(impl(label, n) for label in labels), size=n) for n in sizes]
    for chart in charts_of(*sweep):
        dots = dots_of(chart)
        assert all(math.dist(a[:2], b[:2]) > 8 for a, b in combinations(dots, 2))
        assert sum(len(dot.hover.splitlines()) for dot in dots) == len(labels) * len(sizes)
        assert all(len(series.dots) >= 3 for series in chart.series)


@pytest.mark.parametrize("seed", range(8))
def test_the_filled_dots_are_the_tables_pareto_front_and_each_is_named(seed):
    report = Report(results(*random_formats(seed)))
    table = report.formats[0].table
    column = table.headings.index("Pareto front")
    on_front = {row[0]: row[column] == "yes" for row in table.rows}
    charts = [chart for chart in report.charts.values() if chart.title.startswith("Accuracy")]
    assert len(charts) == 2 and not all(on_front.values())
    for chart in charts:
        dots = dots_of(chart)
        assert {dot.hover.partition(":")[0]: not dot.is_hollow for dot in dots} == on_front
        assert all(math.dist(a[:2], b[:2]) > 8 for a, b in combinations(dots, 2))
        names = {label.lines[0] for label in chart.labels}
        names |= {footnote.partition(": ")[2] for footnote in chart.footnotes}
        assert names >= on_front.keys()


def test_a_winning_reference_has_a_colour_and_a_tie_has_none():
    (chart,) = charts_of(
        *(
            case(impl("reference", 1000), impl("mine", time), op=op, dtypes=dtype)
            for op in "abc"
            for dtype, time in (("int8", 1000), ("int16", 1200))
        )
    )
    tie, win = chart.tiles[:2]
    assert (tie.colour, win.colour) == ("", chart.series[1].colour)
    assert len({win.colour[1:3], win.colour[3:5], win.colour[5:]}) > 1  # it is no grey


@pytest.mark.parametrize("text", ["a few short words", "W" * 60, "a_b/c,d=e" * 9, "数" * 40, ""])
def test_wrapping_keeps_every_letter_within_the_width(text):
    lines = wrapped(text, 80)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert max(map(width_of, lines)) <= 80

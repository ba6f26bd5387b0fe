"""Properties of the scalar, shape and range readers."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qrun.runner.core.errors import Location, QrunError
from qrun.runner.suite.document import read_document
from qrun.runner.suite.nodes import Text
from qrun.runner.suite.params import read_parameter, spell
from qrun.runner.suite.scalars import read_integer, read_seconds, read_share
from qrun.runner.suite.shapes import read_shapes, spell_shape
from qrun.runner.suite.sweep_keys import SWEEP_KEYS
from qrun.runner.suite.sweeps import read_sweep

LOCATION = Location("test", 1, 1)
shapes = st.lists(st.integers(0, 10**9), min_size=1, max_size=6).map(tuple)


def swept(yaml, read):
    problems = []
    values = list(read_sweep(read_document(yaml, "test", problems), read, problems))
    assert not problems
    return values


@given(st.integers(-(10**18), 10**18))
def test_integers_read_the_same_in_every_spelling(number):
    for spelling in (
        str(number),
        f"{number:_}",
        f"{number:+}",
        f"{number:021}",
        f"{number}.0",
        f"{number}e0",
    ):
        assert read_integer(Text(spelling, LOCATION)) == number


@given(st.integers(1, 10), st.integers(0, 18))
def test_powers_are_exact(base, exponent):
    for spelling in (f"{base}^{exponent}", f"{base}**{exponent}", f"{base} ^ {exponent}"):
        assert read_integer(Text(spelling, LOCATION)) == base**exponent


@given(
    st.one_of(
        st.integers(-(10**18), 10**18),
        st.floats(-1e15, 1e15),
        st.booleans(),
        st.none(),
        st.text("ab_1. ", min_size=1),
    )
)
def test_a_parameter_is_read_back_from_its_spelling(value):
    read = read_parameter(read_document(spell(value), "test", []))
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("3", 3),
        ("2e4", 20000),
        ("2^10", 1024),
        ("2.0", 2.0),
        ("1e-5", 1e-5),
        ("True", True),
        ("None", None),
        ("no", "no"),
        ("'3'", "3"),
        ("0x32", "0x32"),
        ("[1, a]", (1, "a")),
    ],
)
def test_parameters_have_the_documented_types(written, value):
    assert repr(read_parameter(read_document(written, "test", []))) == repr(value)


@given(st.lists(shapes, min_size=1, max_size=3))
def test_shapes_read_the_same_in_every_spelling(operands):
    for spelling in (
        spell_shape,
        lambda s: " x ".join(map(str, s)),
        lambda s: "X".join(map(str, s)),
        str,
    ):
        written = "/".join(map(spelling, operands))
        assert (
            swept(written, read_shapes) == swept(f"[{written}]", read_shapes) == [tuple(operands)]
        )


@given(st.integers(-1000, 1000), st.integers(0, 1000), st.integers(1, 50), st.sampled_from([1, -1]))
def test_a_range_with_a_step_includes_its_end(first, length, step, sign):
    written = f"[7, {{from: {first}, to: {first + sign * length}, step: {sign * step}}}, 9]"
    assert swept(written, read_integer) == [
        7,
        *range(first, first + sign * (length + 1), sign * step),
        9,
    ]


@given(st.integers(1, 100), st.integers(2, 16), st.integers(0, 12))
def test_a_range_with_times_includes_its_end(first, factor, steps):
    written = f"{{from: {first}, to: {first * factor**steps}, times: {factor}}}"
    assert swept(written, read_integer) == [first * factor**i for i in range(steps + 1)]


def test_a_range_of_fractions_has_no_rounding_noise():
    assert swept("{from: 0.1, to: 0.3, step: 0.1}", read_parameter) == [0.1, 0.2, 0.3]
    assert swept("{from: 1e-3, to: 1e-1, times: 10}", read_parameter) == [0.001, 0.01, 0.1]


@given(st.text("0123456789xXe^*_.,:/-+%()[]{} MKLsmfa", max_size=14))
def test_any_text_gives_a_value_or_a_message(text):
    readers = [read_seconds, read_share, read_parameter, *(key.read for key in SWEEP_KEYS.values())]
    for read in readers:
        with suppress(QrunError):
            problems = []
            values = list(read_sweep(read_document(text, "test", problems), read, problems))
            assert values or problems


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("30s", 30), ("200 ms", 0.2), ("0.5", 0.5), ("2min", 120), ("1e-3s", 1e-3), ("3 seconds", 3)],
)
def test_times(written, seconds):
    assert read_seconds(Text(written, LOCATION)) == pytest.approx(seconds)

"""Suites as people really type and save them."""

import json
import re

import jsonschema
import pytest
import yaml
from suite_tools import complaint, ids, one, qrun

from qrun.runner.suite.load import bundled_suites

CLEAN = """\
name: café
benchmarks:
  - ops: add
    shapes: [1000000, 32x256]
    dtypes: float32
    orders: [C, F]
    inplace: [false, true]
"""


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("1000000", "1e6"),
        ("1000000", "1_000_000"),
        ("1000000", "10**6"),
        ("1000000", "'1000000'"),
        ("32x256", "(32, 256)"),
        ("32x256", "[32, 256]"),
        ("32x256", "32 x 256"),
        ("32x256", "32\u00d7256"),
        ("32x256", "032x2^8"),
        ("32x256", "32x256/32x256"),
        ("float32", "Float32"),
        ("float32", "[f32]"),
        ("float32", "np.float32"),
        ("float32", "f32/f32/f32"),
        ("[C, F]", "[c, f, C/C/C]"),
        ("[false, true]", "[no, yes]"),
        ("[false, true]", "[Off, True]"),
        ("add", "Add  # a comment"),
        ("\n", "\r\n"),
        ("name", "\ufeffname"),
        ("name", "---\nname"),
        ("- ops: add", "- <<: &shared {ops: add, shapes: 1}\n    axes: None"),
    ],
)
def test_ordinary_spellings_give_the_same_plan(clean, typed):
    assert ids(CLEAN.replace(clean, typed).encode()) == ids(CLEAN)


def test_utf_16_with_a_byte_order_mark_is_read():
    assert ids(CLEAN.encode("utf-16")) == ids(CLEAN)


def test_scalars_that_yaml_would_misread_keep_their_meaning():
    assert ids(one("name: no, ops: exp, shapes: [0x32, 064]")) == [
        "no:exp:0x32:float32",
        "no:exp:64:float32",
    ]


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ("shapes: [1,000,000]", 14, "write 1_000"),
        ("shapes: 1,000,000", 13, "write 1_000_000"),
        ("shapes: 32, 256", 13, "32x256 for one shape, or [32, 256]"),
        ("shapes: 32*256", 13, "32x256"),
        ("shapes: 1:4", 13, "{from: 1, to: 4, step: 1}"),
        ("shapes: 4k", 13, "4000 or 4096"),
        ("shapes: 1.5", 13, "whole number"),
        ("shapes: -4", 13, "at least 0"),
        ("shapes: MxK", 13, "unknown dim 'M'"),
        ("shapes: (2,3", 13, "unmatched bracket"),
        ("shapes:", 12, "found nothing"),
        ("shapes: []", 13, "empty list"),
        ("shapes: {from: 8, to: 2}", 13, "never gets"),
        ("shapes: {from: 1, to: 2, stpe: 1}", 30, "did you mean 'step'"),
        ("shape: 8", 5, "did you mean 'shapes'"),
        ("dtypes: flaot32", 13, "did you mean 'float32'"),
        ("dtypes: float", 13, "float32 or float64"),
        ("dtypes: int8, int16", 13, "write a list as [int8, int16]"),
        ("inplace: maybe", 14, "true or false"),
        ("ops: add", 5, "given twice; the first is on line 2"),
        ("params: {axis:0}", 14, "write 'axis: 0'"),
        ("params: {slop: 1}", 14, "did you mean 'slope'"),
        ("params: {slope: steep}", 14, "must be a number"),
        ("dims: {M: 3}", 12, "no shape uses"),
        ("impls: [numba, nunpy]", 20, "did you mean 'numpy'"),
        ("impls: [mine.py: f]", 13, "remove the space"),
        ("impls: nowhere.py:f", 12, "unknown file 'nowhere.py'"),
        ("impls: numpy:nansun", 12, "did you mean 'nansum'"),
        ("impls: numpy.nansum", 12, "did you mean numpy:nansum"),
        ("baseline: mine", 15, "is not among impls"),
        ("timeout: 3s", 5, "belongs under settings"),
        ("settings: {precision: 1}", 27, "write 1%"),
        ("settings: {time: soon}", 22, "such as 200ms"),
        ("data: {dist: normal, low: 0, high: 1}", 31, "normal takes mean and std"),
        ("data: {nan: 60%, zero: 60%}", 11, "more than 100%"),
        ("data: {file: w.npz, tensors: *.weight}", 34, "quote a pattern"),
        ("data: {file: w.npz}", 18, "no such file"),
        ("exclude: {dtype: int8}", 15, "did you mean 'dtypes'"),
        ("\tdtypes: int8", 5, "not tabs"),
        ("dtypes: [int8", 13, "not valid YAML"),
    ],
)
def test_a_fault_gets_its_location_cause_and_remedy(line, column, cause):
    shapes = "" if line.startswith("shape") else "    shapes: 8\n"
    message = complaint(f"benchmarks:\n  - ops: leaky_relu\n    {line}\n{shapes}")
    assert re.search(f"^s.yaml:3:{column}: .*{re.escape(cause)}", message, re.MULTILINE), message


def test_all_of_a_files_problems_come_at_once_in_order():
    message = complaint("""
        nmae: x
        benchmarks:
          - ops: [ad, exp, mull]
            shapes: 8
            orders: Q
          - ops: exp
            shapes: [8, x]
            settings: {seed: -1}
    """)
    locations = ["1:1", "3:11", "3:20", "5:13", "7:17", "8:22"]
    assert [line.split(": ")[0] for line in message.splitlines()] == [
        f"s.yaml:{p}" for p in locations
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "a suite is a mapping"),
        (b"- ops: add", "a suite is a mapping"),
        (b"name: x", "needs the key benchmarks"),
        (b"ops: add\nshapes: 8", "belongs in a benchmark"),
        (b"benchmarks: [{ops: add}]", "needs shapes"),
        (b"benchmarks: [{shapes: 8}]", "needs ops"),
        (b"benchmarks: [add]", "expected a mapping"),
        (b"name: a\n---\nname: b", "second YAML document"),
        ("# a\nname: café".encode("latin-1"), "s.yaml:2:"),
    ],
)
def test_what_is_not_a_suite_says_so(content, cause):
    assert cause in complaint(content)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25)
)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("#" * 2**21 + "\n", "2 MiB"),
        ("a: " + "[" * 5000 + "]" * 5000, "32 levels"),
        (LAUGHS, "250,000 values"),
        ("a: &a [*a]", "no anchor"),
        (one("ops: add, shapes: {from: 1, to: 1e18}"), "1,000,000 cases"),
        (one("ops: add, shapes: {from: 1, to: 9, times: 1.0000000001}"), "1,000,000 cases"),
        (one("ops: add, shapes: 9^999"), "whole number"),
        (
            one("ops: add, shapes: MxK, dims: {M: &r {from: 1, to: 1e5}, K: *r}"),
            "10,000,000,000 cases",
        ),
    ],
    ids=range(8),
)
def test_input_past_a_limit_is_refused(content, cause):
    assert cause in complaint(content)


def test_the_schema_accepts_every_bundled_suite_and_rejects_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(schema := json.loads(qrun("schema").stdout))
    validator.check_schema(schema)
    for path in bundled_suites().values():
        validator.validate(yaml.safe_load(path.read_bytes()))
    assert not validator.is_valid({"benchmarks": [{"ops": "add", "shape": 8}]})
    assert not validator.is_valid({"settings": {"tiem": 1}})
    assert "fuse_add_relu" in json.dumps(schema)

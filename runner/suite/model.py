"""The keys of a suite, as pydantic models. The sweep keys come from sweep_keys.py.

A key holds None if it was not given, or if its value could not be read. The docstrings of the
sections are published in the JSON Schema.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, create_model

from qrun.runner.core.errors import Problem, quote
from qrun.runner.suite import schema
from qrun.runner.suite.formulas import read_formula
from qrun.runner.suite.functions import LIBRARIES, Function, read_function
from qrun.runner.suite.impls import ListedImpl, read_impls
from qrun.runner.suite.nodes import (
    MappingNode,
    Node,
    Reader,
    Text,
    collect_into,
    mapping,
    one_or_many,
    scalar,
)
from qrun.runner.suite.params import Parameter, check_parameter_name, read_parameter
from qrun.runner.suite.scalars import read_name
from qrun.runner.suite.sections import Problems, Section, compound_key, section_for, simple_key
from qrun.runner.suite.settings import Choose, Expect, Settings, Tolerance
from qrun.runner.suite.shapes import DIM_NAME, WORDS, read_length
from qrun.runner.suite.sweep_keys import SWEEP_KEYS, SweepKey
from qrun.runner.suite.sweeps import Sweep, read_sweep

SettingsSection = section_for(Settings, "setting")
ToleranceSection = section_for(Tolerance, "tolerance key")
ChooseSection = section_for(Choose, "constraint")
ExpectSection = section_for(Expect, "expectation")


def _check_dim_name(name: Text) -> None:
    if not DIM_NAME.fullmatch(name) or name.lower() in WORDS:
        raise Problem(
            name.location,
            f"a dim's name is upper-case, such as M, and not a cache level: {quote(name)}",
        )


def _read_named_sweeps[Value](
    node: Node, problems: Problems, check_name: Callable[[Text], None], read: Reader[Value]
) -> dict[Text, Sweep[Value]]:
    sweeps: dict[Text, Sweep[Value]] = {}
    for name, values in mapping(node, "a mapping from names to values").items():
        sweeps[name] = Sweep(name.location, has_errors=True)  # unless it can be read
        with collect_into(problems):
            check_name(name)
            sweeps[name] = replace(read_sweep(values, read, problems), location=name.location)
    return sweeps


def _read_dims(node: Node, problems: Problems) -> dict[Text, Sweep[int]]:
    return _read_named_sweeps(node, problems, _check_dim_name, read_length)


def _read_params(node: Node, problems: Problems) -> dict[Text, Sweep[Parameter]]:
    return _read_named_sweeps(node, problems, check_parameter_name, read_parameter)


def _read_tags(node: Node) -> tuple[str, ...]:
    names = map(read_name, one_or_many(node))
    return tuple(tag.strip() for name in names for tag in name.split(","))


def _read_impl_list(node: Node, problems: Problems) -> list[ListedImpl] | None:
    entries = read_sweep(node, read_impls, problems, takes_ranges=False)
    return None if entries.has_errors else [impl for entry in entries for impl in entry]


def _read_baseline(node: Node) -> Text:
    return scalar(node, "one of impls")


def _read_tolerance(node: Node, problems: Problems) -> Tolerance:
    if isinstance(node, Text):
        node = MappingNode.of_one("rtol", node, node.location)
    return Tolerance(**ToleranceSection.read_written(node, problems))


def _sweep_field(key: SweepKey) -> Any:
    def read(node: Node, problems: Problems) -> Sweep[Any]:
        return read_sweep(node, key.read, problems, key.takes_ranges)

    field = compound_key(read, description=key.description, json_schema=key.json_schema)
    return Sweep[Any] | None, field


def _settings_key() -> dict[Text, Any] | None:
    """It holds only the settings that were given, since they are merged one by one."""
    return compound_key(
        SettingsSection.read_written, description="How to measure", written_as=SettingsSection
    )


class NamedSweeps(Section):
    dims: dict[Text, Sweep[int]] | None = compound_key(
        _read_dims,
        description="Upper-case names for use in shapes, each a sweep",
        json_schema=schema.NAMED_SWEEPS,
    )
    params: dict[Text, Sweep[Parameter]] | None = compound_key(
        _read_params,
        description="The op's own parameters, each a sweep",
        json_schema=schema.NAMED_SWEEPS,
    )


# `dims`, `params` and a field for each sweep key. mypy cannot see fields that are made at run time,
# and would allow any attribute on a class that it does not know.
if TYPE_CHECKING:
    Sweeps = NamedSweeps
else:
    _fields = {name: _sweep_field(key) for name, key in SWEEP_KEYS.items()}
    Sweeps = create_model("Sweeps", __base__=NamedSweeps, **_fields)


class BenchmarkOptions(BaseModel):
    """The keys of a benchmark that are not swept, apart from `settings` and `rows`."""

    name: str | None = simple_key(read_name, description="Starts each case id")
    tags: tuple[str, ...] | None = simple_key(
        _read_tags, description="For --tag; long runs only when selected", json_schema=None
    )
    impls: list[ListedImpl] | None = compound_key(
        _read_impl_list,
        description="Libraries, reference, file.py:function, {label: file.py:function} or "
        "{label: {call or make, arrays, params}}",
        json_schema=schema.implementations(LIBRARIES),
    )
    baseline: Text | None = simple_key(
        _read_baseline,
        description="The implementation that speedups are relative to",
        json_schema=schema.implementations(LIBRARIES),
    )
    exclude: list[Sweeps] | None = compound_key(
        Sweeps.read_many,
        description="Drops the cases that match all the keys of an entry",
        written_as=Sweeps | list[Sweeps],
    )
    tolerance: Tolerance | None = compound_key(
        _read_tolerance,
        description="The error above which a result is wrong; a lone number is rtol",
        written_as=ToleranceSection | float | str,
    )
    check: Function | None = simple_key(
        read_function,
        description="file.py:function, which says whether a result is right in place of the "
        "comparison",
    )
    flops: Text | None = simple_key(
        read_formula,
        description="A call's arithmetic operations, from dims, numeric params and n, the first "
        "input's size",
        json_schema={"type": ["string", "number"]},
    )
    bytes: Text | None = simple_key(
        read_formula,
        description="What a call reads and writes, likewise; by default each operand once",
        json_schema={"type": ["string", "number"]},
    )
    # These two hold only the keys that were given, as result files do.
    choose: dict[Text, float] | None = compound_key(
        ChooseSection.read_written,
        description="Constraints on the format advised",
        written_as=ChooseSection,
    )
    expect: dict[Text, float | str] | None = compound_key(
        ExpectSection.read_written,
        description="Floors and ceilings; a miss exits with 3",
        written_as=ExpectSection,
    )

    @property
    def has_unreadable_impls(self) -> bool:
        return self.impls is None and "impls" in self.model_fields_set


class PartialBenchmark(BenchmarkOptions, Sweeps):
    """A partial benchmark."""

    settings: dict[Text, Any] | None = _settings_key()


class Benchmark(PartialBenchmark):
    """The cartesian product of its sweep keys, the last written varying fastest."""

    rows: list[PartialBenchmark] | None = compound_key(
        PartialBenchmark.read_many,
        description="Partial benchmarks, each crossed with the rest",
        written_as=PartialBenchmark | list[PartialBenchmark],
    )


class Suite(Section):
    """A qrun suite."""

    name: str | None = simple_key(
        read_name, description="Names the reports; by default the file's stem"
    )
    settings: dict[Text, Any] | None = _settings_key()
    defaults: Benchmark | None = compound_key(
        Benchmark.read, description="Merged into every benchmark", written_as=Benchmark
    )
    benchmarks: list[Benchmark] | None = compound_key(
        Benchmark.read_many, description="What to run", written_as=Benchmark | list[Benchmark]
    )


Section.homes = {
    "under settings": SettingsSection.model_fields,
    "under tolerance": ToleranceSection.model_fields,
    "under choose": ChooseSection.model_fields,
    "under expect": ExpectSection.model_fields,
    "in a benchmark, under benchmarks": Benchmark.model_fields,
    "at the top level, without indentation": Suite.model_fields,
}

"""The pydantic models of a suite.

Validators note each problem in the context and go on. A key whose value was unreadable holds None.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    create_model,
    model_validator,
)

from qrun.runner.core.errors import Location, Problem, quote, unknown
from qrun.runner.suite import schema
from qrun.runner.suite.functions import LIBRARIES, ListedImpl, read_function, read_impls
from qrun.runner.suite.nodes import Fields, Node, Text, mapping, one_or_many, scalar
from qrun.runner.suite.scalars import Reader, read_name, read_parameter
from qrun.runner.suite.settings import Choose, Expect, Settings, Tolerance
from qrun.runner.suite.shapes import DIM_NAME, WORDS, read_length
from qrun.runner.suite.sweep_keys import SWEEP_KEYS, SweepKey
from qrun.runner.suite.sweeps import Sweep, noting, read_sweep

Problems = list[Problem]


def read_by(read: Callable[[Node, Problems], Any]) -> PlainValidator:
    def validate(node: Node, info: ValidationInfo) -> Any:
        problems: Any = info.context
        with noting(problems):
            return read(node, problems)

    return PlainValidator(validate)


def _alone(read: Reader) -> PlainValidator:
    return read_by(lambda node, problems: read(node))


class Section(BaseModel):
    model_config = ConfigDict(
        arbitrary_types_allowed=True, json_schema_extra={"additionalProperties": False}
    )
    title: ClassVar[str] = "key"
    _node: Fields

    @property
    def location(self) -> Location:
        return self._node.location

    def written(self) -> dict[Text, Any]:
        """The keys that were given, in their order."""
        return {key: getattr(self, key) for key in self._node if key in self.model_fields_set}

    def is_misspelt(self) -> bool:
        return len(self._node) > len(self.model_fields_set)

    @classmethod
    def read(cls, node: Node, problems: Problems) -> Self:
        return cls.model_validate(mapping(node, f"a mapping of {cls.title}s"), context=problems)

    @classmethod
    def read_many(cls, node: Node, problems: Problems) -> list[Self]:
        return list(read_sweep(node, partial(cls.read, problems=problems), problems, ranges=False))

    @model_validator(mode="wrap")
    @classmethod
    def _check_keys(
        cls, node: Fields, validate: Callable[[Any], Self], info: ValidationInfo
    ) -> Self:
        problems: Any = info.context
        for key in node:
            if key not in cls.model_fields:
                home = next((place for place, keys in HOMES.items() if key in keys), None)
                message = (
                    f"{quote(key)} belongs {home}"
                    if home
                    else unknown(cls.title, key, cls.model_fields)
                )
                problems.append(Problem(key.location, message))
        section = validate({str(key): value for key, value in node.items()})
        section._node = node
        return section


def _section_of(record: type, title: str) -> type[Section]:
    definitions: dict[str, Any] = {
        item.name: (
            Annotated[Any, _alone(item.metadata["read"]), WithJsonSchema(schema.SCALAR)],
            Field(item.default, description=item.metadata["description"]),
        )
        for item in fields(record)
    }
    section = create_model(record.__name__, __base__=Section, **definitions)
    section.title = title
    return section


SettingsSection = _section_of(Settings, "setting")
ToleranceSection = _section_of(Tolerance, "tolerance key")
ChooseSection = _section_of(Choose, "constraint")
ExpectSection = _section_of(Expect, "expectation")


def _written(section: type[Section]) -> PlainValidator:
    return _nested(lambda node, problems: section.read(node, problems).written(), section)


def _read_tolerance(node: Node, problems: Problems) -> Tolerance:
    if isinstance(node, Text):
        bare, node = node, Fields({node.part("rtol"): node})
        node.location = bare.location
    return Tolerance(**ToleranceSection.read(node, problems).written())


def _read_named_sweeps(
    read: Reader, is_dims: bool, node: Node, problems: Problems
) -> dict[Text, Sweep]:
    sweeps = {}
    for name, values in mapping(node, "a mapping from names to values").items():
        with noting(problems):
            sweeps[name] = Sweep(name.location, [], is_damaged=True)
            if is_dims and (not DIM_NAME.fullmatch(name) or name.lower() in WORDS):
                raise Problem(
                    name.location,
                    f"a dim's name is upper-case, such as M, and not a cache level: {quote(name)}",
                )
            if not is_dims and (not name.isidentifier() or name in ("axis", "out")):
                hint = "; sweep axes with the key axes" if name == "axis" else ""
                raise Problem(name.location, f"{quote(name)} cannot name a parameter{hint}")
            sweeps[name] = replace(read_sweep(values, read, problems), location=name.location)
    return sweeps


def _read_list(read: Reader, node: Node, problems: Problems) -> list[Any] | None:
    sweep = read_sweep(node, read, problems, ranges=False)
    return None if sweep.is_damaged else list(sweep)


def _read_impl_list(node: Node, problems: Problems) -> list[ListedImpl] | None:
    entries = _read_list(read_impls, node, problems)
    return entries and [impl for entry in entries for impl in entry]


def _read_tags(node: Node) -> tuple[str, ...]:
    names = map(read_name, one_or_many(node))
    return tuple(tag.strip() for name in names for tag in name.split(","))


def _described(description: str, json: Mapping[str, Any] | None = None) -> Any:
    return Field(None, description=description, json_schema_extra=dict(json or {}))


def _nested(read: Callable[[Node, Problems], Any], written_as: Any) -> PlainValidator:
    return PlainValidator(read_by(read).func, json_schema_input_type=written_as)


class NamedSweeps(Section):
    dims: Annotated[Any, read_by(partial(_read_named_sweeps, read_length, True))] = _described(
        "Upper-case names for use in shapes, each a sweep", schema.NAMED_SWEEPS
    )
    params: Annotated[Any, read_by(partial(_read_named_sweeps, read_parameter, False))] = (
        _described("The op's own parameters, each a sweep", schema.NAMED_SWEEPS)
    )


def _sweep_field(name: str, key: SweepKey) -> Any:
    reader = read_by(lambda node, problems: read_sweep(node, key.read, problems, key.ranges))
    return Annotated[Any, reader], _described(key.description, schema.sweep(name, key))


_sweep_fields = {name: _sweep_field(name, key) for name, key in SWEEP_KEYS.items()}
Sweeps = create_model("Sweeps", __base__=NamedSweeps, **_sweep_fields)
_settings = _written(SettingsSection)


class PartialBenchmark(Sweeps):  # type: ignore[valid-type, misc]
    """A partial benchmark."""

    name: Annotated[Any, _alone(read_name)] = _described("Starts each case id", schema.SCALAR)
    tags: Annotated[Any, _alone(_read_tags)] = _described("For --tag; long runs only when selected")
    impls: Annotated[Any, read_by(_read_impl_list)] = _described(
        "Libraries, reference, file.py:function or {label: file.py:function}",
        schema.words(LIBRARIES),
    )
    baseline: Annotated[Any, _alone(lambda node: scalar(node, "one of impls"))] = _described(
        "The implementation that speedups are relative to", schema.words(LIBRARIES)
    )
    exclude: Annotated[Any, _nested(Sweeps.read_many, Sweeps | list[Sweeps])] = _described(
        "Drops the cases that match all the keys of an entry"
    )
    tolerance: Annotated[Any, _nested(_read_tolerance, ToleranceSection | float | str)] = (
        _described("The error above which a result is wrong; a lone number is rtol")
    )
    check: Annotated[Any, _alone(read_function)] = _described(
        "file.py:function, which says whether a result is right in place of the comparison",
        schema.SCALAR,
    )
    choose: Annotated[Any, _written(ChooseSection)] = _described(
        "Constraints on the format advised"
    )
    expect: Annotated[Any, _written(ExpectSection)] = _described(
        "Floors and ceilings; a miss exits with 3"
    )
    settings: Annotated[Any, _settings] = _described("How to measure")


class Benchmark(PartialBenchmark):
    """The cartesian product of its sweep keys, the last written varying fastest."""

    rows: Annotated[
        Any, _nested(PartialBenchmark.read_many, PartialBenchmark | list[PartialBenchmark])
    ] = _described("Partial benchmarks, each crossed with the rest")


class Suite(Section):
    """A qrun suite."""

    name: Annotated[Any, _alone(read_name)] = _described(
        "Names the reports; by default the file's stem", schema.SCALAR
    )
    settings: Annotated[Any, _settings] = _described("How to measure")
    defaults: Annotated[Any, _nested(Benchmark.read, Benchmark)] = _described(
        "Merged into every benchmark"
    )
    benchmarks: Annotated[Any, _nested(Benchmark.read_many, Benchmark | list[Benchmark])] = (
        _described("What to run")
    )


HOMES = {
    "under settings": SettingsSection.model_fields,
    "under tolerance": ToleranceSection.model_fields,
    "under choose": ChooseSection.model_fields,
    "under expect": ExpectSection.model_fields,
    "in a benchmark, under benchmarks": Benchmark.model_fields,
    "at the top level, without indentation": Suite.model_fields,
}

"""Merges a suite's layers into one description for each row of each benchmark.

The layers are the suite's `settings`, `defaults`, the benchmark, the row and `--set`. A later layer
replaces a key of an earlier one, except that `dims`, `params` and `settings` merge name by name.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from qrun.runner.core.errors import Location, Problem
from qrun.runner.suite.data import Source, TensorFile
from qrun.runner.suite.functions import Function
from qrun.runner.suite.input_limits import MAX_NODES
from qrun.runner.suite.model import Benchmark, BenchmarkOptions, PartialBenchmark, Suite
from qrun.runner.suite.nodes import Text
from qrun.runner.suite.params import Parameter
from qrun.runner.suite.sections import Section
from qrun.runner.suite.settings import Settings
from qrun.runner.suite.shapes import WrittenShape, dim_names
from qrun.runner.suite.sweep_keys import SWEEP_KEYS, CaseConfig
from qrun.runner.suite.sweeps import Sweep


class Group(StrEnum):
    """The keys whose entries merge name by name."""

    DIMS = "dims"
    PARAMS = "params"
    SETTINGS = "settings"


class Key(NamedTuple):
    """A key of a benchmark, such as `dtypes`, or an entry of a group, such as `dims.M`."""

    name: str
    group: Group | None = None

    def __str__(self) -> str:
        return f"{self.group}.{self.name}" if self.group else self.name


OPS, SHAPES, DATA, ROWS = Key("ops"), Key("shapes"), Key("data"), Key("rows")


@dataclass(frozen=True, kw_only=True)
class MergedRow:
    """One entry of a benchmark's `rows`, with all that it inherits.

    A benchmark without `rows` has one. Its cases are the product of its sweeps.
    """

    location: Location
    benchmark_number: int
    sweeps: dict[Key, Sweep[Any]]  # the slowest to vary comes first
    settings: Settings
    options: BenchmarkOptions
    # A key is misspelt or `rows` is unreadable, so a key that seems to be missing may not be.
    may_lack_keys: bool

    @property
    def ops(self) -> Sweep[str | Function]:
        return self._sweep(OPS)

    @property
    def shapes(self) -> Sweep[tuple[WrittenShape, ...]]:
        return self._sweep(SHAPES)

    @property
    def data(self) -> Sweep[tuple[Source, ...]]:
        return self._sweep(DATA)

    @property
    def dims(self) -> dict[str, Sweep[int]]:
        return self._group(Group.DIMS)

    @property
    def params(self) -> dict[str, Sweep[Parameter]]:
        return self._group(Group.PARAMS)

    @property
    def uses_gpu(self) -> bool:
        return any(CaseConfig(device=device).is_on_gpu for device in self._sweep(Key("device")))

    def dims_in_shapes(self) -> list[Text]:
        return [name for shapes in self.shapes.listed() for name in dim_names(shapes)]

    def tensor_files(self) -> list[TensorFile]:
        return [source for data in self.data for source in data if isinstance(source, TensorFile)]

    def essential_functions(self) -> list[Function]:
        """The user's ops, data functions and check, without which no implementation can run."""
        sources = [source for data in self.data for source in data]
        return [f for f in (*self.ops, *sources, self.options.check) if isinstance(f, Function)]

    def functions(self) -> list[Function]:
        targets = [impl.target for impl in self.options.impls or []]
        return self.essential_functions() + [f for f in targets if isinstance(f, Function)]

    def _sweep(self, key: Key) -> Sweep[Any]:
        return self.sweeps.get(key, Sweep(self.location))

    def _group(self, group: Group) -> dict[str, Sweep[Any]]:
        return {key.name: sweep for key, sweep in self.sweeps.items() if key.group is group}


@dataclass(frozen=True)
class MergedBenchmark:
    rows: list[MergedRow]
    # The sweeps that are written before `rows` and that no row replaces. They vary more slowly
    # than the rows do.
    outer_keys: list[Key]


def flattened(layer: Section) -> dict[Key, Any]:
    """What a layer gives, in the order written, with one key for each entry of a group."""
    values: dict[Key, Any] = {}
    for name, value in layer.written().items():
        if name in Group:
            values |= {Key(str(entry), Group(name)): item for entry, item in (value or {}).items()}
        else:
            values[Key(str(name))] = value
    return values


def merge_layers(suite: Suite, overrides: Sequence[PartialBenchmark]) -> list[MergedBenchmark]:
    overridden = {key: value for layer in overrides for key, value in flattened(layer).items()}
    merged: list[MergedBenchmark] = []
    size = 0
    for number, benchmark in enumerate(suite.benchmarks or []):
        layers = [benchmark] if suite.defaults is None else [suite.defaults, benchmark]
        shared = _shared_values(suite, layers)
        has_rows = ROWS in shared
        keys_before_rows = list(shared)[: list(shared).index(ROWS)] if has_rows else []
        rows: list[PartialBenchmark] = shared.pop(ROWS, None) or []
        size += max(len(rows), 1) * len(shared)
        if size > 4 * MAX_NODES:
            raise Problem(
                benchmark.location,
                f"more than the limit of {MAX_NODES:,} values, with defaults repeated",
            )
        is_misspelt = any(section.has_unknown_keys for section in (suite, *layers, *rows))
        may_lack_keys = is_misspelt or (has_rows and not rows)
        row_values = [(row.location, flattened(row)) for row in rows] or [(benchmark.location, {})]
        merged_rows = []
        for location, in_row in row_values:
            order = dict.fromkeys([*keys_before_rows, *in_row])
            values = order | shared | in_row | overridden
            merged_rows.append(_merged_row(values, location, number, may_lack_keys))
        in_any_row = {key for _, in_row in row_values for key in in_row}
        outer_keys = [
            key
            for key in keys_before_rows
            if key in merged_rows[0].sweeps and key not in in_any_row
        ]
        merged.append(MergedBenchmark(merged_rows, outer_keys))
    return merged


def _shared_values(suite: Suite, layers: Sequence[Benchmark]) -> dict[Key, Any]:
    """What holds for every row. A key that is given twice moves to where it was written last."""
    shared = {Key(str(name), Group.SETTINGS): v for name, v in (suite.settings or {}).items()}
    for layer in layers:
        for key, value in flattened(layer).items():
            shared.pop(key, None)
            shared[key] = value
    return shared


def _merged_row(
    values: dict[Key, Any], location: Location, benchmark_number: int, may_lack_keys: bool
) -> MergedRow:
    sweeps, settings, options = {}, {}, {}
    for key, value in values.items():
        if key.group is Group.SETTINGS:
            settings[key.name] = value
        elif key.group or key.name in SWEEP_KEYS:
            sweeps[key] = Sweep(location, has_errors=True) if value is None else value
        else:
            options[key.name] = value
    return MergedRow(
        location=location,
        benchmark_number=benchmark_number,
        sweeps=sweeps,
        settings=Settings(**settings),
        options=BenchmarkOptions.model_construct(**options),
        may_lack_keys=may_lack_keys,
    )

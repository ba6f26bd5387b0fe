"""Finding and reading a suite, and laying its defaults, benchmarks, rows and overrides together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from qrun.runner.core.errors import LISTED_NAMES, Location, Problem, QrunError, SuiteError, unknown
from qrun.runner.suite.document import read_document
from qrun.runner.suite.limits import MAX_FILE_BYTES, MAX_NODES
from qrun.runner.suite.model import Benchmark, PartialBenchmark, Section, SettingsSection, Suite
from qrun.runner.suite.nodes import Fields, Node, Text
from qrun.runner.suite.sweep_keys import SWEEP_KEYS
from qrun.runner.suite.sweeps import Sweep, noting

BUNDLED = Path(str(resources.files("qrun.suites")))
BY_NAME = ("params", "dims", "settings")


@dataclass
class Block:
    """One row of a benchmark, with all that applies to it."""

    location: Location
    benchmark_number: int
    # By key, or by `dims.M` and `params.slope`, in the order written.
    sweeps: dict[str, Sweep] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    is_misspelt: bool = False  # then a key that seems to be missing may not be

    def is_damaged(self, key: str) -> bool:
        return key in self.sweeps and self.sweeps[key].is_damaged

    def named(self, group: str) -> dict[str, Sweep]:
        prefix = f"{group}."
        return {
            key.removeprefix(prefix): s for key, s in self.sweeps.items() if key.startswith(prefix)
        }


@dataclass
class Rows:
    """A benchmark's blocks, and the keys that they share and that vary more slowly than they do."""

    blocks: list[Block]
    outer_keys: list[str]


@dataclass
class LoadedSuite:
    name: str
    path: Path
    spelling: str  # how to name it in a command, without giving away a home folder
    overrides: Sequence[str]
    benchmarks: list[Rows]
    problems: list[Problem]

    @property
    def folder(self) -> Path:
        """Its paths start here. A main bundled suite has none but those that --set gives it."""
        return Path.cwd() if self.path.parent == BUNDLED else self.path.parent

    @property
    def home(self) -> Path:
        """Where to look for its repository."""
        return Path.cwd() if self.path.is_relative_to(BUNDLED) else self.folder

    def blocks(self) -> Iterator[Block]:
        return (block for rows in self.benchmarks for block in rows.blocks)


def bundled_suites() -> dict[str, Path]:
    paths = sorted(BUNDLED.rglob("*.yaml"))
    return {path.relative_to(BUNDLED).with_suffix("").as_posix(): path for path in paths}


def find_suite(given: str) -> tuple[Path, str]:
    path = Path(given).absolute()
    if path.exists() and not path.is_dir():
        inside = path.is_relative_to(Path.cwd())
        return path, path.relative_to(Path.cwd()).as_posix() if inside else path.name
    name, bundled = re.sub(r"^(\./)?suites/|\.yaml$", "", given), bundled_suites()
    if name in bundled and (name == given or "suites/" in given):
        return bundled[name], name
    nearby = (
        [str(Path(given).with_name(p.name)) for p in path.parent.glob("*.y*ml")]
        if path.name
        else []
    )
    known = [*bundled, *nearby]  # nothing else lists the bundled ones, so none is cut
    problem = unknown("suite", given, known, most=len(bundled) + LISTED_NAMES)
    raise QrunError(f"no such file, and an {problem}")


def load_suite(given: str, overrides: Sequence[str] = ()) -> LoadedSuite:
    """Problems that leave the suite partly readable are returned in it, for planning to add to."""
    path, spelling = find_suite(given)
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    start = Location(given, 1, 1)
    if len(content) > MAX_FILE_BYTES:
        raise SuiteError(
            [Problem(start, f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")]
        )
    problems: list[Problem] = []
    with noting(problems):
        document = read_document(content, given, problems)
        if not isinstance(document, Fields):
            raise Problem(document.location, "a suite is a mapping with the key benchmarks")
        suite = Suite.read(document, problems)
        if "benchmarks" not in document and not suite.is_misspelt():
            raise Problem(start, "a suite needs the key benchmarks")
        last = [_read_override(text, problems) for text in overrides]
        benchmarks = _lay_together(suite, [layer for layer in last if layer is not None])
        return LoadedSuite(suite.name or path.stem, path, spelling, overrides, benchmarks, problems)
    raise SuiteError(problems)


def _read_override(assignment: str, problems: list[Problem]) -> PartialBenchmark | None:
    location = Location(f"--set {assignment}")
    with noting(problems):
        key, equals, value = assignment.partition("=")
        if not equals:
            raise Problem(location, "expected KEY=VALUE, such as dtypes=[f16,f32]")
        key = key.strip()
        node: Node = read_document(value, location.source, problems)
        for name in reversed(
            ["settings", key] if key in SettingsSection.model_fields else key.split(".")
        ):
            node = Fields({Text(name, location): node})
            node.location = location
        if "." not in key and key not in (
            known := [*PartialBenchmark.model_fields, *SettingsSection.model_fields]
        ):
            raise Problem(location, unknown("key", key, known))
        layer: PartialBenchmark = PartialBenchmark.read(node, problems)
        return layer
    return None


def entries(layer: Section) -> Iterator[tuple[str, Any]]:
    """A layer's values, with those that merge by name under dotted keys."""
    for key, value in layer.written().items():
        if key in BY_NAME:
            yield from ((f"{key}.{name}", item) for name, item in (value or {}).items())
        else:
            yield str(key), value


def _lay_together(suite: Suite, overrides: Sequence[PartialBenchmark]) -> list[Rows]:
    base = {f"settings.{name}": value for name, value in (suite.settings or {}).items()}
    replaced = {key: value for layer in overrides for key, value in entries(layer)}
    benchmarks: list[Rows] = []
    size = 0
    for benchmark in suite.benchmarks or []:
        layers: list[Benchmark] = [
            layer for layer in (suite.defaults, benchmark) if layer is not None
        ]
        shared = dict(base)
        for layer in layers:
            for key, value in entries(layer):
                shared.pop(key, None)  # it takes its place from where it was last written
                shared[key] = value
        keys = list(shared)
        rows = shared.pop("rows", None) or []
        sections: list[Section] = [suite, *layers, *rows]
        # A broken row must not make the keys that it would have given seem missing.
        is_misspelt = any(layer.is_misspelt() for layer in sections) or (
            "rows" in keys and not rows
        )
        in_rows = [dict(entries(row)) for row in rows] or [{}]
        size += len(in_rows) * len(shared)
        if size > 4 * MAX_NODES:
            raise Problem(
                benchmark.location,
                f"more than the limit of {MAX_NODES:,} values, with defaults repeated",
            )
        varied = {key for row in in_rows for key in row}
        place = keys.index("rows") if "rows" in keys else 0
        before = {key: shared[key] for key in keys[:place]}
        marks = [row.location for row in rows] or [benchmark.location]
        blocks = [
            _block(location, len(benchmarks), before | row | shared | row | replaced, is_misspelt)
            for location, row in zip(marks, in_rows, strict=True)
        ]
        benchmarks.append(
            Rows(blocks, [key for key in before if key in blocks[0].sweeps and key not in varied])
        )
    return benchmarks


def _block(location: Location, number: int, values: dict[str, Any], is_misspelt: bool) -> Block:
    block = Block(location, number, is_misspelt=is_misspelt)
    for key, value in values.items():
        group, _, name = key.partition(".")
        if group == "settings":
            block.settings[name] = value
        elif name or key in SWEEP_KEYS:
            block.sweeps[key] = Sweep(location, [], is_damaged=True) if value is None else value
        else:
            block.options[key] = value
    return block

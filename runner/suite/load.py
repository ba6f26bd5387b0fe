"""Finds a suite's file and reads it, together with any `--set` overrides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from qrun.runner.core.errors import LISTED_NAMES, Location, Problem, QrunError, SuiteError, unknown
from qrun.runner.suite.document import read_document
from qrun.runner.suite.input_limits import MAX_FILE_BYTES
from qrun.runner.suite.merge import MergedBenchmark, MergedRow, merge_layers
from qrun.runner.suite.model import PartialBenchmark, SettingsSection, Suite
from qrun.runner.suite.nodes import MappingNode, collect_into

BUNDLED = Path(str(resources.files("qrun.suites")))


@dataclass
class LoadedSuite:
    name: str
    path: Path
    spelling: str  # how to name it in a command, without giving away a home folder
    overrides: Sequence[str]
    benchmarks: list[MergedBenchmark]
    problems: list[Problem]  # those found so far; the planner adds its own and reports them all

    @property
    def folder(self) -> Path:
        """Where its relative paths start.

        A bundled suite outside examples/ names no files, so any path came from the user's --set.
        """
        return Path.cwd() if self.path.parent == BUNDLED else self.path.parent

    @property
    def home(self) -> Path:
        """Where to look for its repository."""
        return Path.cwd() if self.path.is_relative_to(BUNDLED) else self.folder

    def rows(self) -> list[MergedRow]:
        return [row for benchmark in self.benchmarks for row in benchmark.rows]


def bundled_suites() -> dict[str, Path]:
    paths = sorted(BUNDLED.rglob("*.yaml"))
    return {path.relative_to(BUNDLED).with_suffix("").as_posix(): path for path in paths}


def find_suite(given: str) -> tuple[Path, str]:
    """The file that a path or a bundled name stands for, and its `LoadedSuite.spelling`."""
    path = Path(given).absolute()
    if path.exists() and not path.is_dir():
        inside = path.is_relative_to(Path.cwd())
        return path, path.relative_to(Path.cwd()).as_posix() if inside else path.name
    name, bundled = re.sub(r"^(\./)?suites/|\.yaml$", "", given), bundled_suites()
    if name in bundled and (name == given or "suites/" in given):
        return bundled[name], name
    siblings = path.parent.glob("*.y*ml") if path.name else []
    known = [*bundled, *(str(Path(given).with_name(file.name)) for file in siblings)]
    # This message is the only list of the bundled suites, so it names them all.
    problem = unknown("suite", given, known, most=len(bundled) + LISTED_NAMES)
    raise QrunError(f"no such file, and an {problem}")


def load_suite(given: str, overrides: Sequence[str] = ()) -> LoadedSuite:
    """Raises only if nothing can be read. Other problems are returned in the suite."""
    path, spelling = find_suite(given)
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    start = Location(given, 1, 1)
    if len(content) > MAX_FILE_BYTES:
        raise SuiteError(
            [Problem(start, f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")]
        )
    problems: list[Problem] = []
    with collect_into(problems):
        document = read_document(content, given, problems)
        if not isinstance(document, MappingNode):
            raise Problem(document.location, "a suite is a mapping with the key benchmarks")
        suite = Suite.read(document, problems)
        if "benchmarks" not in document and not suite.has_unknown_keys:
            raise Problem(start, "a suite needs the key benchmarks")
        layers = [_read_override(text, problems) for text in overrides]
        benchmarks = merge_layers(suite, [layer for layer in layers if layer is not None])
        return LoadedSuite(suite.name or path.stem, path, spelling, overrides, benchmarks, problems)
    raise SuiteError(problems)


def _read_override(assignment: str, problems: list[Problem]) -> PartialBenchmark | None:
    """Reads `dims.M=4` as a suite's `dims: {M: 4}`. A setting needs no `settings.` before it."""
    location = Location(f"--set {assignment}")
    with collect_into(problems):
        key, equals, value = assignment.partition("=")
        if not equals:
            raise Problem(location, "expected KEY=VALUE, such as dtypes=[f16,f32]")
        key = key.strip()
        node = read_document(value, location.source, problems)
        known = [*PartialBenchmark.model_fields, *SettingsSection.model_fields]
        if "." not in key and key not in known:
            raise Problem(location, unknown("key", key, known))
        path = ["settings", key] if key in SettingsSection.model_fields else key.split(".")
        for name in reversed(path):
            node = MappingNode.of_one(name, node, location)
        return PartialBenchmark.read(node, problems)
    return None

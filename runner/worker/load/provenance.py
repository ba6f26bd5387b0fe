"""`--against`: making sure that each side runs its own code, and not one copy twice."""

import importlib.metadata
import inspect
import json
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import FunctionType, ModuleType

from qrun.runner.suite.functions import Revision
from qrun.runner.worker.load.code_fingerprint import import_root
from qrun.runner.worker.load.revisions import (
    NEVER_SWAPPED,
    RevisionSwitch,
    file_of,
    is_in_working_tree,
)

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
SOURCE_FOLDERS = (".", "src", "lib", "python")  # where a project usually keeps its packages
OTHER_PYTHON = (
    "a function starts another Python process, which may run today's code for both sides. Start "
    'its processes with multiprocessing.get_context("fork"), or use qrun compare on two runs.'
)


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _project_names(files: list[Path]) -> Iterator[str]:
    for file in files:
        with suppress(ValueError, KeyError):  # it is no pyproject.toml, or names no project
            yield _normalized(tomllib.loads(file.read_text("utf-8"))["project"]["name"])


def _installed_files(names: set[str], root: Path) -> Iterator[Path]:
    """Of the distributions that have one of these names, or were built from a folder in `root`."""
    for distribution in importlib.metadata.distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        is_from_root = "dir_info" in origin and f"{origin['url']}/".startswith(f"{root.as_uri()}/")
        with suppress(importlib.metadata.MetadataNotFound):  # what a broken install left behind
            if is_from_root or _normalized(distribution.name or "") in names:
                for file in distribution.files or ():
                    if len(file.parts) > 1 or "editable" not in file.name:  # not an import hook
                        yield Path(str(file.locate())).resolve()


def _defining_module(value: object) -> object:
    if type(value) is ModuleType:
        return vars(value).get("__name__")
    if type(value) is FunctionType:
        return value.__module__
    return vars(value).get("__module__") if issubclass(type(value), type) else None


class Provenance:
    def __init__(self, revision: Revision, revisions: RevisionSwitch) -> None:
        self.revision, self._revisions = revision, revisions
        found = [file for name in PROJECT_FILES for file in revision.copy.rglob(name)]
        projects = {Path(), *(file.parent.relative_to(revision.copy) for file in found)}
        self._source_folders = [
            folder
            for tree in (revision.root, revision.copy)
            for project in projects
            for name in SOURCE_FOLDERS
            if (folder := tree / project / name).is_dir() and not (folder / "__init__.py").exists()
        ]
        self._other_roots = {
            import_root(file).relative_to(revision.copy)
            for file in revision.copy.rglob("__init__.py")
        }
        self._names = set(_project_names(found))
        self._installed = set(_installed_files(self._names, revision.root))
        self._cleared: set[tuple[Revision | None, str]] = set()

    def fault(self) -> str:
        """Why the modules that have been imported so far cannot be compared, if they cannot."""
        for side in (self.revision, None):
            self._revisions.use(side)
            for name, module in list(sys.modules.items()):
                if (side, name) not in self._cleared:
                    if fault := self._fault_of(name, module, side):
                        return fault
                    self._cleared.add((side, name))
        for name in self._revisions.not_found & sys.modules.keys():
            file = file_of(sys.modules[name])
            if file and self._is_in_a_tree(file) and file.name.endswith(tuple(EXTENSION_SUFFIXES)):
                return f"{name} is compiled, and qrun does not build it for {self.revision.name}"
        return ""

    def _fault_of(self, name: str, module: object, side: Revision | None) -> str:
        file, package = file_of(module), name.partition(".")[0]
        is_alias = inspect.getattr_static(module, "__name__", None) != name
        if not file or is_alias or package in NEVER_SWAPPED or package in sys.stdlib_module_names:
            return ""
        if self._is_in_a_tree(file):
            is_earlier = file.is_relative_to(self.revision.copy)
            when = f"at {side.name}" if side else "in the working tree"
            return "" if is_earlier == bool(side) else f"the code {when} imports {name} from {file}"
        if self._is_the_repositorys(name, file):
            remedy = (
                f"It is compiled, and qrun does not build it for {self.revision.name}."
                if file.suffix != ".py"
                else "Install the package with `pip install -e`, or put its source on PYTHONPATH."
            )
            return (
                f"{name} belongs to this repository, but is imported from {file}, so both sides "
                f"would run the same code. {remedy}"
            )
        for owner in map(_defining_module, list(getattr(module, "__dict__", {}).values())):
            if type(owner) is str and owner in self._revisions.swapped:
                return f"{name} is shared by both sides, but holds on to the {owner} of one of them"
        return ""

    def _is_in_a_tree(self, file: Path) -> bool:
        return file.is_relative_to(self.revision.copy) or is_in_working_tree(file, self.revision)

    def _is_the_repositorys(self, name: str, file: Path) -> bool:
        """Of a module from outside it: an installed copy, a built part, or another clone's."""
        package, inside = name.partition(".")[0], name.replace(".", "/")
        sources = f"{inside}.py", f"{inside}/__init__.py"
        package_file = file_of(sys.modules.get(package))
        return (
            file in self._installed
            or _normalized(package) in self._names
            or bool(package_file and self._is_in_a_tree(package_file))
            or any((folder / s).is_file() for folder in self._source_folders for s in sources)
            or any(self._is_copy_of(root / s, file) for root in self._other_roots for s in sources)
        )

    def _is_copy_of(self, source: Path, file: Path) -> bool:
        """In an unusual folder, a package may only be named after the library that it tests."""
        found = [tree / source for tree in (self.revision.root, self.revision.copy)]
        if not (found := [path for path in found if path.is_file()]):
            return False
        is_submodule = source.name != "__init__.py" and (found[0].parent / "__init__.py").exists()
        contents = [path.read_bytes() for path in found]
        return is_submodule or (any(contents) and file.read_bytes() in contents)

"""Keeps apart the user's modules as they are now and as they were, in one process."""

import importlib.util
import inspect
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from qrun.runner.suite.functions import Revision
from qrun.runner.worker.load.installed import installed_in, is_installed

NEVER_SWAPPED = ("qrun", "__main__")


def _absolute(path: object) -> Path | None:
    """Import hooks and lazy modules put other things where a path belongs."""
    return Path(path).resolve() if isinstance(path, str) and Path(path).is_absolute() else None


def file_of(module: object) -> Path | None:
    return _absolute(inspect.getattr_static(module, "__file__", None))


def _home(module: object) -> Path | None:
    """Its file, or a namespace package's first folder."""
    folders = vars(module).get("__path__") if type(module) is ModuleType else None
    return file_of(module) or _absolute(next(iter(folders or ()), None))


def is_in_working_tree(path: Path, revision: Revision) -> bool:
    """Packages that are installed inside it, as in .venv, count only if they are committed."""
    return revision.holds(path) and (not is_installed(path) or revision.moved(path).exists())


class RevisionSwitch:
    """One tree's modules, search path and working folder are in use, and the other's are parked.

    So an import finds the right tree however and whenever it is made, even inside a call.
    """

    def __init__(self) -> None:
        self.revision: Revision | None = None  # the earlier one, once it has been used
        self.swapped: set[str] = set()  # the modules of which each tree has its own
        self.not_found: set[str] = set()  # those that the earlier tree asked for in vain
        self._active: Revision | None = None
        self._parked: dict[str, ModuleType] = {}
        self._parked_path: list[str] = []
        self._parked_folder = Path()
        self._parked_finders: dict[str, Any] = {}
        self._shared: set[str] = set()

    def use(self, wanted: Revision | None) -> None:
        revision = wanted or self._active
        if revision is None or wanted == self._active:
            return
        self._swap_modules(revision)
        self._active = wanted
        if self.revision is None:
            self.revision = revision
            self._parked_path = [
                moved_entry for entry in sys.path for moved_entry in self._moved_entry(entry)
            ]
            self._parked_folder = self.moved(Path.cwd())
            self._parked_folder.mkdir(parents=True, exist_ok=True)
            sys.meta_path.insert(0, self)
        sys.path[:], self._parked_path = self._parked_path, sys.path[:]
        sys.path_importer_cache, self._parked_finders = (
            self._parked_finders,
            sys.path_importer_cache,
        )
        folder, self._parked_folder = self._parked_folder, Path.cwd()
        os.chdir(folder)

    def _swap_modules(self, revision: Revision) -> None:
        names = [name for name in sys.modules.keys() - self._shared if self._is_own(name, revision)]
        leaving = {name: sys.modules.pop(name) for name in names}
        self.swapped.update(names)
        self._shared = sys.modules.keys() - self.swapped
        # A namespace package that both trees share has their modules as its attributes.
        for name in leaving.keys() | self._parked.keys():
            parent, _, child = name.rpartition(".")
            if parent in self._shared:
                vars(sys.modules[parent]).pop(child, None)
                if name in self._parked:
                    setattr(sys.modules[parent], child, self._parked[name])
        sys.modules.update(self._parked)
        self._parked = leaving

    def _is_own(self, name: str, revision: Revision) -> bool:
        if name in self.swapped:
            return True
        home = _home(sys.modules[name])
        if home is None or name.partition(".")[0] in NEVER_SWAPPED:
            return False
        return home.is_relative_to(revision.copy) or is_in_working_tree(home, revision)

    def moved(self, path: Path) -> Path:
        """Where the active tree has it."""
        if self._active and is_in_working_tree(path.resolve(), self._active):
            return self._active.moved(path.resolve())
        return path

    def _moved_entry(self, entry: str) -> list[str]:
        """What stands for one entry of a search path in the active tree."""
        folder = Path(entry)
        if not (folder.is_absolute() or folder.exists()):
            return [entry]  # it is no folder, but a sign for an import hook
        moved = self.moved(folder)
        # A folder that git ignores may hold installed packages, or links into the working tree.
        return [str(moved), entry] if installed_in(folder) or not moved.exists() else [str(moved)]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """An editable install's hook finds modules in the working tree, whatever the path is."""
        if not self._active or name.partition(".")[0] in NEVER_SWAPPED:
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec is None:
            self.not_found.add(name)
        elif spec.origin is None and (folders := spec.submodule_search_locations):
            moved = [moved_entry for entry in folders for moved_entry in self._moved_entry(entry)]
            spec.submodule_search_locations = moved  # a namespace package
        elif (file := _absolute(spec.origin)) and self.moved(file) != file:
            return self._earlier_spec(name, path, self.moved(file))
        return spec

    def _earlier_spec(self, name: str, path: Sequence[str] | None, file: Path) -> ModuleSpec | None:
        if file.exists():
            return importlib.util.spec_from_file_location(name, file)
        spec = PathFinder.find_spec(name, path)  # a module may since have become a package
        found = _absolute(spec and spec.origin)
        if found and self.moved(found) == found:
            return spec
        self.not_found.add(name)
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)

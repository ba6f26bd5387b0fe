"""Keeps apart the user's modules as they are now and as they were, in one process."""

import importlib.util
import inspect
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from qrun.runner.suite.functions import Revision
from qrun.runner.worker.code_fingerprint import is_installed

NEVER_SWAPPED = ("qrun", "__main__")


def _home(module: object) -> Path | None:
    folders = (
        list(inspect.getattr_static(module, "__path__", None) or ())
        if type(module) is ModuleType
        else []
    )
    home = inspect.getattr_static(module, "__file__", None) or next(iter(folders), None)
    return Path(home).resolve() if isinstance(home, str) else None


class Trees:
    """One tree's modules, search path and working folder are in use, and the other's are parked.

    So an import finds the right tree however and whenever it is made, even inside a call.
    """

    def __init__(self) -> None:
        self._active: Revision | None = None
        self._parked: dict[str, ModuleType] = {}
        self._parked_path: list[str] = []
        self._parked_folder = Path()
        self._parked_finders: dict[str, Any] = {}
        self._shared: set[str] = set()
        self._swapped: set[str] = set()

    def use(self, wanted: Revision | None) -> None:
        revision = wanted or self._active
        if revision is None or wanted == self._active:
            return
        names = [name for name in sys.modules.keys() - self._shared if self._is_own(name, revision)]
        leaving = {name: sys.modules.pop(name) for name in names}
        self._swapped.update(names)
        self._shared = sys.modules.keys() - self._swapped
        sys.modules.update(self._parked)
        self._active, self._parked = wanted, leaving
        if not self._parked_path:
            self._parked_path = [str(self.moved(Path(entry))) for entry in sys.path]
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

    def _is_own(self, name: str, revision: Revision) -> bool:
        if name in self._swapped:
            return True
        home = _home(sys.modules[name])
        if home is None or name.partition(".")[0] in NEVER_SWAPPED:
            return False
        return home.is_relative_to(revision.copy) or (
            revision.holds(home) and not is_installed(home)
        )

    def moved(self, path: Path) -> Path:
        """Where the active tree has it."""
        return (
            self._active.moved(path.resolve()) if self._active and not is_installed(path) else path
        )

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """An editable install may find a package in the working tree without the search path."""
        if not self._active or path is not None or name in NEVER_SWAPPED:
            return None
        others = (finder.find_spec(name, None) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec and spec.origin is None and spec.submodule_search_locations:
            folders = [str(self.moved(Path(own))) for own in spec.submodule_search_locations]
            spec.submodule_search_locations = folders  # a namespace package
            return spec
        if not (spec and spec.has_location and spec.origin):
            return None
        if (moved := self.moved(Path(spec.origin))).resolve() == Path(spec.origin).resolve():
            return None
        if not moved.exists():
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return importlib.util.spec_from_file_location(name, moved)

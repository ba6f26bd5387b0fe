"""Acting on a module as soon as it is imported, which may be in the middle of the user's call."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class _Finder:
    def __init__(self, name: str, act: Callable[[], object]) -> None:
        self._name, self._act, self._is_searching = name, act, False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                self._act()

            loader.exec_module = execute_and_act
        return spec


def after_import(name: str, act: Callable[[], object]) -> None:
    if name in sys.modules:
        act()
    else:
        sys.meta_path.insert(0, _Finder(name, act))

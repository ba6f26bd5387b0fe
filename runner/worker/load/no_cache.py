"""A numba cache locator that never finds anything, named in each worker's environment.

With `cache=True`, numba would run stale code after an edit to a callee, and would give two
variants of one function the same machine code. The user's own cache folders are left alone.
"""

import os
import uuid
from pathlib import Path
from typing import Any

from qrun.runner.worker.process.janitor import FOLDER_VARIABLE


class ThrowawayLocator:
    def __init__(self, source: str) -> None:
        self._py_file = source
        self._folder = Path(os.environ[FOLDER_VARIABLE], uuid.uuid4().hex)

    @classmethod
    def from_function(cls, function: Any, source: str) -> ThrowawayLocator:
        return cls(source)

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> int:
        return 0

    def get_disambiguator(self) -> str:
        return "0"

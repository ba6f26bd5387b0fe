"""What a run keeps beside its reports but out of git, since it may hold paths, names or secrets."""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from qrun.runner.core.kernels import write_together
from qrun.runner.core.records import CaseResult, Results

FOLDER = ".qrun"


def _ignored_folder(out: Path) -> Path:
    """git ignores all of it, the .gitignore included, whatever the repository's own rules are."""
    if not (ignore := out / FOLDER / ".gitignore").exists():
        write_together({ignore: b"*\n"})
    return out / FOLDER


class ErrorLog:
    """The text of exceptions, which is taken out of results before they are saved."""

    def __init__(self, out: Path | None, stem: str, suite_folder: Path) -> None:
        self._out = out
        # On a cluster, the suite's folder lies inside a temporary one.
        self._own_file = re.compile(rf'File "[^"]*{re.escape(f"{suite_folder.resolve()}{os.sep}")}')
        self.path = out / FOLDER / f"{stem}.log" if out else None
        self.texts: dict[tuple[str, str], str] = {}  # by case id and label

    def clear(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)

    def take_from(self, case: CaseResult) -> None:
        for impl in case.impls:
            text, impl.detail = self._own_file.sub('File "', impl.detail), ""
            if text:
                self.texts[case.id, impl.label] = text
                self._append(f"{impl.label}, {impl.status} in {case.id}: {impl.reason}\n{text}\n\n")

    def _append(self, entry: str) -> None:
        if self._out and self.path:
            _ignored_folder(self._out)
            with self.path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(entry)

    def for_terminal(self, results: Results) -> Results:
        """A copy with the texts put back."""

        def restored(case: CaseResult) -> CaseResult:
            impls = [replace(i, detail=self.texts.get((case.id, i.label), "")) for i in case.impls]
            return replace(case, impls=impls)

        return replace(results, cases=list(map(restored, results.cases)))


class FileList(NamedTuple):
    """What a case's functions read. Its checksum is all that the results hold."""

    folders: list[str]  # that its paths were worked out from
    stamps: dict[str, str]  # by absolute path

    def save(self, out: Path) -> str:
        content = json.dumps(self, sort_keys=True).encode()
        checksum = hashlib.sha256(content).hexdigest()[:16]
        if not (path := _ignored_folder(out) / f"{checksum}.files").exists():
            write_together({path: content})
        return checksum

    @classmethod
    def load(cls, out: Path, checksum: str) -> FileList | None:
        with suppress(OSError, ValueError):
            return cls(*json.loads((out / FOLDER / f"{checksum}.files").read_bytes()))
        return None

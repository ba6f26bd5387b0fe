"""Cases saved as they finish, so that a killed run can go on."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from qrun.runner.results.records import CaseResult
from qrun.runner.results.store import CASE, FORMAT

PREFIX = b"%d " % FORMAT


class Journal:
    """Append-only: a run that starts afresh and is stopped loses nothing of the one before."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, case: CaseResult) -> None:
        # The newline comes first, to end a line that a kill or a full disk cut short.
        with self.path.open("ab") as file:
            file.write(b"\n" + PREFIX + CASE.dump_json(case))

    def cases(self) -> Iterator[CaseResult]:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    yield CASE.validate_json(line.removeprefix(PREFIX))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

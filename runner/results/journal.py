"""Cases saved as they finish, so that a killed run can go on."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from qrun.runner.core.records import CaseResult, Host
from qrun.runner.results.store import CASE, FORMAT

CASE_PREFIX, HOST_PREFIX = b"%d case " % FORMAT, b"%d host " % FORMAT
HOST = TypeAdapter(Host)


class Journal:
    """Append-only: a run that starts afresh and is stopped loses nothing of the one before."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._host: Host | None = None  # a host's line holds for the cases after it

    def append(self, host: Host, case: CaseResult) -> None:
        # The newline comes first, to end a line that a kill or a full disk cut short.
        with self.path.open("ab") as file:
            if host is not self._host:
                file.write(b"\n" + HOST_PREFIX + HOST.dump_json(host))
            file.write(b"\n" + CASE_PREFIX + CASE.dump_json(case, by_alias=True))
        self._host = host

    def measured(self) -> Iterator[tuple[Host, CaseResult]]:
        host = None
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    if line.startswith(HOST_PREFIX):
                        host = None
                        host = HOST.validate_json(line.removeprefix(HOST_PREFIX))
                    elif host:
                        yield host, CASE.validate_json(line.removeprefix(CASE_PREFIX))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

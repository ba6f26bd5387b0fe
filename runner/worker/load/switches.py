"""Keeping a library's global settings to the implementation that changed them.

A `make` that turns on TF32, or a call that turns off torch's grad mode, would otherwise change the
results and times of all the others. What the user's files set when they are imported holds for all.
"""

from contextlib import suppress

from qrun.runner.backends import imported_backends
from qrun.runner.backends.backend import Switch

type Positions = dict[Switch, object]


def _read() -> Positions:
    positions: Positions = {}
    for backend in imported_backends():
        for switch in backend.switches:
            with suppress(RuntimeError):  # torch refuses an old getter after a new setter
                positions[switch] = switch.read()
    return positions


class Switches:
    def __init__(self) -> None:
        self._owner: int | None = None
        self._usual: Positions = {}
        self._own: dict[int, Positions] = {}

    def hand_to(self, owner: int | None) -> None:
        """To an implementation or the oracle; or to no one, between requests and for imports."""
        if owner == self._owner:
            return
        now = _read()
        if self._owner is None:
            self._usual |= now
        else:
            self._own[self._owner] = now
            self._usual = now | self._usual  # for a library that it has imported
        self._owner = owner
        wanted = self._usual | ({} if owner is None else self._own.get(owner, {}))
        if wanted != now:
            self._write(wanted)

    @staticmethod
    def _write(wanted: Positions) -> None:
        """One switch may move another, so each is read again just before it is written."""
        for switch, position in wanted.items():
            with suppress(RuntimeError):
                if switch.read() == position:
                    continue
            switch.write(position)

    def forget(self) -> None:
        """For a new case."""
        self.hand_to(None)
        self._own.clear()

"""What passes between the parent and a worker, besides cases and results."""

from dataclasses import dataclass
from typing import NamedTuple

from qrun.kernels.dtypes import Shape
from qrun.runner.results.records import ImplResult, Status, Work

# Who a failure belongs to, when that is not an implementation's place in the case.
BUILDING_INPUTS, ORACLE = -1, -2


@dataclass
class Failure(Exception):
    culprit: int
    status: Status
    reason: str
    detail: str = ""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Failure, (self.culprit, self.status, self.reason, self.detail)


class Outline(NamedTuple):
    """What the first look at a case found, so that no other worker needs its oracle."""

    outputs: tuple[tuple[Shape, str], ...]  # each one's shape and dtype
    positive_data: bool
    work: Work
    note: str


class Profile(NamedTuple):
    call_s: float
    # Calls in a row before the inputs must be restored; None if they are never overwritten.
    valid_run: int | None


class Checked(NamedTuple):
    outline: Outline
    results: dict[int, ImplResult]
    profiles: dict[int, Profile]  # of those that passed


class Visit(NamedTuple):
    """One worker's turn at a case."""

    number: int
    worker: int
    profiles: dict[int, Profile]  # whom to time, the anchor first
    replicates: int
    fixed_calls: tuple[int, ...] = ()  # for each replicate, under `iterations`

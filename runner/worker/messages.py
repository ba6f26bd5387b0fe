"""What passes between the parent and a worker, besides cases and results."""

from dataclasses import dataclass
from typing import NamedTuple

from qrun.runner.core.kernels import Shape
from qrun.runner.core.records import Evidence, Faults, ImplResult, Replicate, Status, Work

# A failure's culprit is an implementation's index in its case, or else one of these.
BUILDING_INPUTS, ORACLE = -1, -2


@dataclass
class Failure(Exception):
    culprit: int
    status: Status
    reason: str
    detail: str = ""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Failure, (self.culprit, self.status, self.reason, self.detail)


class CaseFacts(NamedTuple):
    """What the check found out about a case, so that no other worker needs its oracle."""

    outputs: tuple[tuple[Shape, str], ...]  # each one's shape and dtype
    positive_data: bool
    uses_long_double: bool  # for the reference
    work: Work
    note: str
    keys: dict[str, str]  # the sweep keys that a data function overruled, as they were timed


class CallProfile(NamedTuple):
    """What the check learned about an implementation that timing it must know."""

    call_s: float
    # Calls in a row before the inputs must be restored; None if they are never overwritten.
    valid_run: int | None
    is_unfinished: bool = False  # its result must be waited for, or computed
    sets_threads: bool = False  # it changes a pool's size, which the others must not inherit
    digests: tuple[int | None, ...] = ()  # of the user's results that passed, on each draw
    consumes_inputs: bool = False  # as a JAX function does that is donated them
    is_numpy: bool = True  # false of the user's code on another library's arrays
    hand_off_s: float = 0.0  # see `Backend`


class CheckResult(NamedTuple):
    case_facts: CaseFacts
    results: dict[int, ImplResult]
    profiles: dict[int, CallProfile]  # of those that passed


@dataclass
class Diagnosis:
    """What watching one of the user's functions found."""

    evidence: Evidence | None  # None if its calls are too slow to watch
    vectorized: bool | None = None
    assumes_no_nan: bool = False


class Visit(NamedTuple):
    """One worker's turn at a case."""

    number: int
    worker: int
    profiles: dict[int, CallProfile]  # whom to time, the anchor first
    replicates: int
    fixed_calls: tuple[int, ...] = ()  # for each replicate, under `iterations`


class VisitResult(NamedTuple):
    """What a visit found of one implementation."""

    replicates: list[Replicate]
    seconds: float  # of its budget
    excess_cores: float | None
    errors: list[tuple[float | None, float | None]]  # absolute and relative, if its results vary
    faults: Faults

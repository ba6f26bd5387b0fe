"""What a choice costs besides time, and what to use if that is too much."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qrun.runner.analyse.decisions.accuracy import has_true_errors, is_less_accurate
from qrun.runner.analyse.decisions.contests import Contest
from qrun.runner.analyse.noise import is_faster
from qrun.runner.analyse.rows import SMALL_OBJECT_BYTES, Row
from qrun.runner.suite.functions import NUMBA

MORE_MEMORY = 1.5  # the factor by which a row must exceed another's memory
MORE_COMPILING = 2  # and likewise its time to compile
MANY_CALLS = 100  # compiling that is paid back sooner than this is not worth a word


@dataclass(frozen=True)
class Cost:
    alternative: str  # the fastest candidate that spares it
    rows: Sequence[Row]  # the choice's, one for each contest
    alternatives_rows: Sequence[Row]


@dataclass(frozen=True)
class LessAccurate(Cost):
    @property
    def has_true_errors(self) -> bool:
        """If not, the errors only show that the results differ, and not which is the better."""
        return all(map(has_true_errors, self.rows))


class DiffersOnNan(Cost):
    pass


class OverwritesInput(Cost):
    pass


class Allocates(Cost):
    pass


@dataclass(frozen=True)
class Compiles(Cost):
    @property
    def calls_to_overtake(self) -> list[int | None]:
        return list(map(_calls_to_overtake, self.rows, self.alternatives_rows, strict=True))


def _calls_to_overtake(row: Row, other: Row) -> int | None:
    """When both are compiled first. None if its calls are not clearly the faster."""
    longer_s = max(0, (row.impl.compile_s or 0) - (other.impl.compile_s or 0))
    return row.calls_to_save(longer_s, row.speedup_over(other)) if is_faster(row, other) else None


def _allocates_more(row: Row, other: Row) -> bool:
    mine, theirs = row.impl.peak_memory_bytes, other.impl.peak_memory_bytes
    if mine is None or theirs is None or not row.allocates:
        return False
    return mine > max(MORE_MEMORY * theirs, theirs + SMALL_OBJECT_BYTES)


def _compiles_long(row: Row, other: Row) -> bool:
    """qrun's own kernels are left out, since they are compiled once and then cached."""
    is_longer = (row.impl.compile_s or 0) > MORE_COMPILING * (other.impl.compile_s or 0)
    return row.label != NUMBA and is_longer and (_calls_to_overtake(row, other) or 0) >= MANY_CALLS


type IsWorse = Callable[[Row, Row], bool]  # whether the first has a cost that the second does not
IS_WORSE: dict[type[Cost], IsWorse] = {
    LessAccurate: is_less_accurate,
    DiffersOnNan: lambda row, other: (
        bool(row.impl.differs_on_nan) > bool(other.impl.differs_on_nan)
    ),
    OverwritesInput: lambda row, other: row.impl.overwrites_input > other.impl.overwrites_input,
    Allocates: _allocates_more,
    Compiles: _compiles_long,
}


def fastest_first(contests: Sequence[Contest]) -> list[str]:
    """The candidates that take part in all of these contests."""

    def slowness(name: str) -> float:
        return sum(math.log(c.rows[c.first].speedup_over(c.rows[name]).value) for c in contests)

    shared = [name for name in contests[0].rows if all(name in c.rows for c in contests)]
    return sorted(shared, key=slowness)


def _is_ever(is_worse: IsWorse, rows: Sequence[Row], others: Sequence[Row]) -> bool:
    return any(map(is_worse, rows, others, strict=True))


def costs_of(candidate: str, contests: Sequence[Contest]) -> list[Cost]:
    rows = [contest.rows[candidate] for contest in contests]
    rivals = {
        name: [contest.rows[name] for contest in contests]
        for name in fastest_first(contests)
        if name != candidate
    }
    costs = []
    for kind, is_worse in IS_WORSE.items():
        sparing = [name for name in rivals if _is_ever(is_worse, rows, rivals[name])]
        # An alternative that has the same cost in some other case is no way out of it.
        free = (
            name
            for name in sparing
            if not any(_is_ever(is_worse, rivals[name], rivals[other]) for other in sparing)
        )
        if sparing:
            alternative = sparing[0] if kind is Compiles else next(free, sparing[0])
            costs.append(kind(alternative, rows, rivals[alternative]))
    return costs

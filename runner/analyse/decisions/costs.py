"""What a choice costs besides time, and what to use if that is too much."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qrun.runner.analyse.decisions.accuracy import (
    differs_on_nan,
    gives_worse_results,
    has_true_errors,
    is_less_accurate,
)
from qrun.runner.analyse.decisions.contests import Candidate, Contest
from qrun.runner.analyse.noise import is_faster
from qrun.runner.analyse.rows import Row
from qrun.runner.suite.functions import NUMBA

MORE_MEMORY = 1.5  # the factor by which a row must exceed another's memory
LITTLE_MEMORY = 2**15  # bytes. A smaller difference fits any cache
MORE_COMPILING = 2  # and likewise its time to compile
MANY_CALLS = 100  # compiling that is paid back sooner than this is not worth a word


@dataclass(frozen=True)
class Cost:
    alternative: Candidate  # the fastest that spares it
    rows: Sequence[Row]  # the choice's, where the two were compared
    alternatives_rows: Sequence[Row]


class WorseResults(Cost):
    """Such a cost may rule the choice out, however fast it is."""


@dataclass(frozen=True)
class LessAccurate(WorseResults):
    @property
    def has_true_errors(self) -> bool:
        """If not, the errors only show that the results differ, and not which is the better."""
        return all(map(has_true_errors, self.rows))


class DiffersOnNan(WorseResults):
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
    return mine > max(MORE_MEMORY * theirs, theirs + LITTLE_MEMORY)


def _compiles_long(row: Row, other: Row) -> bool:
    """qrun's own kernels are left out, since they are compiled once and then cached."""
    is_longer = (row.impl.compile_s or 0) > MORE_COMPILING * (other.impl.compile_s or 0)
    return row.label != NUMBA and is_longer and (_calls_to_overtake(row, other) or 0) >= MANY_CALLS


type IsWorse = Callable[[Row, Row], bool]  # whether the first has a cost that the second does not
IS_WORSE: dict[type[Cost], IsWorse] = {
    LessAccurate: is_less_accurate,
    DiffersOnNan: differs_on_nan,
    OverwritesInput: lambda row, other: row.impl.overwrites_input > other.impl.overwrites_input,
    Allocates: _allocates_more,
    Compiles: _compiles_long,
}


def fastest_first(contests: Sequence[Contest]) -> list[Candidate]:
    """The candidates that take part in all of these contests."""
    shared = [each for each in contests[0].rows if all(each in c.rows for c in contests)]

    def slowness(each: Candidate) -> float:
        if each == shared[0]:
            return 0
        return sum(math.log(contest.speedup(shared[0], each).value) for contest in contests)

    return sorted(shared, key=slowness)


def costs_of(candidate: Candidate, contests: Sequence[Contest]) -> list[Cost]:
    def pairs(one: Candidate, other: Candidate) -> list[tuple[Row, Row]]:
        return [c.pair(one, other) for c in contests if one in c.rows and other in c.rows]

    def is_ever(is_worse: IsWorse, one: Candidate, other: Candidate) -> bool:
        return any(is_worse(*pair) for pair in pairs(one, other))

    # A rival that ran in only some of the contests can still show a cost there.
    everyone = (each for contest in contests for each in contest.fastest_first)
    rivals = [
        each for each in dict.fromkeys([*fastest_first(contests), *everyone]) if each != candidate
    ]
    costs = []
    for kind, is_worse in IS_WORSE.items():
        if sparing := [each for each in rivals if is_ever(is_worse, candidate, each)]:
            # One that has such a cost beside a third is no way out of it. Compiling is different:
            # it is a cost only until the calls have repaid it, against the next fastest.
            is_alike = gives_worse_results if issubclass(kind, WorseResults) else is_worse
            free = (
                e for e in sparing if not any(is_ever(is_alike, e, o) for o in sparing if o != e)
            )
            alternative = sparing[0] if kind is Compiles else next(free, sparing[0])
            compared = pairs(candidate, alternative)
            if kind is LessAccurate:  # a coarser dtype's errors would hide the difference
                dtypes = {row.keys.dtypes for row, other in compared if is_worse(row, other)}
                compared = [pair for pair in compared if pair[0].keys.dtypes in dtypes]
            rows, theirs = zip(*compared, strict=True)
            costs.append(kind(alternative, rows, theirs))
    return costs

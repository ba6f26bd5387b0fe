"""Why a user's function is slow, where the evidence shows a cause that a faster rival lacks."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.bounds import are_limits_known, bandwidth
from qrun.runner.analyse.findings import Finding, Slower, rule, weight_of
from qrun.runner.analyse.noise import firm_lead, is_steady
from qrun.runner.analyse.rows import Row
from qrun.runner.core.records import CompiledCode, Evidence, Obstacle, Place
from qrun.runner.core.statistics import Estimate

NOTABLE = 1.3  # a smaller slowdown is not worth explaining
CAUSE_WEIGHT = 6.0  # puts a finding that has a cause before those that only compare cases
# A loop is blamed only if it can account for the time. One that takes longer than this for each
# instruction is waiting for memory, or for code that qrun cannot see.
SLOWEST_INSTRUCTION_NS, USUAL_INSTRUCTION_NS = 1.0, 0.15
FEWEST_INSTRUCTIONS = 500  # fewer take less time than the call from Python
# A turn of a Python loop that takes longer does real work too. The second is for a turn per value.
SLOWEST_TURN_NS, SLOWEST_TURN_PER_VALUE_NS = 1_000, 10_000
SLOWEST_THREAD_START_NS = 30_000
LARGE_TEMPORARIES = 2**18  # bytes
TEMPORARIES_SHARE = 0.05  # of the time lost, that writing and reading them just once would take
# The system's time is sampled at its clock's ticks, so a share needs many of those.
MANY_FAULTS, FAULTS_SHARE, ENOUGH_CPU_S = 16, 0.25, 0.1
FAR_FROM_MEMORY_SPEED = 4.0  # for a function with no rival


@dataclass(frozen=True)
class Cause:
    """What is the same in all the rows of a finding. Figures are read from each row."""


@dataclass(frozen=True)
class CompiledLoop(Cause):
    function: str
    obstacles: tuple[Obstacle, ...]
    libm_calls: tuple[tuple[str, bool], ...]
    promoting_line: int | None
    callees: tuple[str, ...]


@dataclass(frozen=True)
class InterpretedLoop(Cause):
    place: Place


@dataclass(frozen=True)
class Promotion(Cause):
    place: Place


@dataclass(frozen=True)
class ThreadStart(Cause):
    has_one_thread: bool


@dataclass(frozen=True)
class Subnormals(Cause):
    are_in_inputs: bool


@dataclass(frozen=True)
class PageFaults(Cause):
    fills_out: bool


@dataclass(frozen=True)
class Temporaries(Cause):
    pass


@dataclass(frozen=True)
class SlowFunction(Finding):
    cause: Cause
    rows: Sequence[Row]
    rival: str  # empty if none is clearly faster, and the cost shows in the evidence itself
    slowdowns: Sequence[Estimate]  # against the rival, in each row

    @property
    def topic(self) -> Hashable:
        return Slower(self.rows[0].label)


def evidence_of(row: Row) -> Evidence:
    return row.impl.evidence or Evidence()


def nanoseconds(row: Row) -> float:
    assert row.time
    return row.time.value


def temporary_bytes(row: Row) -> int:
    """What a call holds at once, beyond any result that it must return."""
    work, evidence = row.case.work, row.impl.evidence
    result_bytes = work.bytes_written if work and not (evidence and evidence.fills_out) else 0
    return max(0, (row.impl.peak_memory_bytes or 0) - result_bytes)


def faults_share(row: Row) -> float:
    """Of its time, which the operating system takes. It is 0 unless there are many page faults."""
    faults = row.impl.faults
    is_known = faults.cpu_s >= ENOUGH_CPU_S and faults.page_faults >= MANY_FAULTS * faults.calls
    return faults.system_s / faults.cpu_s if is_known else 0.0


def _subnormals(row: Row, rival: Row | None) -> Cause | None:
    """They must account for much of the gap, and so cost the rival less."""
    cost, rivals_cost = (
        (each and evidence_of(each).subnormal_slowdown) or 1 for each in (row, rival)
    )
    gap = nanoseconds(row) / nanoseconds(rival) if rival else 1
    is_cause = cost / rivals_cost >= max(NOTABLE, math.sqrt(gap))
    return Subnormals(evidence_of(row).has_subnormal_inputs) if is_cause else None


def _is_interpreted(row: Row) -> bool:
    if not (loop := evidence_of(row).python_loop):
        return False
    slowest = SLOWEST_TURN_PER_VALUE_NS if 2 * loop.turns >= row.elements else SLOWEST_TURN_NS
    return nanoseconds(row) <= slowest * loop.turns


def _interpreted_loop(row: Row, rival: Row | None) -> Cause | None:
    loop = evidence_of(row).python_loop
    is_cause = _is_interpreted(row) and not (rival and _is_interpreted(rival))
    return InterpretedLoop(loop.place) if loop and is_cause else None


def _thread_start(row: Row, rival: Row | None) -> Cause | None:
    code = evidence_of(row).compiled
    if not (code and code.parallel_loops and rival):
        return None
    rivals_code = evidence_of(rival).compiled
    is_cause = (
        not (rivals_code and rivals_code.parallel_loops)
        and nanoseconds(row) <= SLOWEST_THREAD_START_NS * code.parallel_loops
        and nanoseconds(row) >= 4 * USUAL_INSTRUCTION_NS * code.instructions
    )
    return ThreadStart(row.case.threads == 1) if is_cause else None


def _accounts_for_the_time(code: CompiledCode, row: Row) -> bool:
    slowest = SLOWEST_INSTRUCTION_NS * code.instructions
    return code.instructions >= FEWEST_INSTRUCTIONS and nanoseconds(row) <= slowest


def _is_far_from_memory_speed(row: Row) -> bool:
    if not (row.workload and are_limits_known(row.machine)):
        return False
    return nanoseconds(row) >= FAR_FROM_MEMORY_SPEED * max(row.workload.least_times.values())


def _compiled_loop(row: Row, rival: Row | None) -> Cause | None:
    code = evidence_of(row).compiled
    if not (code and code.obstacles and _accounts_for_the_time(code, row)):
        return None
    if rival is None:
        is_alone = sum(bool(i.replicates) and not i.compared_with for i in row.case.impls) == 1
        is_cause = is_alone and _is_far_from_memory_speed(row)
    elif rivals_code := evidence_of(rival).compiled:
        # If it is as scalar, its lead has some other reason.
        is_shared = set(code.obstacles) <= set(rivals_code.obstacles)
        is_cause = not is_shared and rivals_code.instructions < code.instructions
    else:
        is_cause = True
    cause = CompiledLoop(
        code.function,
        tuple(code.obstacles),
        tuple(code.libm_calls.items()),
        code.promoting_line,
        tuple(code.callees),
    )
    return cause if is_cause else None


def _promotion(row: Row, rival: Row | None) -> Cause | None:
    place = evidence_of(row).promotion
    is_large = row.bytes_moved >= LARGE_TEMPORARIES // 4  # else the calls' overhead is the time
    is_cause = rival and is_large and not evidence_of(rival).promotion
    return Promotion(place) if place and is_cause else None


def _page_faults(row: Row, rival: Row | None) -> Cause | None:
    share = faults_share(row)
    if share < FAULTS_SHARE:
        return None
    if rival:
        lost = share * nanoseconds(row) - faults_share(rival) * nanoseconds(rival)
        if lost < (nanoseconds(row) - nanoseconds(rival)) / 3:
            return None
    return PageFaults(evidence_of(row).fills_out)


def _temporaries(row: Row, rival: Row | None) -> Cause | None:
    if not (rival and rival.impl.peak_memory_bytes is not None and row.machine.limits.rates):
        return None
    own = temporary_bytes(row)
    if own < LARGE_TEMPORARIES or own < 2 * temporary_bytes(rival):
        return None
    moving_ns = 2e9 * own / bandwidth(row.machine, own + row.bytes_moved, "copy")
    lost_ns = nanoseconds(row) - nanoseconds(rival)
    return Temporaries() if moving_ns >= TEMPORARIES_SHARE * lost_ns else None


# The first that applies is taken. An earlier one is often the reason for a later one.
SUSPECTS = (
    _subnormals,
    _interpreted_loop,
    _thread_start,
    _compiled_loop,
    _promotion,
    _page_faults,
    _temporaries,
)


class Explanation(NamedTuple):
    row: Row
    cause: Cause
    rival: str
    slowdown: Estimate | None


def _explanations(row: Row, analysis: Analysis) -> Iterator[Explanation]:
    """Against each clearly faster rival, and on its own."""
    leads: dict[Row | None, Estimate | None] = {None: None}
    for rival in analysis.case_of(row).timed.values():
        lead = firm_lead(rival, row, analysis) if rival is not row else None
        if lead and lead.low >= NOTABLE and not (rival.skips_work or rival.has_lower_precision):
            leads[rival] = lead
    for other, lead in leads.items():
        if cause := next(filter(None, (suspect(row, other) for suspect in SUSPECTS)), None):
            yield Explanation(row, cause, other.label if other else "", lead)


def _finding(alike: Sequence[Explanation], analysis: Analysis) -> SlowFunction:
    rows = [each.row for each in alike]
    slowdowns = [each.slowdown for each in alike if each.slowdown]
    weight = CAUSE_WEIGHT + (weight_of(rows[0], slowdowns) if slowdowns else 0)
    cause, rival = alike[0].cause, alike[0].rival
    return SlowFunction(cause, rows, rival, slowdowns, cases=analysis.cases_of(rows), weight=weight)


@rule
def slow_functions(analysis: Analysis) -> Iterator[Finding]:
    """One finding for each function: the cause and the rival that say the most."""
    explanations = (
        explanation
        for case in analysis.timed
        for row in case.timed.values()
        if row.impl.evidence and is_steady(row, analysis)
        for explanation in _explanations(row, analysis)
    )
    for of_one in grouped(explanations, lambda each: (each.row.keys.op, each.row.label)).values():
        groups = grouped(of_one, lambda each: (each.cause, each.rival)).values()
        yield max((_finding(alike, analysis) for alike in groups), key=lambda found: found.weight)

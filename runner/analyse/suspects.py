"""The causes that may make a function slow, and whether each can account for a rival's lead."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.analyse.bounds import are_limits_known, bandwidth
from qrun.runner.analyse.noise import firm_lead
from qrun.runner.analyse.rows import Row
from qrun.runner.core.records import CompiledCode, Evidence, Obstacle, Place

NOTABLE = 1.3  # a smaller slowdown is not worth explaining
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
# A cause is named only if its remedy, at its best, would leave the rival at most this far ahead.
LEFT_OVER = 3.0
# The most that a remedy gains, where that does not depend on the width of a vector.
FLOAT32_GAIN, FUSING_GAIN, SLOW_CALL_GAIN, TUNING_GAIN = 3.0, 6.0, 100.0, 2.5
FASTEST_COMPILED_TURN_NS = 0.25  # that compiling a Python loop is likely to give
MANY_PER_VALUE = 32  # turns of a loop, or temporary bytes for each byte of the inputs and results
# Between sizes that are this far apart, a time that grows with this power of the size. Outgrowing
# a cache rarely costs as much.
DISTINCT_SIZES, STEEP_POWER = 3, 1.75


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
class Algorithm(Cause):
    """It does so much for each value that no tuning would catch up with the rival."""


@dataclass(frozen=True)
class ManyTurns(Algorithm):
    pass


@dataclass(frozen=True)
class HugeTemporaries(Algorithm):
    pass


@dataclass(frozen=True)
class FasterGrowth(Algorithm):
    smaller: MeasuredCase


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


def turns_of(row: Row) -> int:
    """Of its compiled loops, or of its busiest Python loop. It is 0 if qrun saw none."""
    evidence = evidence_of(row)
    return max(
        (loop.turns for loop in (evidence.compiled, evidence.python_loop) if loop), default=0
    )


def _could_close_gap(gain: float, row: Row, rival: Row | None) -> bool:
    """The rival may use all of the case's threads, where this function uses one."""
    allowed = gain * LEFT_OVER * row.case.threads
    return rival is None or nanoseconds(row) <= allowed * nanoseconds(rival)


def _turns_as_often(rival: Row, row: Row) -> bool:
    """Then the two have much the same algorithm."""
    return 0 < turns_of(row) <= LEFT_OVER * turns_of(rival)


def _greatest_gain(code: CompiledCode, row: Row) -> float:
    """Of removing its obstacles, or of vectorizing it by some other means."""
    obstacles = set(code.obstacles)
    if obstacles & {"allocation", "python_objects"}:
        return SLOW_CALL_GAIN
    if row.impl.vectorized and obstacles <= {"float64"}:
        return FLOAT32_GAIN if obstacles else TUNING_GAIN
    sets = " ".join(row.machine.instruction_sets).lower()
    vector_bytes = 64 if "avx512" in sets else 32 if "avx" in sets else 16
    lanes = max(2, vector_bytes / row.case.work.item_size) if row.case.work else 2
    # These also make each step wait for the one before it.
    return 2 * lanes if obstacles & {"ordered_sum", "libm_call"} else lanes


def _many_turns(row: Row, rival: Row | None) -> Cause | None:
    turns, code = turns_of(row), evidence_of(row).compiled
    if not (rival and 0 < MANY_PER_VALUE * row.elements <= turns) or _turns_as_often(rival, row):
        return None
    if code and code.turns == turns:
        takes_the_time, gain = _accounts_for_the_time(code, row), _greatest_gain(code, row)
    else:
        takes_the_time = _is_interpreted(row)
        gain = nanoseconds(row) / (FASTEST_COMPILED_TURN_NS * turns)
    return ManyTurns() if takes_the_time and not _could_close_gap(gain, row, rival) else None


def _huge_temporaries(row: Row, rival: Row | None) -> Cause | None:
    """Such as a table of all pairs. Writing it into an existing array would save little."""
    own = temporary_bytes(row)
    if not (rival and rival.impl.peak_memory_bytes is not None and row.bytes_moved):
        return None
    is_huge = own >= max(
        LARGE_TEMPORARIES, MANY_PER_VALUE * max(row.bytes_moved, temporary_bytes(rival))
    )
    # A rival that loops over those pairs differs only in not storing them.
    is_fused = turns_of(rival) >= MANY_PER_VALUE * row.elements
    is_cause = is_huge and not is_fused and not _could_close_gap(TUNING_GAIN, row, rival)
    return HugeTemporaries() if is_cause else None


def faster_growth(
    row: Row, rival: Row, smaller: Sequence[MeasuredCase], analysis: Analysis
) -> Cause | None:
    """For code whose turns qrun cannot count, as in a Python loop around NumPy's functions."""
    case = next((c for c in smaller if 0 < DISTINCT_SIZES * c.elements <= row.elements), None)
    if not case or evidence_of(row).compiled or _could_close_gap(TUNING_GAIN, row, rival):
        return None
    own, rivals = (
        firm_lead(case.timed[each.label], each, analysis) if each.label in case.timed else None
        for each in (row, rival)
    )
    sizes = row.elements / case.elements
    is_cause = (
        own
        and rivals
        and own.value >= sizes**STEEP_POWER
        and own.low >= math.sqrt(sizes) * rivals.high
    )
    return FasterGrowth(case) if is_cause else None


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
    elif not (
        _turns_as_often(rival, row) or _could_close_gap(_greatest_gain(code, row), row, rival)
    ):
        is_cause = False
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
    return (
        Promotion(place)
        if place and is_cause and _could_close_gap(FLOAT32_GAIN, row, rival)
        else None
    )


def _page_faults(row: Row, rival: Row | None) -> Cause | None:
    share = faults_share(row)
    if share < FAULTS_SHARE:
        return None
    if rival:
        lost = share * nanoseconds(row) - faults_share(rival) * nanoseconds(rival)
        if lost < (nanoseconds(row) - nanoseconds(rival)) / 3:
            return None
    if share < 1 and not _could_close_gap(1 / (1 - share), row, rival):
        return None
    return PageFaults(evidence_of(row).fills_out)


def _temporaries(row: Row, rival: Row | None) -> Cause | None:
    if not (rival and rival.impl.peak_memory_bytes is not None and row.machine.limits.rates):
        return None
    own = temporary_bytes(row)
    if own < LARGE_TEMPORARIES or own < 2 * temporary_bytes(rival):
        return None
    if not _could_close_gap(FUSING_GAIN, row, rival):
        return None
    moving_ns = 2e9 * own / bandwidth(row.machine, own + row.bytes_moved, "copy")
    lost_ns = nanoseconds(row) - nanoseconds(rival)
    return Temporaries() if moving_ns >= TEMPORARIES_SHARE * lost_ns else None


# The first that applies is taken. An earlier one is often the reason for a later one.
SUSPECTS = (
    _subnormals,
    _many_turns,
    _huge_temporaries,
    _interpreted_loop,
    _thread_start,
    _compiled_loop,
    _promotion,
    _page_faults,
    _temporaries,
)

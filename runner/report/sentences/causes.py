"""Why a user's function is slow."""

import math
from collections.abc import Callable, Iterable, Sequence

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.causes import SlowFunction
from qrun.runner.analyse.rows import Row
from qrun.runner.analyse.suspects import (
    Algorithm,
    CompiledLoop,
    FasterGrowth,
    InterpretedLoop,
    ManyTurns,
    PageFaults,
    Promotion,
    Subnormals,
    ThreadStart,
    evidence_of,
    faults_share,
    nanoseconds,
    temporary_bytes,
    turns_of,
)
from qrun.runner.core.records import Obstacle, Place
from qrun.runner.core.units import format_bytes, format_ratio, format_time
from qrun.runner.report.links import name_of
from qrun.runner.report.phrases import count_range, times
from qrun.runner.report.prose import Name, Prose, chained, names, series
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Words, sentence_for

# Why a loop is not vectorized, and what to do about it.
IN_LOOPS: dict[Obstacle, tuple[Prose, Prose]] = {
    "ordered_sum": (
        "it must add or multiply its floats in the order written",
        t"compile it with {Name("fastmath={'reassoc'}")}, which may change the last digits",
    ),
    "conditional_sum": (
        "its sum skips some terms",
        t"add zero in their place, as in {Name('total += value if wanted else 0.0')}",
    ),
    "array_iterator": (
        t"{Name('for item in array')} hides from numba that the array is contiguous",
        t"loop over indices, as in {Name('for i in range(len(array))')}",
    ),
    "division_check": (
        "it checks each divisor for zero",
        t"compile it with {Name("error_model='numpy'")}, so that dividing by zero raises no error",
    ),
    "bounds_check": (
        "it checks each index against its array's bounds",
        t"compile it without {Name('boundscheck')}",
    ),
    "negative_index_check": (
        "it tests whether each index is negative",
        "slice the arrays before the loop, and count from 0",
    ),
    "loose_layout": (
        "it is compiled for arrays of any strides, although these are contiguous",
        t"end its arrays' types in {Name('::1')}, as in {Name('float32[::1]')}, and then pass "
        t"only contiguous arrays",
    ),
    "strided_walk": (
        "it steps across the arrays' order in memory",
        "swap the loops, so that the innermost one runs along the contiguous axis",
    ),
    "overlap": (
        "two of its arguments share memory",
        "to work in place, read and write through one argument",
    ),
}
# Despite these, LLVM may make a vector loop, which then gathers its values.
GATHERED = {"negative_index_check", "loose_layout", "array_iterator", "strided_walk", "float64"}
# What a compiled function does too often, and what to do about it.
SLOW_CALLS: dict[Obstacle, tuple[Prose, Prose]] = {
    "allocation": (
        "allocates an array",
        "allocate once before the loop, or use numbers and tuples in place of small arrays",
    ),
    "python_objects": (
        "calls the Python interpreter",
        t"compile all of its loop with {Name('@njit')}, without {Name('forceobj')} or "
        t"{Name('objmode')}",
    ),
}
USE_FLOAT32 = t"make its constants and other operands float32, as in {Name('np.float32(0.5)')}"
WRITE_INTO = t"write into existing arrays, with {Name('out=')} and operators such as {Name('*=')}"


def _span(values: Iterable[float], show: Callable[[float], str]) -> str:
    least, *_, most = map(show, sorted([*values] * 2))
    return least if least == most else f"{least} to {most}"


def _at(place: Place) -> Prose:
    return t"line {place.line} of {Name(place.function)}"


def _libm_words(cause: CompiledLoop, subject: Prose) -> tuple[Prose, Prose]:
    called = names(name for name, _ in cause.libm_calls)
    why = (
        t"{subject} calls the C library's {called} for one value at a time, which "
        t"numba does not vectorize, even with {Name('fastmath')}"
    )
    if in_numpy := [name for name, is_vectorized in cause.libm_calls if is_vectorized]:
        return why, (
            t"compute {names(in_numpy)} on whole arrays with NumPy, outside the compiled "
            t"function: on this CPU, NumPy takes several values at once"
        )
    return why, "make fewer such calls, or use a polynomial that is accurate enough for your values"


def _compiled_words(cause: CompiledLoop, rows: Sequence[Row]) -> tuple[Prose, Prose]:
    # The reader knows an implementation by its label, which the symptom has just given.
    is_itself, first = evidence_of(rows[0]).is_compiled_itself, cause.obstacles[0]
    function = name_of(rows[0]) if is_itself else Name(cause.function)
    subject = "it" if is_itself else function
    if first == "libm_call":
        return _libm_words(cause, subject)
    if first in SLOW_CALLS:
        counts = [code.slow_calls for row in rows if (code := evidence_of(row).compiled)]
        does, remedy = SLOW_CALLS[first]
        return t"{subject} {does} {count_range(counts)} times in a call", remedy
    reasons = [IN_LOOPS[each][0] for each in cause.obstacles if each in IN_LOOPS]
    remedies = [IN_LOOPS[each][1] for each in cause.obstacles if each in IN_LOOPS]
    loop: Prose = "its main loop"
    if cause.callees or not is_itself:
        loop = t"the main loop of {names([function, *cause.callees], 'or')}"
    causes: list[Prose] = []
    if reasons:
        is_gathered = set(cause.obstacles) <= GATHERED
        fault = "moves its values one at a time" if is_gathered else "is not vectorized"
        causes.append(t"{loop} {fault}, likely because {series(reasons)}")
    if "float64" in cause.obstacles:
        line = cause.promoting_line
        where = _at(Place(function, line)) if line else loop
        causes.append(t"{where} turns float32 into float64, of which a vector holds half as many")
        remedies.append(USE_FLOAT32)
    return chained("; and ", *causes), chained("; and ", *remedies)


def _excess_work(finding: SlowFunction, rival: Name) -> Prose:
    rows = finding.rows
    match finding.cause:
        case ManyTurns():
            turns = count_range([round(turns_of(row) / row.elements) for row in rows])
            return (
                f"it loops {turns} times for each value, and tuning its loops would "
                "not close the gap"
            )
        case FasterGrowth(smaller):
            own, rivals = (
                format_ratio(
                    nanoseconds(finding.cases[0].timed[label]) / nanoseconds(smaller.timed[label]),
                    2,
                )
                for label in (rows[0].label, finding.rival)
            )
            return (
                t"from {smaller.elements:,} to {rows[0].elements:,} values its time grows {own}, "
                t"and that of {rival} {rivals}"
            )
    held = _span(map(temporary_bytes, rows), format_bytes)
    data = _span((row.bytes_moved for row in rows), format_bytes)
    return f"it builds {held} of temporary arrays for {data} of inputs and results"


def _cause_and_remedy(finding: SlowFunction) -> tuple[Prose, Prose]:
    rows = finding.rows
    match finding.cause:
        case Algorithm():
            rival = name_of(finding.cases[0].timed[finding.rival])
            return (
                t"the likely cause is its algorithm: {_excess_work(finding, rival)}",
                t"use the algorithm of {rival}",
            )
        case CompiledLoop() as cause:
            return _compiled_words(cause, rows)
        case InterpretedLoop(place):
            turns = [loop.turns for row in rows if (loop := evidence_of(row).python_loop)]
            return (
                t"the Python interpreter runs {_at(place)} {count_range(turns)} times in a call",
                t"use NumPy's operations on whole arrays, or compile the loop with numba's "
                t"{Name('@njit')}",
            )
        case Promotion(place):
            return (
                t"{_at(place)} turns float32 into float64, which has twice the bytes",
                USE_FLOAT32,
            )
        case ThreadStart(has_one_thread):
            return (
                t"the likely cause is {Name('parallel=True')}: handing a loop to numba's threads "
                t"takes a fixed time{', even with one thread' if has_one_thread else ''}, which so "
                t"little work cannot repay",
                t"for such inputs, call a version that is compiled without {Name('parallel=True')}",
            )
        case Subnormals(are_in_inputs):
            costs = (evidence_of(row).subnormal_slowdown or 1 for row in rows)
            source = "its inputs hold" if are_in_inputs else "its calculation makes"
            return (
                f"{source} subnormal numbers, too small for the usual form: it ran "
                f"{_span(costs, lambda cost: format_ratio(cost, 2))} faster when the CPU was "
                "told to take them as zero",
                t"set values below {Name('np.finfo(dtype).tiny')} to zero "
                t"{'beforehand' if are_in_inputs else 'as they arise'}, or scale them up",
            )
        case PageFaults(fills_out):
            counts = [round(row.impl.faults.page_faults / row.impl.faults.calls) for row in rows]
            shares = _span(map(faults_share, rows), lambda share: f"{math.floor(20 * share) * 5}%")
            return (
                f"each call takes fresh memory, in {count_range(counts)} page faults, and about "
                f"{shares} of its time goes to the operating system",
                WRITE_INTO if fills_out else t"take an {Name('out')} argument, and {WRITE_INTO}",
            )
    held = _span(map(temporary_bytes, rows), format_bytes)
    return (
        f"the likely cause is its temporary arrays, which hold {held} at once",
        t"{WRITE_INTO}, or do all the steps in one compiled loop",
    )


@sentence_for(SlowFunction)
def slow_function(finding: SlowFunction, analysis: Analysis) -> Words:
    label = name_of(finding.rows[0])
    if finding.rival:
        rival = name_of(finding.cases[0].timed[finding.rival])
        figure, interval = times(finding.slowdowns)
        symptom = t"{label} is {figure} slower than {rival}{interval}"
    else:
        durations = _span(map(nanoseconds, finding.rows), lambda time: format_time(time, 2))
        symptom = t"{label} takes {durations} a call, and could likely take less"
    return Words(scope(finding.cases, analysis), symptom, *_cause_and_remedy(finding))

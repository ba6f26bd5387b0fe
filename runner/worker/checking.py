"""The first look at a case: check each implementation, and learn what timing it must know."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from qrun.kernels.dtypes import Array, arithmetic_type, float_info, is_float
from qrun.kernels.op import Unsupported
from qrun.runner.plan.case import MISFIT_IN_PLACE
from qrun.runner.results.records import ImplResult
from qrun.runner.suite.functions import REFERENCE
from qrun.runner.units import counted
from qrun.runner.worker import memory, threads
from qrun.runner.worker.bench import Bench, Bound
from qrun.runner.worker.buffers import Operands
from qrun.runner.worker.comparison import Judgement
from qrun.runner.worker.compilation import compile_facts
from qrun.runner.worker.exceptions import LACKING, describe_exception
from qrun.runner.worker.inputs import notes_on_inputs
from qrun.runner.worker.messages import BUILDING_INPUTS, Checked, Failure, Outline, Profile
from qrun.runner.worker.oracle import Expectation, consult, result_parts
from qrun.runner.worker.overflow import overflow_of
from qrun.runner.worker.round_trip import ExpectedEncoding
from qrun.runner.worker.work import work_of

LONGEST_VALID_RUN, VALID_RUN_S = 64, 200e-6
# No real compilation is quicker than the first; loading qrun's kernels can take up to the second.
LOADED_FROM_CACHE_S, SLOW_TO_LOAD_S = 0.02, 0.2
CHECK_AGAIN_UP_TO_S = 0.1
TRACING_SLOWDOWN = 20


def check_case(bench: Bench, places: Sequence[int]) -> Checked:
    case = bench.case
    threads.limit(case.threads, bool(case.functions()))
    oracle = consult(bench)
    expected = oracle.expected
    bench.outputs = tuple(
        (part.shape, part.dtype.name) for part in expected if part.dtype.kind not in "OSU"
    )
    if case.builtin and not case.builtin.takes_out:
        bench.outputs = ()
    first = bench.values[0]
    fits_in_place = isinstance(first, np.ndarray) and bench.outputs == (
        (first.shape, first.dtype.name),
    )
    if case.point.inplace and not fits_in_place:
        raise Failure(BUILDING_INPUTS, "skipped", MISFIT_IN_PLACE)
    note = "; ".join([*oracle.notes(), *notes_on_inputs(case, bench.values)])
    work = work_of(case, bench.values, expected)
    work.overflow = overflow_of(bench)
    checked = Checked(Outline(bench.outputs, oracle.positive_data, work, note), {}, {})
    for place in places:
        impl = case.impls[place]
        result = checked.results[place] = case.blank_result(impl)
        try:
            if profile := _check(bench, place, expected, result):
                checked.profiles[place] = profile
        except Unsupported as reason:
            result.status, result.reason = "skipped", str(reason)
        except Failure:
            raise
        except BaseException as error:
            result.status = "error"
            result.reason, result.detail = describe_exception(error)
            result.not_loaded = bool(impl.later) and isinstance(error, LACKING)
    bench.is_warm = True
    return checked


def _check(
    bench: Bench, place: int, expected: Sequence[Expectation], result: ImplResult
) -> Profile | None:
    case, impl = bench.case, bench.case.impls[place]
    is_users = case.function_of(impl) is not None
    operands = bench.allocate()
    bound = bench.bind(place, operands)
    threads.limit(case.threads, is_users)
    bench.start(place)
    compiled_before, start = bench.watch.seconds, perf_counter()
    returned = bound.result()
    compile_s = bench.watch.seconds - compiled_before
    call_s = perf_counter() - start - compile_s
    judgement = _judge(bench, place, bound, operands, returned, expected)
    del returned
    changed = operands.changed()
    # A function that keeps state may be right only once.
    if is_users and not judgement.complaint and call_s < CHECK_AGAIN_UP_TO_S:
        operands.restore()
        bound = bench.bind(place, operands)
        bench.start(place)
        if again := _judge(bench, place, bound, operands, bound.once(), expected).complaint:
            judgement = judgement._replace(complaint=f"called a second time, {again}")
    if case.settings.accuracy:
        _, result.max_abs_error, result.max_rel_error, result.fidelity = judgement
    if judgement.complaint:
        result.status, result.reason = "wrong", judgement.complaint
        return None
    if bound.repeat and not is_users:
        bound.repeat(0)  # refuses work that a compiled loop would leave off the clock
    is_in_place = case.point.inplace or bench.output_start is not None
    result.overwrites_input = len(changed) > is_in_place
    result.threads = threads.limit(case.threads, is_users)
    facts = (
        compile_facts(bound.call.function, bound.call.args, bound.call.kwargs) if is_users else None
    )
    if facts:
        result.compile_s, result.vectorized = facts
    elif compile_s > (LOADED_FROM_CACHE_S if is_users else SLOW_TO_LOAD_S) and case.is_ours(impl):
        result.compile_s = compile_s
    if case.settings.memory:

        def fresh_call() -> Callable[[], Any]:
            bound.reset()
            if changed:
                operands.restore()
            own = bench.bind(place, operands) if operands.has_objects else bound
            bench.start(place, TRACING_SLOWDOWN * call_s)
            return own.once

        is_torch = impl.target == "torch"
        result.peak_memory_bytes = memory.peak_extra_bytes(fresh_call, call_s, is_users, is_torch)
    if is_in_place and not is_users:
        return Profile(call_s, _valid_run(bench, place, bound, operands))
    return Profile(call_s, 1 if changed or is_in_place else None)


def _judge(
    bench: Bench,
    place: int,
    bound: Bound,
    operands: Operands,
    returned: Any,
    expected: Sequence[Expectation],
) -> Judgement:
    case = bench.case
    bench.heartbeat.set(place)
    np.seterr(all="ignore")  # the user's code may have changed it
    if operands.is_overrun():
        raise Failure(place, "wrong", "it wrote outside its arrays")
    is_encoded = isinstance(expected[0], ExpectedEncoding) and not bound.writes_out
    parts = [returned] if is_encoded else result_parts(returned, operands, bound.writes_out)
    if len(parts) != len(expected):
        counts = f"it gave {counted(len(parts), 'result')}, not a tuple of {len(expected)}"
        return Judgement(counts if parts else "it returned None")
    each = [
        wanted.judge(part, case.tolerance) for part, wanted in zip(parts, expected, strict=True)
    ]
    complaints, *errors, _ = zip(*each, strict=True)
    complaint, (absolute, relative) = (
        next(filter(None, complaints), ""),
        (None if None in e else max(e) for e in errors),
    )
    impl = case.impls[place]
    if complaint and case.function_of(impl):
        if (
            bound.writes_out
            and isinstance(returned, np.ndarray)
            and not np.may_share_memory(parts[0], returned)
        ):
            complaint += "; it takes out, so it must write there"
        elif REFERENCE in (impl.target, impl.later):
            complaint = ""  # it defines the op, even one that is random
    return Judgement(complaint, absolute, relative, each[0].fidelity)


def _unusual_count(array: Array) -> int:
    """NaN, infinite and subnormal values, which take other paths or slower ones."""
    if not is_float(array.dtype):
        return 0
    sizes, info = (
        np.abs(array.astype(arithmetic_type(array.dtype), copy=False)),
        float_info(array.dtype),
    )
    return int(
        array.size
        - np.count_nonzero(((sizes >= float(info.tiny)) & (sizes < np.inf)) | (sizes == 0))
    )


def _valid_run(bench: Bench, place: int, bound: Bound, operands: Operands) -> int:
    """How many calls in a row meet and make no more unusual values than the first one does."""
    operands.restore()
    array, spent = operands.outputs[0], 0.0
    at_first = _unusual_count(array)
    for run in range(1, LONGEST_VALID_RUN):
        bench.start(place)
        start = perf_counter()
        bound.once()
        spent += perf_counter() - start
        if _unusual_count(array) > at_first:
            return max(1, run - 1)
        if spent > VALID_RUN_S:
            return run
    return LONGEST_VALID_RUN - 1

"""The first look at a case: check each implementation, and learn what timing it must know."""

import math
from collections.abc import Sequence
from time import perf_counter

import numpy as np

from qrun.kernels.dtypes import Array, arithmetic_type, float_info, is_float
from qrun.runner.peers.peer import Unsupported
from qrun.runner.plan.case import Layout
from qrun.runner.results.records import ImplResult, Work
from qrun.runner.suite.functions import KERNELS, REFERENCE
from qrun.runner.worker import memory, threads
from qrun.runner.worker.bench import Bench, Bound
from qrun.runner.worker.buffers import LINE, Operands
from qrun.runner.worker.comparison import Expected, Judgement
from qrun.runner.worker.compilation import compile_facts
from qrun.runner.worker.messages import BUILDING_INPUTS, Checked, Failure, Outline, Profile
from qrun.runner.worker.oracle import consult, result_parts
from qrun.runner.worker.user_code import describe_exception

LONGEST_VALID_RUN, VALID_RUN_S = 64, 200e-6
LOADED_FROM_CACHE_S = 0.02  # no real compilation is quicker
TRACING_SLOWDOWN = 20


def check_case(bench: Bench, places: Sequence[int]) -> Checked:
    case = bench.case
    threads.limit(case.threads, bool(case.functions()))
    expected, positive_data = consult(bench)
    bench.outputs = tuple(
        (part.shape, part.dtype.name)
        for part in expected
        if not part.dtype.hasobject and part.dtype.kind not in "SU"
    )
    first = bench.values[0]
    if case.point.inplace and bench.outputs != (
        (np.shape(first), getattr(getattr(first, "dtype", None), "name", "")),
    ):
        raise Failure(
            BUILDING_INPUTS,
            "skipped",
            "in place, the first input must have the result's shape and dtype",
        )
    checked = Checked(Outline(bench.outputs, positive_data, _work(bench, expected)), {}, {})
    for place in places:
        impl = case.impls[place]
        result = checked.results[place] = ImplResult(impl.label, case.is_ours(impl))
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
    bench.is_warm = True
    return checked


def _line_bytes(count: int, item_size: int, layout: Layout) -> int:
    return count * min(item_size * abs(layout.stride), max(LINE, item_size))


def _work(bench: Bench, expected: Sequence[Expected]) -> Work:
    arrays = [value for value in bench.values if isinstance(value, np.ndarray)]
    case, op = bench.case, bench.case.builtin
    sizes = [math.prod(part.shape) for part in expected]
    elements = max([*sizes, *(array.size for array in arrays)])
    written = sum(size * part.dtype.itemsize for size, part in zip(sizes, expected, strict=True))
    pairs = zip(bench.values, case.inputs, strict=True)
    spans = [
        _line_bytes(x.size, x.itemsize, o.layout) for x, o in pairs if isinstance(x, np.ndarray)
    ]
    if not case.point.inplace:
        spans += [
            _line_bytes(n, e.dtype.itemsize, case.out_layout)
            for n, e in zip(sizes, expected, strict=True)
        ]
    return Work(
        elements=elements,
        bytes_read=sum(array.nbytes for array in arrays),
        bytes_written=written,
        working_set=sum(spans),
        flops=op.flops * elements if op and op.flops else None,
        item_size=max((arithmetic_type(array.dtype).itemsize for array in arrays), default=8),
    )


def _check(
    bench: Bench, place: int, expected: Sequence[Expected], result: ImplResult
) -> Profile | None:
    case, impl = bench.case, bench.case.impls[place]
    is_users = case.function_of(impl) is not None
    operands = bench.allocate()
    bound = bench.bind(place, operands)
    threads.limit(case.threads, is_users)
    bench.start(place)
    compiled_before, start = bench.watch.seconds, perf_counter()
    returned = bound.once()
    compile_s = bench.watch.seconds - compiled_before
    call_s = perf_counter() - start - compile_s
    bench.heartbeat.set(place)
    if operands.is_overrun():
        raise Failure(place, "wrong", "it wrote outside its arrays")
    parts = result_parts(returned, operands, bound.writes_out)
    judgement = _judge(parts, expected, bench)
    if case.settings.accuracy:
        result.max_abs_error, result.max_rel_error = (
            judgement.max_abs_error,
            judgement.max_rel_error,
        )
    if judgement.complaint and not (is_users and impl.target == REFERENCE):
        ignored_out = (
            bound.writes_out
            and returned is not None
            and not np.may_share_memory(parts[0], returned)
            if is_users
            else False
        )
        result.status = "wrong"
        result.reason = judgement.complaint + "; it takes out, so it must write there" * ignored_out
        return None
    del returned, parts
    changed = operands.changed()
    result.overwrites_input = len(changed) > case.point.inplace
    result.threads = threads.limit(case.threads, is_users)
    if is_users and (
        facts := compile_facts(bound.call.function, bound.call.args, bound.call.kwargs)
    ):
        result.compile_s, result.vectorized = facts
    elif (is_users or impl.target == KERNELS) and compile_s > LOADED_FROM_CACHE_S * (
        1 if is_users else 10
    ):
        result.compile_s = compile_s
    if case.settings.memory:
        bench.start(place, TRACING_SLOWDOWN * call_s)
        restore = operands.restore if changed else lambda: None
        result.peak_memory_bytes = memory.peak_extra_bytes(
            bound.once, restore, call_s, is_users, impl.target == "torch"
        )
    if case.point.inplace and not is_users:
        return Profile(call_s, _valid_run(bench, place, bound, operands))
    return Profile(call_s, 1 if changed or case.point.inplace else None)


def _judge(parts: Sequence[Array], expected: Sequence[Expected], bench: Bench) -> Judgement:
    if len(parts) != len(expected):
        return Judgement(
            f"it gave {len(parts)} results, not {len(expected)}" if parts else "it returned None"
        )
    each = [
        wanted.judge(part, bench.case.tolerance)
        for part, wanted in zip(parts, expected, strict=True)
    ]
    complaints, *errors = zip(*each, strict=True)
    return Judgement(
        next(filter(None, complaints), ""), *(None if None in e else max(e) for e in errors)
    )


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
    array, spent = operands.inputs[0], 0.0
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

"""Telling a function that remembers its results, whose repeated calls would time only its cache."""

import tracemalloc
from statistics import median

import numpy as np

from qrun.runner.backends.returned import arrays_in
from qrun.runner.core.kernels import Array, Unsupported
from qrun.runner.worker.check.checked_calls import CallOutcome, CheckedCalls
from qrun.runner.worker.check.poison import is_poisoned, poison

REMEMBERED = (
    "it returned an earlier result without computing it, so only its cache would be timed; "
    "time the function without the cache"
)
# Caches and branch predictors make a second call quicker too, but not by this much every time.
WORTH_A_LOOK, CERTAIN, TRIES = 2.0, 3.0, 5


def returns_a_stored_result(calls: CheckedCalls, first: CallOutcome, second: CallOutcome) -> bool:
    """Given two calls on the same values.

    A scratch buffer is written again, and a lookup table is older than any call. A memo is neither.
    """
    return _leaves_it_unwritten(calls, first, second) and _allocates_for_new_values(calls)


def _leaves_it_unwritten(calls: CheckedCalls, first: CallOutcome, second: CallOutcome) -> bool:
    given = [*calls.operands.arrays, *arrays_in(calls.operands.inputs)]
    reused = [
        new
        for old, new in zip(arrays_in(first.result), arrays_in(second.result), strict=False)
        if np.may_share_memory(old, new) and new.dtype.kind in "iufc"
        if not any(np.may_share_memory(new, operand) for operand in given)
    ]
    if not reused:
        return False
    array = max(reused, key=np.size)
    if not array.flags.writeable:
        return True
    saved = array.copy()
    poison(array)
    try:
        calls.load(calls.fixture)
        again = calls.call().result
        is_returned = any(np.may_share_memory(array, returned) for returned in arrays_in(again))
        return is_returned and bool(is_poisoned(array).all() and not is_poisoned(saved).all())
    finally:
        array[...] = saved


def _owner(array: Array) -> Array:
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array


def _allocates_for_new_values(calls: CheckedCalls) -> bool:
    if (unseen := calls.fixture.unseen_draw()) is None:
        return False
    calls.load(unseen)
    tracemalloc.start()
    try:
        owners = map(_owner, arrays_in(calls.call().result))
        return any(map(tracemalloc.get_object_traceback, owners))
    finally:
        tracemalloc.stop()


def refuse_if_slower_on_new_values(calls: CheckedCalls, repeated_s: float) -> None:
    """A cache that goes by content, and returns copies, shows only in its times.

    The values must be new to the process: if the function defines the op, the oracle has called it.
    """
    slowdowns = []
    for _ in range(TRIES):
        if (unseen := calls.fixture.unseen_draw()) is None:
            return
        calls.load(unseen)
        first_s = calls.call().seconds
        if first_s < WORTH_A_LOOK * repeated_s:
            return
        if calls.operands.changed():
            calls.load(unseen)
        slowdowns.append(first_s / calls.call().seconds)
        if slowdowns[-1] < CERTAIN:
            return
    raise Unsupported(
        f"it takes {median(slowdowns):.0f} times as long on values that it has not seen, so "
        "repeated calls would time only what it has cached; time it without the cache"
    )

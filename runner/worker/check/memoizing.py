"""Telling a function that remembers its results, whose repeated calls would time only its cache."""

import tracemalloc
from statistics import median
from typing import Any

import numpy as np

from qrun.runner.backends import numpy_backend
from qrun.runner.backends.returned import arrays_in, library_arrays
from qrun.runner.core.kernels import Unsupported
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
    is_unwritten = _leaves_it_unwritten_on_gpu if calls.bound.gpu else _leaves_it_unwritten
    return is_unwritten(calls, first, second) and _allocates_for_new_values(calls)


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


def _leaves_it_unwritten_on_gpu(
    calls: CheckedCalls, first: CallOutcome, second: CallOutcome
) -> bool:
    """The same test through the result's own library, since NumPy sees only a copy."""
    pairs = zip(library_arrays(first.returned), library_arrays(second.returned), strict=False)
    for (_, old), (backend, new) in pairs:
        arrays = backend.arrays
        assert arrays
        if arrays.address(old) != arrays.address(new):
            continue
        if not arrays.assign:
            return old is new
        saved = backend.to_numpy(new).copy()
        poison(poisoned := saved.copy())
        arrays.assign(new, poisoned)
        try:
            calls.bound.wait_for_gpu()
            calls.load(calls.fixture)
            again = calls.call().returned
            is_returned = any(
                b is backend and arrays.address(other) == arrays.address(new)
                for b, other in library_arrays(again)
            )
            if is_returned and is_poisoned(backend.to_numpy(new)).all():
                return not is_poisoned(saved).all()
        finally:
            arrays.assign(new, saved)
            calls.bound.wait_for_gpu()
    return False


def _owners(outcome: CallOutcome) -> list[Any]:
    """The objects that own a result's memory."""
    theirs = [b.arrays.owner(array) for b, array in library_arrays(outcome.returned) if b.arrays]
    return theirs or list(map(numpy_backend.owner, arrays_in(outcome.result)))


def _allocates_for_new_values(calls: CheckedCalls) -> bool:
    if (unseen := calls.unseen_draw()) is None:
        return False
    calls.load(unseen)
    tracemalloc.start()
    try:
        return any(map(tracemalloc.get_object_traceback, _owners(calls.call())))
    finally:
        tracemalloc.stop()


def refuse_if_slower_on_new_values(calls: CheckedCalls, repeated_s: float) -> None:
    """A cache that goes by content, and returns copies, shows only in its times.

    The values must be new to the process: if the function defines the op, the oracle has called it.
    """
    slowdowns = []
    for _ in range(TRIES):
        if (unseen := calls.unseen_draw()) is None:
            return
        calls.load(unseen)
        first_s = calls.call().seconds
        if first_s < WORTH_A_LOOK * repeated_s:
            return
        if calls.changed_inputs():
            calls.load(unseen)
        slowdowns.append(first_s / calls.call().seconds)
        if slowdowns[-1] < CERTAIN:
            return
    raise Unsupported(
        f"it takes {median(slowdowns):.0f} times as long on values that it has not seen, so "
        "repeated calls would time only what it has cached; time it without the cache"
    )

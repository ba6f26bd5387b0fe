"""Native helper threads that run the parts of one job.

numba's own pools are not safe both across `fork` and under concurrent callers, cost 2 us a call
and share their size with the user's code. Here the caller does every part that no helper has
taken, so a result never waits on a thread that is asleep, missing or lost to a fork.
"""

from enum import IntEnum
from typing import Annotated

from numba import types

from qrun.kernels.core.thread_limit import MAX_THREADS
from qrun.kernels.runtime.native.primitives import (
    atomic_load,
    c_function,
    call,
    cast_to,
    exchange,
    jitted,
    pause,
    replace_if,
)
from qrun.kernels.runtime.structs import (
    Inline,
    Pointer,
    Struct,
)

SPINS = 4000  # about 100 us: long enough to bridge calls in a loop, then the core is given back
FOREVER = -1


class PartState(IntEnum):
    IDLE = 0
    OFFERED = 1
    TAKEN = 2
    AWAITED = 3  # taken, and the caller sleeps until it is done


class HelperThread(Struct):
    state: Annotated[Pointer[int], Inline(1)]  # atomic operations need a field's address
    is_asleep: Annotated[Pointer[int], Inline(1)]
    wake_lock: int
    done_lock: int
    function: int
    argument: int
    part: int
    parts: int
    padding: Annotated[Pointer[int], Inline(8)]  # CPUs fetch cache lines in pairs


class HelperPool(Struct):
    is_busy: Annotated[Pointer[int], Inline(1)]
    started: int  # how many of the helpers
    helper_main: int
    padding: Annotated[Pointer[int], Inline(13)]
    helpers: Annotated[Pointer[HelperThread], Inline(MAX_THREADS)]


as_helper, as_pool = cast_to(HelperThread), cast_to(HelperPool)
new_lock = c_function("PyThread_allocate_lock")
acquire = c_function("PyThread_acquire_lock_timed", types.int32)
release = c_function("PyThread_release_lock")
start_thread = c_function("PyThread_start_new_thread", types.int32)


def helper_main(address: int) -> None:
    helper, spins, offered = as_helper(address), 0, PartState.OFFERED.value
    state = helper.state
    while True:
        if atomic_load(state) == offered and replace_if(state, offered, PartState.TAKEN.value):
            call(helper.function, helper.argument, helper.part, helper.parts)
            if exchange(state, PartState.IDLE.value) == PartState.AWAITED.value:
                release(helper.done_lock)
            spins = 0
        elif spins < SPINS:
            spins += 1
            pause()
        else:
            exchange(helper.is_asleep, 1)
            # Whoever clears the flag owes the wake-up, so an offer made just now is not missed.
            if atomic_load(state) != offered or exchange(helper.is_asleep, 0) == 0:
                acquire(helper.wake_lock, FOREVER, 0)
            spins = 0


@jitted
def _held_lock() -> int:
    lock: int = new_lock()
    acquire(lock, FOREVER, 0)
    return lock


@jitted
def _await_part(helper: HelperThread) -> None:
    for _ in range(SPINS):
        if atomic_load(helper.state) == PartState.IDLE.value:
            return
        pause()
    # Woken rather than napping, since the shortest nap on Windows is a clock tick of up to 16 ms.
    if replace_if(helper.state, PartState.TAKEN.value, PartState.AWAITED.value):
        acquire(helper.done_lock, FOREVER, 0)


@jitted
def run_parts(pool_address: int, function: int, argument: int, parts: int) -> None:
    """Call `function(argument, part, parts)` for every part."""
    pool = as_pool(pool_address)
    if not replace_if(pool.is_busy, 0, 1):
        for part in range(parts):
            call(function, argument, part, parts)
        return
    for part in range(1, parts):
        helper = pool.helpers[part]
        if part > pool.started:
            helper.state[0], helper.is_asleep[0] = PartState.IDLE.value, 0
            helper.wake_lock, helper.done_lock = _held_lock(), _held_lock()
            start_thread(pool.helper_main, helper)
            pool.started = part
        helper.function, helper.argument = function, argument
        helper.part, helper.parts = part, parts
        exchange(helper.state, PartState.OFFERED.value)
        if atomic_load(helper.is_asleep) and exchange(helper.is_asleep, 0):
            release(helper.wake_lock)
    call(function, argument, 0, parts)
    for part in range(1, parts):
        if replace_if(pool.helpers[part].state, PartState.OFFERED.value, PartState.IDLE.value):
            call(function, argument, part, parts)
    for part in range(1, parts):
        _await_part(pool.helpers[part])
    exchange(pool.is_busy, 0)

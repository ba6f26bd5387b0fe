"""Native helper threads that run the parts of one job.

numba's own pools are not safe both across `fork` and under concurrent callers, cost 2 us a call
and share their size with the user's code. Here the caller does every part that no helper has
taken, so a result never waits on a thread that is asleep, missing or lost to a fork.
"""

from numba import types

from qrun.kernels.core.thread_limit import MAX_THREADS
from qrun.kernels.runtime.native.primitives import (
    Words,
    address_of,
    atomic_load,
    c_function,
    call,
    exchange,
    jitted,
    pause,
    replace_if,
    shifted,
    words,
)

SPINS = 4000  # about 100 us: long enough to bridge calls in a loop, then the core is given back

# The pool's first cache lines, then those of each helper.
BUSY, HELPERS, HELPER_MAIN = range(3)
STATE, SLEEPING, WAKE, DONE, FUNCTION, ARGUMENT, PART, PARTS = range(8)
SLOT_WORDS = 16
POOL_WORDS = SLOT_WORDS * MAX_THREADS
IDLE, OFFERED, TAKEN, AWAITED = range(4)

new_lock = c_function("PyThread_allocate_lock")
acquire = c_function("PyThread_acquire_lock_timed", types.int32)
release = c_function("PyThread_release_lock")
start_thread = c_function("PyThread_start_new_thread", types.int32)
FOREVER = -1


def helper_main(address: int) -> None:
    slot = words(address)
    spins = 0
    while True:
        if atomic_load(slot, STATE) == OFFERED and replace_if(slot, STATE, OFFERED, TAKEN):
            call(slot[FUNCTION], slot[ARGUMENT], slot[PART], slot[PARTS])
            if exchange(slot, STATE, IDLE) == AWAITED:
                release(slot[DONE])
            spins = 0
        elif spins < SPINS:
            spins += 1
            pause()
        else:
            exchange(slot, SLEEPING, 1)
            # Whoever clears the flag owes the wake-up, so an offer made just now is not missed.
            if atomic_load(slot, STATE) != OFFERED or exchange(slot, SLEEPING, 0) == 0:
                acquire(slot[WAKE], FOREVER, 0)
            spins = 0


@jitted
def _held_lock() -> int:
    lock: int = new_lock()
    acquire(lock, FOREVER, 0)
    return lock


@jitted
def _await_part(slot: Words) -> None:
    for _ in range(SPINS):
        if atomic_load(slot, STATE) == IDLE:
            return
        pause()
    # Woken rather than napping, since the shortest nap on Windows is a clock tick of up to 16 ms.
    if replace_if(slot, STATE, TAKEN, AWAITED):
        acquire(slot[DONE], FOREVER, 0)


@jitted
def run_parts(pool: Words, function: int, argument: int, parts: int) -> None:
    """Call `function(argument, part, parts)` for every part."""
    if not replace_if(pool, BUSY, 0, 1):
        for part in range(parts):
            call(function, argument, part, parts)
        return
    for part in range(1, parts):
        slot = shifted(pool, part * SLOT_WORDS)
        if part > pool[HELPERS]:
            slot[STATE], slot[SLEEPING] = IDLE, 0
            slot[WAKE], slot[DONE] = _held_lock(), _held_lock()
            start_thread(pool[HELPER_MAIN], address_of(slot))
            pool[HELPERS] = part
        slot[FUNCTION], slot[ARGUMENT], slot[PART], slot[PARTS] = function, argument, part, parts
        exchange(slot, STATE, OFFERED)
        if atomic_load(slot, SLEEPING) and exchange(slot, SLEEPING, 0):
            release(slot[WAKE])
    call(function, argument, 0, parts)
    for part in range(1, parts):
        if replace_if(shifted(pool, part * SLOT_WORDS), STATE, OFFERED, IDLE):
            call(function, argument, part, parts)
    for part in range(1, parts):
        _await_part(shifted(pool, part * SLOT_WORDS))
    exchange(pool, BUSY, 0)

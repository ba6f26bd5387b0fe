"""CPU time that is spent outside the calling thread: in other threads and in child processes."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter, process_time, sleep, thread_time

lazy import psutil

from qrun.runner.worker.messages import Failure

# A running thread's CPU time is brought up to date only at the scheduler's tick, or when it sleeps.
TICK_S = 0.005
NEGLIGIBLE_S = 100e-6
BURST_S, BURST_WITH_CHILDREN_S = 0.02, 0.2  # a child's time comes in hundredths of a second
SPARE_CORES = 0.25  # for handing work to a pool, and for its spinning
LONGEST_SPIN_S = 0.3
LEFT_RUNNING = (
    "a thread of its code goes on working after it returns, which would not be timed and would "
    "slow the others; wait for that thread"
)


def _has_children() -> bool:
    """Quicker than listing them."""
    if sys.platform != "win32":
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return False
    return bool(psutil.Process().children())


def _seconds_in_children() -> float:
    ended = os.times()
    seconds = ended.children_user + ended.children_system
    for child in psutil.Process().children(recursive=True) if _has_children() else ():
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def seconds_elsewhere() -> float:
    return _seconds_in_children() - thread_time() + process_time()


def has_worked_elsewhere(since: float) -> bool:
    return seconds_elsewhere() - since > NEGLIGIBLE_S


def require_rest(culprit: int) -> None:
    """Pools spin for a while after their work, but then the other threads must stop."""
    deadline = perf_counter() + LONGEST_SPIN_S
    while perf_counter() < deadline:
        before = process_time() - thread_time()
        sleep(2 * TICK_S)
        if process_time() - thread_time() - before < 0.2 * TICK_S:
            return
    raise Failure(culprit, "wrong", LEFT_RUNNING)


def excess_cores(run: Callable[[], object], threads: int, hand_off_s: float = 0) -> float | None:
    """CPU time over wall time in a burst of calls, if that is more than `threads` can give.

    Each `run` may take `hand_off_s` on one more core.
    """
    burst_s = BURST_WITH_CHILDREN_S if _has_children() else BURST_S
    sleep(TICK_S)
    in_children = _seconds_in_children()
    start, before, runs = perf_counter(), process_time(), 0
    while perf_counter() - start < burst_s:
        run()
        runs += 1
    wall_s, here = perf_counter() - start, process_time() - before
    cores = (here + _seconds_in_children() - in_children) / wall_s
    allowed = threads + SPARE_CORES + min(1, runs * hand_off_s / wall_s)
    return round(cores, 2) if cores > allowed else None

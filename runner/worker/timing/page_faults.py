"""The page faults of timed calls, and the time that the operating system spends in them."""

import sys
from collections.abc import Callable

from qrun.runner.core.records import Faults

if sys.platform != "win32":
    import resource

SHORTEST_COUNTED_S = 100e-6  # a quicker call cannot fault much, and is spared the counting


def counted(time: Callable[[int], float], calls: int, faults: Faults) -> float:
    """Gives `time(calls)`, and adds to `faults`. The counting is off the clock."""
    if sys.platform == "win32":
        return time(calls)
    before = resource.getrusage(resource.RUSAGE_SELF)
    seconds = time(calls)
    after = resource.getrusage(resource.RUSAGE_SELF)
    system_s, user_s = after.ru_stime - before.ru_stime, after.ru_utime - before.ru_utime
    faults.add(Faults(calls, after.ru_minflt - before.ru_minflt, system_s, system_s + user_s))
    return seconds

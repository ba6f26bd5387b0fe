"""`calls: native` on a GPU: the time for which the card itself was busy."""

from collections.abc import Callable

from qrun.runner.backends.backend import Declined
from qrun.runner.backends.device import Device

MOST_BYTES_TO_HOST = 256  # in a call: enough for a count or a flag
CLOCK_SLACK = 1.05
USE_PYTHON = "time it with calls: python"


def busy_seconds(gpu: Device, time: Callable[[int], float], calls: int) -> float:
    """`time` makes so many calls, waits for them, and gives their wall time."""
    wall_s: list[float] = []
    activity = gpu.trace(lambda: wall_s.append(time(calls)))
    if activity.bytes_to_host > MOST_BYTES_TO_HOST * calls:
        raise Declined(f"it copies values to the CPU, whose work would not count; {USE_PYTHON}")
    if not activity.busy_s:
        raise Declined(f"it does no work on the GPU; {USE_PYTHON}")
    if activity.busy_s > CLOCK_SLACK * wall_s[0]:
        raise Declined("the clocks disagree: the GPU was busy for longer than its calls took")
    return activity.busy_s

"""Whether anything else was using or holding back the machine during a run."""

import os
import time
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

from qrun.runner.core.kernels import cgroup_values
from qrun.runner.core.records import Conditions

THROTTLE_KEYS = {"throttled_usec": 1e-6, "throttled_time": 1e-9}
QUIET_CHECK_S = 0.25


class Counters(NamedTuple):
    """Running totals, in seconds."""

    wall: float
    busy: float  # on the CPUs that this process may run on
    ours: float  # the part of that which qrun and its children used
    stolen: float  # by the host of a virtual machine
    throttled: float  # by a container's CPU quota


def _allowed_cpu_times() -> list[Any]:
    times = psutil.cpu_times(percpu=True)
    affinity = getattr(psutil.Process(), "cpu_affinity", None)
    allowed = affinity() if affinity else range(len(times))
    return [times[cpu] for cpu in allowed if cpu < len(times)] or times


def read_counters() -> Counters:
    cpus = _allowed_cpu_times()
    ours = sum(os.times()[:4])  # psutil leaves out finished children on macOS
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            ours += sum(child.cpu_times()[:4])
    throttled = 0.0
    for words in cgroup_values("cpu", "cpu.stat"):
        pairs = zip(words[::2], words[1::2], strict=True)
        throttled = max(
            throttled, sum(int(value) * THROTTLE_KEYS.get(key, 0) for key, value in pairs)
        )
    busy = sum(cpu.user + getattr(cpu, "nice", 0) + cpu.system for cpu in cpus)
    stolen = sum(getattr(cpu, "steal", 0) for cpu in cpus) / len(cpus)
    return Counters(time.monotonic(), busy, ours, stolen, throttled)


def conditions_since(start: Counters, least_s: float = 1.0) -> Conditions:
    """Averages over at least `least_s`, or one coarse tick could make a short run look busy."""
    spent = Counters(*(now - then for now, then in zip(read_counters(), start, strict=True)))
    wall = max(spent.wall, least_s)
    return Conditions(
        other_cores=round(max(0.0, spent.busy - spent.ours) / wall, 2),
        stolen_share=round(spent.stolen / wall, 3),
        throttled_share=round(spent.throttled / wall, 3),
    )


def is_quiet_now() -> bool:
    start = read_counters()
    time.sleep(QUIET_CHECK_S)
    return not conditions_since(start, QUIET_CHECK_S).troubles()

"""What the operating system lets this process use."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def cgroup_values(controller: str, *names: str) -> Iterator[list[str]]:
    """The words of the named files, for each of this process's control groups that has them all."""
    if not MEMBERSHIP.exists():
        return
    for line in MEMBERSHIP.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root = CGROUPS / controller if controllers else CGROUPS
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError):
                yield " ".join((root / folder / name).read_text() for name in names).split()


def usable_cpus() -> int:
    """The smaller of the affinity mask and the container's CPU quota."""
    counts = [os.cpu_count() or 1]
    if sys.platform == "linux":
        counts = [len(os.sched_getaffinity(0))]
    for quota, period in (
        *cgroup_values("cpu", "cpu.max"),
        *cgroup_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ):
        if quota.isdigit():
            counts.append(max(1, int(quota) // int(period)))
    return min(counts)

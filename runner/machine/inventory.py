"""The machine's memory, GPUs and installed libraries. All of it is quick to look up."""

import importlib.metadata
import importlib.util
import platform
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress

import psutil

from qrun.runner.core.kernels import cgroup_values
from qrun.runner.machine.caches import cache_sizes as cache_sizes
from qrun.runner.peers import PEERS

# A control group's limit, its usage, and the part of that which is idle file cache.
MEMORY_FILES = [
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
]


def _output(*command: str) -> str:
    if shutil.which(command[0]):
        with suppress(subprocess.SubprocessError):
            return subprocess.run(
                command, capture_output=True, text=True, errors="replace", timeout=10, check=True
            ).stdout
    return ""


def memory() -> tuple[int, int]:
    """Total and available bytes, within a container's limit."""
    system = psutil.virtual_memory()
    total, available = system.total, system.available
    for limit_file, usage_file, idle_key in MEMORY_FILES:
        for limit, usage, *statistics in cgroup_values(
            "memory", limit_file, usage_file, "memory.stat"
        ):
            if limit.isdigit():
                idle = dict(zip(statistics[::2], statistics[1::2], strict=True)).get(idle_key, 0)
                total, available = (
                    min(total, int(limit)),
                    min(available, int(limit) - int(usage) + int(idle)),
                )
    return total, available


def gpus() -> list[str]:
    nvidia = _output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").splitlines()
    displays = [
        line
        for line in _output("lspci").splitlines()
        if "VGA" in line or "Display" in line or "3D" in line
    ]
    return nvidia or [line.partition(": ")[2] for line in displays]


def is_installed(module: str) -> bool:
    """Found without importing it."""
    return importlib.util.find_spec(module) is not None


def installed_peers() -> list[str]:
    return [name for name, peer in PEERS.items() if is_installed(peer.module)]


def versions(distributions: Iterable[str] = ()) -> dict[str, str]:
    """Of Python, qrun, its libraries, the usual peers and these distributions, where installed."""
    found = {"python": platform.python_version()}
    peers = [peer.distribution or peer.module for peer in PEERS.values() if peer.is_default]
    for name in ("qrun-bench", "numpy", "numba", "llvmlite", "scipy", *peers, *distributions):
        with suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found

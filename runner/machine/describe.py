"""The machine's description. The slow parts are measured once and kept in the user's cache."""

import hashlib
import os
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
lazy import cpuinfo

from qrun.runner.core.kernels import (
    cache_folder,
    read_verified,
    source_hash,
    usable_cpus,
    write_verified,
)
from qrun.runner.core.records import Limits, Machine
from qrun.runner.machine import conditions, inventory
from qrun.runner.machine.caches import working_set

CPU_INFO = Path("/proc/cpuinfo")
# The lines of that file that identify a CPU and, unlike its clock speed, do not change.
STEADY_FIELDS = ("model", "flags", "Features", "CPU part")
VECTOR_FLAGS = ("sse4", "avx", "fma", "f16c", "amx", "neon", "asimd", "sve", "i8mm", "bf16")
ASSUMED_CACHE = 32 * 2**20
TARGET_VARIABLES = (
    "NUMBA_CPU_NAME",
    "NUMBA_CPU_FEATURES",
    "NUMBA_ENABLE_AVX",
    "NUMBA_OPT",
    "NUMBA_LOOP_VECTORIZE",
)
NUMBA_CONFIG = Path(".numba_config.yaml")
# How long to wait if a second measurement was disturbed too. Without a wait, a busy machine would
# be measured again at every lull.
RETRY_AFTER_S = 3600


@dataclass
class CachedMachine:
    machine: Machine
    retried_at: float  # when it replaced a disturbed measurement, or 0 if it did not


def machine_key() -> str:
    """Tells apart the machines that share a home folder."""
    if CPU_INFO.exists():
        first_cpu = CPU_INFO.read_text().split("\n\n")[0]
        steady = [line for line in first_cpu.splitlines() if line.startswith(STEADY_FIELDS)]
    else:
        steady = [platform.processor()]
    identity = platform.machine(), steady, inventory.cache_sizes(), usable_cpus()
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


def _numba_settings() -> dict[str, str]:
    """The variables and config file that make numba compile other code than it usually would."""
    settings = {name: os.environ[name] for name in TARGET_VARIABLES if name in os.environ}
    if NUMBA_CONFIG.is_file():
        settings[NUMBA_CONFIG.name] = NUMBA_CONFIG.read_text(errors="replace")
    return settings


def _cache_file() -> Path:
    """Its name changes with the machine, and with whatever could change the measuring code."""
    versions = inventory.versions()
    tools = [versions.get(name) for name in ("numba", "llvmlite", "numpy")]
    code = hashlib.sha256(repr((source_hash(), tools, _numba_settings())).encode()).hexdigest()
    return cache_folder() / "machines" / f"{machine_key()}-{code[:16]}"


def _load(path: Path) -> CachedMachine | None:
    try:
        return TypeAdapter(CachedMachine).validate_json(read_verified(path) or b"")
    except ValidationError:
        return None


def _is_worth_measuring_again(cached: CachedMachine) -> bool:
    """Limits measured on a busy machine are too low, so they are kept only until it is quiet."""
    if not cached.machine.limits.was_busy or 0 <= time.time() - cached.retried_at < RETRY_AFTER_S:
        return False
    return conditions.is_quiet_now()


def describe_machine(
    measure_limits: Callable[[int, int, int], Limits],
    say: Callable[[str], object],
    refresh: bool = False,
) -> Machine:
    path = _cache_file()
    total, available = inventory.memory()
    system = f"{platform.system()} {platform.release().split('-')[0]} {platform.machine()}"
    cached = None if refresh else _load(path)
    if cached and not _is_worth_measuring_again(cached):
        return replace(cached.machine, ram_bytes=total, os=system)
    cpu, caches = cpuinfo.get_cpu_info(), inventory.cache_sizes()
    ram_set = min(working_set("RAM", caches), available // 2)
    start = conditions.read_counters()
    limits = measure_limits(ram_set, max(caches.values(), default=ASSUMED_CACHE), usable_cpus())
    limits.was_busy = bool(conditions.conditions_since(start).troubles())
    limits.numba_settings = list(_numba_settings())
    machine = Machine(
        cpu=cpu.get("brand_raw", platform.machine()),
        instruction_sets=sorted(
            {f.replace("512_", "512") for f in cpu.get("flags", []) if f.startswith(VECTOR_FLAGS)}
        ),
        cores=usable_cpus(),
        caches=caches,
        ram_bytes=total,
        os=system,
        gpus=inventory.gpus(),
        limits=limits,
    )
    if not limits.rates:  # the next run may be able to measure them
        return machine
    retried_at = time.time() if cached else 0.0
    try:
        write_verified(
            path, TypeAdapter(CachedMachine).dump_json(CachedMachine(machine, retried_at))
        )
    except OSError:
        say(f"Cannot write to {cache_folder()}, so nothing is kept after all; set QRUN_CACHE_DIR")
    return machine

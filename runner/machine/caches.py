"""The bytes of data cache that one core sees at each level, on Linux, macOS and Windows."""

import ctypes
import re
import struct
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

LINUX_FOLDER = Path("/sys/devices/system/cpu/cpu0/cache")
UNITS = {"K": 2**10, "M": 2**20}
# SYSTEM_LOGICAL_PROCESSOR_INFORMATION: CPU mask, relationship, and a cache's level, size and type.
WINDOWS_RECORD = struct.Struct("<QI4xB3xII4x")
RELATION_CACHE, INSTRUCTION_CACHE = 2, 1
SMALLEST_RAM_SET = 256 * 2**20


def from_sysfs(folder: Path) -> dict[str, int]:
    sizes = {}
    for size_file in sorted(folder.glob("index*/size")):
        level, kind, size = (
            size_file.with_name(name).read_text().strip() for name in ("level", "type", "size")
        )
        if kind != "Instruction":
            sizes[f"L{level}"] = int(size[:-1]) * UNITS[size[-1]]
    return sizes


def from_sysctl(listing: str) -> dict[str, int]:
    """On Apple silicon the plain names describe the efficiency cores, and level 0 the fast ones."""
    sizes: dict[str, int] = {}
    for prefix in ("hw", "hw.perflevel0"):
        found = re.findall(rf"^{prefix}\.l(\d)d?cachesize: ([1-9]\d*)", listing, re.MULTILINE)
        sizes |= {f"L{level}": int(size) for level, size in found}
    return dict(sorted(sizes.items()))


def from_windows(records: bytes) -> dict[str, int]:
    return {
        f"L{level}": size
        for cpus, relation, level, size, kind in sorted(WINDOWS_RECORD.iter_unpack(records))
        if cpus & 1 and relation == RELATION_CACHE and kind != INSTRUCTION_CACHE
    }


def cache_sizes() -> dict[str, int]:
    if sys.platform == "darwin":
        listing = subprocess.run(["/usr/sbin/sysctl", "hw"], capture_output=True, text=True)
        return from_sysctl(listing.stdout)
    if sys.platform == "win32":
        records, length = ctypes.create_string_buffer(2**16), ctypes.c_uint32(2**16)
        ctypes.WinDLL("kernel32").GetLogicalProcessorInformation(records, ctypes.byref(length))
        return from_windows(records.raw[: length.value])
    return from_sysfs(LINUX_FOLDER)


def working_set(level: str, caches: Mapping[str, int]) -> int:
    """A size in bytes that fits easily in this level, and is far too large for the one before."""
    if level == "RAM":
        return max(SMALLEST_RAM_SET, 4 * max(caches.values(), default=0))
    return min(caches[level] // 2, 8 * caches.get("L2", caches[level]))

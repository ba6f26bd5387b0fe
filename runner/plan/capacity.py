"""The cases that this machine is too small for."""

from qrun.runner.core.units import format_bytes
from qrun.runner.machine import inventory
from qrun.runner.plan.case import Case
from qrun.runner.plan.estimate import memory_needed

ALWAYS_FITS_BYTES = 2**24


def beyond_this_machine(case: Case, cpus: int) -> str:
    """Why the case cannot run here now, if it cannot."""
    if case.threads > cpus:
        return f"{case.threads} threads, but only {cpus} CPUs may be used"
    needed = memory_needed(case)
    if needed > ALWAYS_FITS_BYTES and needed > (available := inventory.memory()[1]):
        wanted, free = format_bytes(needed), format_bytes(available)
        return f"it needs about {wanted} of memory, and {free} is available"
    return ""

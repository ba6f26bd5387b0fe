"""What a worker asks of the operating system that the standard library has no one call for."""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path


def die_first_when_memory_runs_out() -> None:
    """Rather than the parent, which holds the results. Only Linux chooses a victim this way."""
    if sys.platform == "linux":
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


if sys.platform == "win32":
    PAGE_NOACCESS, THIS_PROCESS = 1, ctypes.c_void_p(-1)
    # JOBOBJECT_EXTENDED_LIMIT_INFORMATION: its class, its length and its flags' place, in DWORDs.
    EXTENDED_LIMITS, LIMIT_WORDS, FLAGS = 9, 36, 4
    KILL_ON_JOB_CLOSE, DIE_ON_UNHANDLED_EXCEPTION = 0x2000, 0x400
    _kernel32 = ctypes.WinDLL("kernel32")

    def take_children_along() -> None:
        """Join a job whose only handle closes when this process dies. Crashes open no dialog."""
        job, limits = _kernel32.CreateJobObjectW(None, None), (ctypes.c_uint32 * LIMIT_WORDS)()
        limits[FLAGS] = KILL_ON_JOB_CLOSE | DIE_ON_UNHANDLED_EXCEPTION
        _kernel32.SetInformationJobObject(job, EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        _kernel32.AssignProcessToJobObject(job, THIS_PROCESS)

    def forbid_access(address: int, size: int) -> None:
        former = ctypes.byref(ctypes.c_uint32())
        _kernel32.VirtualProtect(ctypes.c_void_p(address), size, PAGE_NOACCESS, former)

else:
    PROT_NONE, PR_SET_CHILD_SUBREAPER = 0, 36
    _libc = ctypes.CDLL(None)

    def take_children_along() -> None:
        """The parent kills a worker's descendants. On Linux, orphans then stay among them."""
        if sys.platform == "linux":
            _libc.prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))

    def forbid_access(address: int, size: int) -> None:
        _libc.mprotect(ctypes.c_void_p(address), size, PROT_NONE)

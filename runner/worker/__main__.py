"""A worker's life: answer the parent's requests until it hangs up."""

import ctypes
import faulthandler
import os
import signal
import sys
import warnings
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

PR_SET_PDEATHSIG = 1
LARGEST_MMAP_THRESHOLD = 32 * 2**20


def _settle_process(parent: int) -> None:
    if sys.platform == "linux":
        die_with_parent = partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, signal.SIGKILL)
        die_with_parent()
        os.register_at_fork(after_in_child=die_with_parent)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text(
                "1000"
            )  # not the parent, which holds results
    if os.getppid() != parent:
        sys.exit()
    # glibc raises its mmap threshold to the largest block freed so far. Raising it all the way now
    # lets code that allocates read the same whichever cases came before.
    bytes(LARGEST_MMAP_THRESHOLD - 2**16)
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True


def main(parent: int, socket: int, heartbeat: int, crash_log: int) -> None:
    connection = Connection(socket)
    for descriptor in (socket, heartbeat, crash_log):
        os.set_inheritable(descriptor, False)
    sys.path[:], folder = connection.recv()
    faulthandler.enable(crash_log, all_threads=False)

    from qrun.runner.worker.heartbeat import Heartbeat
    from qrun.runner.worker.service import Service

    _settle_process(parent)
    service = Service(folder, Heartbeat(heartbeat))
    with suppress(EOFError):
        while True:
            connection.send(service.answer(*connection.recv()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

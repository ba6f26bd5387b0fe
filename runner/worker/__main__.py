"""A worker's life: answer the parent's requests until it hangs up."""

import faulthandler
import pickle
import sys
import time
import warnings
from contextlib import suppress

from qrun.runner.worker.process import pipes, system

LARGEST_MMAP_THRESHOLD = 32 * 2**20
AWAIT_JANITOR_S = 5


def _settle_process() -> None:
    system.die_first_when_memory_runs_out()
    system.take_children_along()
    # glibc raises its mmap threshold to the largest block freed so far. Raising it all the way now
    # lets code that allocates read the same whichever cases came before.
    bytes(LARGEST_MMAP_THRESHOLD - 2**16)
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True


def main() -> None:
    requests, answers = pipes.take_stream(0, "rb"), pipes.take_stream(1, "wb")
    sys.path[:], folder, worker_folder, watches_files = pickle.load(requests)
    faulthandler.enable(all_threads=False)
    # Only now is the parent's search path in place.
    from qrun.runner.worker.service import Service

    _settle_process()
    service = Service(folder, worker_folder, watches_files)
    # Until here, the parent is shown whatever goes wrong. From here, only where a crash happened.
    faulthandler.enable(pipes.take_stream(2, "wb"), all_threads=False)
    pipes.greet(answers)
    with suppress(EOFError):
        while True:
            pipes.send(answers, service.answer(*pickle.load(requests)))
    # The parent has died. The janitor finds this worker's detached children through the worker.
    time.sleep(AWAIT_JANITOR_S)


if __name__ == "__main__":
    main()

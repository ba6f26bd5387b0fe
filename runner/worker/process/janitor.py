"""Clears up after a run that could not, as when it is killed or its terminal is closed.

It runs as a script that imports nothing slow, so that it starts in milliseconds.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress
lazy from pathlib import Path

lazy import psutil

# Each worker's folder is in its environment, and so in that of the processes that it starts.
FOLDER_VARIABLE = "QRUN_SCRATCH"
TRIES, PAUSE_S = 20, 0.1


def _started_in(folder: Path) -> set[psutil.Process]:
    """The processes whose environment names this folder or one in it, and their descendants."""
    found = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if Path(process.environ().get(FOLDER_VARIABLE, "")).is_relative_to(folder):
                found |= {process, *process.children(recursive=True)}
    return found


def kill_workers(workers: list[int], folder: Path) -> None:
    """With whatever they started, even if that has left their process group or outlived them."""
    killed: set[psutil.Process] = set()
    while family := _started_in(folder) - killed:  # some may have forked in the meantime
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        killed |= family
    for worker in workers:  # its process group, or on Windows its job
        with suppress(OSError):
            if sys.platform == "win32":
                os.kill(worker, signal.SIGTERM)
            else:
                os.killpg(worker, signal.SIGKILL)


def main(folder: str) -> None:
    """Each line of input lists the live workers. The input ends when the run does."""
    lines = ["", *sys.stdin.readlines()]
    kill_workers(list(map(int, lines[-1].split())), Path(folder))
    for _ in range(TRIES):  # a dying process may still hold or write files
        shutil.rmtree(folder, ignore_errors=True)
        if not Path(folder).exists():
            return
        time.sleep(PAUSE_S)


if __name__ == "__main__":
    main(sys.argv[1])

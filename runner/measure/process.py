"""Worker processes: starting them, asking them things, and outliving them."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from pathlib import Path
from time import monotonic
from typing import IO, Any, Self

import psutil

from qrun.kernels.cpus import usable_cpus
from qrun.runner.suite.functions import Function
from qrun.runner.worker import no_cache
from qrun.runner.worker.heartbeat import LAYOUT, Heartbeat
from qrun.runner.worker.messages import Failure

WORKERS = 4
POLL_S = 0.05
BLOATED_BYTES = 1_500_000_000
# Idle pools spin for about half a millisecond: through a loop of calls, but not another's slice.
SHORT_SPINS = {"GOMP_SPINCOUNT": "10000", "KMP_BLOCKTIME": "500us", "OPENBLAS_THREAD_TIMEOUT": "20"}


class Worker:
    def __init__(self, folder: Path, scratch: str, imports: Sequence[str]) -> None:
        self._resources = ExitStack()
        self._crash_log, shared = (self._temporary_file(scratch) for _ in range(2))
        shared.write(bytes(LAYOUT.size))
        shared.flush()
        self._heartbeat = Heartbeat(shared.fileno())
        self._heartbeat.set()
        self._connection, theirs = Pipe()
        self._resources.enter_context(self._connection)
        descriptors = theirs.fileno(), shared.fileno(), self._crash_log.fileno()
        locator = no_cache.ThrowawayLocator
        environment = (
            os.environ
            | SHORT_SPINS
            | {
                "NUMBA_NUM_THREADS": str(usable_cpus()),
                "NUMBA_CACHE_LOCATOR_CLASSES": f"{locator.__module__}.{locator.__name__}",
                no_cache.FOLDER_VARIABLE: scratch,
            }
        )
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "qrun.runner.worker",
                    *map(str, (os.getpid(), *descriptors)),
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=environment,
                process_group=0,  # Ctrl-C is the parent's to handle
            )
        self._connection.send(([*imports, *sys.path], folder))

    def _temporary_file(self, folder: str) -> IO[bytes]:
        return self._resources.enter_context(tempfile.TemporaryFile(dir=folder))

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    def is_bloated(self) -> bool:
        return self.is_alive and psutil.Process(self._process.pid).memory_info().rss > BLOATED_BYTES

    def send(self, request: str, *arguments: Any) -> None:
        with suppress(OSError):  # a dead worker shows in `receive`
            self._connection.send((request, arguments))

    def receive(self) -> Any:
        """The answer. A `Failure` is raised, and so is the worker's death or its running late."""
        try:
            while not self._connection.poll(POLL_S):
                culprit, deadline = self._heartbeat.read()
                if monotonic() > deadline:
                    self.stop()
                    raise Failure(culprit, "timeout", "it did not return within the timeout")
                if self._process.poll() is not None:
                    raise EOFError
            answer = self._connection.recv()
        except (EOFError, OSError):
            raise self._death() from None
        if isinstance(answer, Failure):
            raise answer
        return answer

    def ask(self, request: str, *arguments: Any) -> Any:
        self.send(request, *arguments)
        return self.receive()

    def _death(self) -> Failure:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._crash_log.seek(0)
        lines = self._crash_log.read().decode(errors="replace").splitlines()
        frames = [
            line
            for line in lines
            if line.startswith("  File") and "/runner/" not in line and "<" not in line
        ]
        self.stop()
        code = self._process.returncode
        if code == -signal.SIGKILL:
            reason = "it was killed, most likely for running out of memory"
        elif code < 0:
            reason = f"it crashed: {signal.strsignal(-code)} ({signal.Signals(-code).name})"
        else:
            reason = f"it ended the process, with exit status {code}"
        return Failure(self._heartbeat.read()[0], "error", reason, "\n".join(reversed(frames)))

    def kill(self) -> None:
        """With whatever it started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def stop(self) -> None:
        self.kill()
        self._process.wait()
        self._resources.close()


class Workers:
    """A few places, each with a live worker once it is asked for."""

    def __init__(self, folder: Path, imports: Sequence[str] = ()) -> None:
        """`imports` are folders to look in for modules before the usual ones."""
        self._folder, self._imports = folder, imports
        self._scratch = tempfile.TemporaryDirectory(prefix="qrun-", ignore_cleanup_errors=True)
        self._workers: dict[int, Worker] = {}

    def __getitem__(self, place: int) -> Worker:
        if place not in self._workers or not self._workers[place].is_alive:
            self._workers[place] = Worker(self._folder, self._scratch.name, self._imports)
        return self._workers[place]

    def start(self, count: int, modules: Sequence[str], functions: Sequence[Function]) -> None:
        """Side by side, and all before any timing begins."""
        started = [self[place] for place in range(count)]
        for worker in started:
            worker.send("preload", modules, functions)
        for worker in started:
            with suppress(Failure):
                worker.receive()

    def retire_bloated(self) -> None:
        for worker in filter(Worker.is_bloated, self._workers.values()):
            worker.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        running = [worker for worker in self._workers.values() if worker.is_alive]
        for worker in running:
            worker.kill()
        for worker in running:
            worker.stop()
        self._scratch.cleanup()

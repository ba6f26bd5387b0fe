"""Worker processes: starting them, asking them things, and outliving them."""

import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from traceback import FrameSummary
from typing import IO, Any, NamedTuple, Self

import psutil

from qrun.runner.core.errors import QrunError
from qrun.runner.execute.environment import worker_environment
from qrun.runner.execute.scratch import OWN_GROUP, Scratch
from qrun.runner.suite.functions import Function
from qrun.runner.worker.messages import Failure
from qrun.runner.worker.process import pipes
from qrun.runner.worker.process.exceptions import is_plumbing, location_in
from qrun.runner.worker.process.heartbeat import Heartbeat
from qrun.runner.worker.process.janitor import kill_workers

WORKERS = 4  # take turns at timing, in slots 0 to 3
# The slot of one more, which inspects and checks the user's functions. It watches which files they
# open, which slows some calls, so it times nothing.
CHECKER = WORKERS
# Calls them on NaN, which may spoil a workspace or cause a stray write. So it does nothing else.
NAN_TESTER = CHECKER + 1
POLL_S = 0.05
BLOATED_BYTES = 1_500_000_000
FIRST_WINDOWS_EXCEPTION = 0x80000000
HUNG_UP = object()


def _cause_of_death(status: int) -> str:
    if status >= FIRST_WINDOWS_EXCEPTION:
        return f"it crashed: Windows exception 0x{status:X}"
    if status >= 0:
        return f"it ended the process, with exit status {status}"
    name = {known.value: known.name for known in signal.Signals}.get(-status, f"signal {-status}")
    if name == "SIGKILL":
        return "it was killed, most likely for running out of memory"
    return f"it crashed: {signal.strsignal(-status)} ({name})"


def _crash_frames(log: str) -> list[FrameSummary]:
    """From what faulthandler wrote, without qrun's own, and with the innermost last."""
    found = re.findall(r'^  File "(.*)", line (\d+) in (.*)$', log, re.MULTILINE)
    return [
        FrameSummary(file, int(line), name)
        for file, line, name in reversed(found)
        if not is_plumbing(file)
    ]


class Setup(NamedTuple):
    """What a worker is started with."""

    folder: Path  # the suite's
    imports: Sequence[str]  # folders to look in for modules before the usual ones
    threads: int = 1
    watches_files: bool = False


class Worker:
    def __init__(self, setup: Setup, scratch: Path, on_stop: Callable[[], None]) -> None:
        self._folder = folder = Path(tempfile.mkdtemp(dir=scratch))
        self._log, self._heartbeat = folder / "log", Heartbeat.create(folder / "heartbeat")
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "qrun.runner.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=worker_environment(folder, setup.threads),
                **OWN_GROUP,
            )
        assert self._process.stdin
        self.pid, self.is_alive, self._has_started = self._process.pid, True, False
        self._requests, self._on_stop = self._process.stdin, on_stop
        self._answers: SimpleQueue[Any] = SimpleQueue()
        Thread(target=self._listen, args=[self._process.stdout], daemon=True).start()
        self._write([*setup.imports, *sys.path], setup.folder, folder, setup.watches_files)

    def _listen(self, pipe: IO[bytes]) -> None:
        """In a thread, since Windows cannot wait for a pipe with a time limit."""
        try:
            with pipe, suppress(EOFError, pickle.UnpicklingError):
                self._has_started = pipes.await_greeting(pipe)
                while True:
                    self._answers.put(pickle.load(pipe))
        finally:
            self._answers.put(HUNG_UP)

    def is_bloated(self) -> bool:
        with suppress(psutil.Error):
            head = psutil.Process(self.pid)
            # In a virtual environment on Windows, the interpreter is a launcher's child.
            family = [head, *head.children()] if sys.platform == "win32" else [head]
            return any(member.memory_info().rss > BLOATED_BYTES for member in family)
        return False

    def _write(self, *message: Any) -> None:
        with suppress(OSError):  # a dead worker shows in `receive`
            pipes.send(self._requests, message)

    def send(self, request: str, *arguments: Any) -> None:
        self._write(request, arguments)

    def _next_answer(self) -> Any:
        while True:
            with suppress(Empty):
                return self._answers.get(timeout=POLL_S)
            culprit, deadline = self._heartbeat.read()
            if monotonic() > deadline:
                self.stop()
                raise Failure(culprit, "timeout", "it did not return within the timeout")
            if self._process.poll() is not None:  # a fork of it may be holding the pipe open
                return HUNG_UP

    def receive(self) -> Any:
        """The answer. A `Failure` is raised, and so is the worker's death or its running late."""
        answer = self._next_answer()
        if answer is HUNG_UP:
            raise self._death()
        if isinstance(answer, Failure):
            raise answer
        return answer

    def ask(self, request: str, *arguments: Any) -> Any:
        self.send(request, *arguments)
        return self.receive()

    def _death(self) -> Failure | QrunError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        culprit, _ = self._heartbeat.read()
        self.stop()
        log = self._log.read_text("utf-8", errors="replace").strip()
        reason = _cause_of_death(self._process.returncode)
        if log and not self._has_started:
            return QrunError(f"a worker process could not start:\n{log}")
        frames = _crash_frames(log)
        lines = (f'  File "{f.filename}", line {f.lineno} in {f.name}' for f in frames)
        return Failure(culprit, "error", reason + location_in(frames), "\n".join(lines))

    def stop(self) -> None:
        kill_workers([self.pid], self._folder)
        self._process.wait()
        self.is_alive = False
        self._on_stop()
        self._heartbeat.close()
        with suppress(OSError):  # of a request that it never read
            self._requests.close()


class Workers:
    """A few numbered slots, each with a live worker once it is asked for."""

    def __init__(self, folder: Path, imports: Sequence[str] = ()) -> None:
        self._setup = Setup(folder, imports)
        self._resources = ExitStack()
        self._workers: dict[int, Worker] = {}

    @cached_property
    def _scratch(self) -> Scratch:
        self._resources.callback(delattr, self, "_scratch")
        return self._resources.enter_context(Scratch())

    def _living(self) -> list[Worker]:
        return [worker for worker in self._workers.values() if worker.is_alive]

    def _tell_janitor(self) -> None:
        self._scratch.used_by(worker.pid for worker in self._living())

    def __getitem__(self, slot: int) -> Worker:
        if slot not in self._workers or not self._workers[slot].is_alive:
            setup = self._setup._replace(watches_files=slot == CHECKER)
            self._workers[slot] = Worker(setup, self._scratch.path, self._tell_janitor)
            self._tell_janitor()
        return self._workers[slot]

    def size_pools(self, threads: int) -> None:
        """Some thread pools cannot be resized, so another count takes new workers."""
        if threads != self._setup.threads:
            self._stop_all()
            self._setup = self._setup._replace(threads=threads)

    def start(
        self, slots: Sequence[int], modules: Sequence[str], functions: Sequence[Function]
    ) -> None:
        """Side by side, and all before any timing begins."""
        started = [self[slot] for slot in slots]
        for worker in started:
            worker.send("preload", modules, functions)
        for worker in started:
            with suppress(Failure):
                worker.receive()

    def retire_bloated(self) -> None:
        for worker in filter(Worker.is_bloated, self._living()):
            worker.stop()

    def _stop_all(self) -> None:
        if living := self._living():  # so that they die side by side
            kill_workers([worker.pid for worker in living], self._scratch.path)
        for worker in living:
            worker.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop_all()
        self._resources.close()

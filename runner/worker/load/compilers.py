"""The compilers of the array libraries, such as torch.compile and jax.jit, beside numba's."""

import sys
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from time import perf_counter

from qrun.runner.backends import BACKENDS
from qrun.runner.backends.backend import Compiler, Declined
from qrun.runner.worker.load.after_import import after_import
from qrun.runner.worker.load.compilation import CompileWatch
from qrun.runner.worker.process.heartbeat import Heartbeat

COMPILERS = [backend.compiler for backend in BACKENDS.values() if backend.compiler]


def _imported() -> list[Compiler]:
    return [compiler for compiler in COMPILERS if compiler.module in sys.modules]


def _cache_hits() -> int:
    return sum(compiler.cache_hits() for compiler in _imported())


class Compilers(CompileWatch):
    """Their `CompileEvents`."""

    def __init__(self, heartbeat: Heartbeat) -> None:
        super().__init__(heartbeat)
        self.compilations = 0  # so far, by these compilers
        self._depth, self._fallback = 0, ""
        self._hits, self._compile_s = 0, dict[Hashable, float]()
        self._owner: int | None = None
        self._started: set[tuple[str, bool]] = set()
        for compiler in COMPILERS:
            after_import(compiler.module, partial(compiler.watch, self))

    @contextmanager
    def compiling(self, makes_code: bool = True) -> Iterator[None]:
        self.compilations += makes_code
        with ExitStack() as outermost:
            if not self._depth:
                outermost.enter_context(self.heartbeat.compiling())
                outermost.callback(self._add_time_since, perf_counter())
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1

    def _add_time_since(self, start: float) -> None:
        self.seconds += perf_counter() - start

    def fell_back(self, reason: str) -> None:
        self._fallback = reason

    def start_up(self, on_gpu: bool) -> None:
        """A compiler's own start is not the first function's compile time."""
        for compiler in _imported():
            if (key := (compiler.module, on_gpu)) not in self._started:
                self._started.add(key)
                with suppress(Exception):  # the function that needs it will fail in the same way
                    if not compiler.start_up(on_gpu):
                        self._started.remove(key)

    def hand_to(self, owner: int) -> None:
        """To an implementation or the oracle, whose code is compiled as if it were alone."""
        if owner != self._owner:
            self._owner = owner
            for compiler in _imported():
                compiler.forget_arguments()

    def forget(self) -> None:
        self._fallback = ""
        for compiler in _imported():
            compiler.forget()

    def start_afresh(self) -> None:
        """Before an implementation is first called, so that it pays for all of its compiling."""
        for compiler in _imported():
            compiler.forget_code()
        self._hits = _cache_hits()

    def whole_cost(self, seconds: float, subject: Hashable) -> float:
        """Code that came from the run's cache costs what the same subject last took to compile."""
        if _cache_hits() > self._hits:
            return max(seconds, self._compile_s.get(subject, 0))
        if seconds:
            self._compile_s[subject] = seconds
        return seconds

    def take_fallback(self) -> str:
        """Why the last calls ran uncompiled, if they did. The next function gets a fresh start."""
        if reason := self._fallback:
            self.forget()
        return reason

    def refuse_fallback(self) -> None:
        if reason := self.take_fallback():
            raise Declined(reason)

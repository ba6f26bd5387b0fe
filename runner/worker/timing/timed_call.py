"""Implementations behind one small interface: run so many calls, and give the time."""

import os
import statistics
import sys
import timeit
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from time import perf_counter, process_time
from typing import Any

import numpy as np

from qrun.runner.backends.backend import Declined
from qrun.runner.backends.device import Device
from qrun.runner.backends.returned import finished
from qrun.runner.core.kernels import Array, Call, Unsupported
from qrun.runner.core.records import Faults
from qrun.runner.machine.caches import cache_sizes
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.messages import CallProfile
from qrun.runner.worker.operands.buffers import Operands
from qrun.runner.worker.timing import page_faults, threads
from qrun.runner.worker.timing.gpu_clock import busy_seconds
lazy from qrun.runner.core.kernels import probes

OVERHEAD_TRIES = 9
MOST_COMPILING_SLICES = 4  # in a visit: a first call, a backward pass and a CUDA graph may each
KEEPS_COMPILING = "it keeps compiling while it is timed; compile it once, on import or in make"
SHORTEST_S = 1e-10  # keeps a time positive when the overhead is all there is


@cache
def _scheduler_file() -> int | None:
    with suppress(OSError):
        return os.open("/proc/thread-self/schedstat", os.O_RDONLY)
    return None


def seconds_waiting_for_a_cpu() -> float:
    """How long this thread has been ready to run while another had its core, on Linux."""
    if sys.platform == "linux" and (file := _scheduler_file()) is not None:
        return int(os.pread(file, 64, 0).split()[1]) * 1e-9
    return 0.0


def time_on_a_cpu(time: Callable[[int], float], calls: int) -> float:
    start, before, cpu_before = perf_counter(), seconds_waiting_for_a_cpu(), process_time()
    seconds = time(calls)
    worked, waited = process_time() - cpu_before, seconds_waiting_for_a_cpu() - before
    # The wait may have come just outside the calls, so it is taken from the span around them.
    # It may also have been a wait for the call's own helper thread, whose time then counts.
    running = max(perf_counter() - start - waited, worked)
    return min(seconds, running) if running > 0 else seconds


@cache
def _evictor(knows_all_arrays: bool) -> Callable[[list[Array]], object]:
    with suppress(Unsupported):  # the flush is compiled by numba
        if knows_all_arrays and probes.is_x86():
            return lambda arrays: list(map(probes.flush, arrays))
    larger_than_caches = np.ones(2 * max(cache_sizes().values(), default=2**26), np.uint8)
    return lambda arrays: np.add(larger_than_caches, 1, out=larger_than_caches)


class PythonLoop:
    """timeit's own loop, around the call as a user would write it."""

    def __init__(self, call: Call, is_unfinished: bool, gpu: Device | None) -> None:
        arguments = [f"a{i}" for i in range(len(call.args))] + [
            f"{name}=k_{name}" for name in call.kwargs
        ]
        statement = f"f({', '.join(arguments)})"
        if is_unfinished:
            statement = f"finished({statement})"
        if gpu:
            statement += "; wait()"
        self._names: dict[str, Any] = {"finished": finished, "wait": gpu and gpu.wait}
        self.time = timeit.Timer(statement, globals=self._names).timeit

    def point_at(self, call: Call) -> None:
        self._names["f"] = call.function
        self._names.update({f"a{i}": value for i, value in enumerate(call.args)})
        self._names.update({f"k_{name}": value for name, value in call.kwargs.items()})


class TimedCall:
    """An implementation on the current replicate's buffers."""

    def __init__(self, fixture: Fixture, impl_index: int, profile: CallProfile) -> None:
        self.fixture, self.impl_index, self.profile = fixture, impl_index, profile
        is_users = fixture.case.function_of(fixture.case.impls[impl_index]) is not None
        # A built-in op in place overwrites only the input that is its output.
        self._overwritten = None if is_users else 1
        self._is_cold = fixture.case.config.cache == "cold"
        self._loop: PythonLoop | None = None
        self.faults = Faults()
        self._counts_faults = is_users and profile.call_s >= page_faults.SHORTEST_COUNTED_S
        self._overhead: float | None = 0.0 if fixture.case.config.times_gpu_activity else None
        self._compiling_slices = 0
        if profile.consumes_inputs:
            fixture.consuming.add(impl_index)

    def move_to(self, operands: Operands) -> None:
        self._operands = operands
        self.bound = self.fixture.bind(self.impl_index, operands)
        if self.bound.repeat is None:
            self._loop = self._loop or PythonLoop(
                self.bound.call, self.profile.is_unfinished, self.bound.gpu
            )
            self._loop.point_at(self.bound.call)

    def let_go(self) -> None:
        del self._operands, self.bound
        self._loop = None

    def _time(self, calls: int) -> float:
        if self._loop:
            return self._loop.time(calls)
        repeat, start = self.bound.repeat, perf_counter()
        repeat(calls)  # type: ignore[misc]
        return perf_counter() - start

    def _batch(self, calls: int) -> float:
        gpu = self.bound.gpu
        if gpu and self.fixture.case.config.times_gpu_activity:
            return busy_seconds(gpu, self._time, calls)
        # While this thread waits for a core, its own helpers or the GPU may be doing the work.
        if self.fixture.case.threads > 1 or gpu:
            return self._time(calls)
        if self._counts_faults:
            return page_faults.counted(partial(time_on_a_cpu, self._time), calls, self.faults)
        return time_on_a_cpu(self._time, calls)

    def _empty_caches(self) -> None:
        if self.bound.gpu:
            self.bound.gpu.empty_cache()
        else:  # what `make` has kept, and a copy that a call consumes, lie in no buffer of qrun's
            is_any_made = any(impl.options.is_made for impl in self.fixture.case.runnable())
            _evictor(not (is_any_made or self.fixture.consuming))(self._operands.arrays)

    def run(self, calls: int) -> float:
        """Calls during which a library compiled are made again."""
        watch = self.fixture.watch
        while True:
            before, seconds = watch.compilations, self._run(calls)
            watch.refuse_fallback()
            if watch.compilations == before:
                return seconds
            self._compiling_slices += 1
            if self._compiling_slices > MOST_COMPILING_SLICES:
                raise Declined(KEEPS_COMPILING)

    def _run(self, calls: int) -> float:
        self.fixture.start(self.impl_index, 3 * (calls - 1) * self.profile.call_s)
        if self._overhead is None:
            self._overhead = statistics.median(self._batch(0) for _ in range(OVERHEAD_TRIES))
        if self._operands.has_objects:  # another's slice may have replaced them
            self.move_to(self._operands)
            self.fixture.start(self.impl_index, 3 * (calls - 1) * self.profile.call_s)
        overwrites = self.profile.valid_run is not None
        run = 1 if self._is_cold or self.bound.call.reset else self.profile.valid_run or calls
        seconds = 0.0
        for done in range(0, calls, run):
            if run < calls:
                self.fixture.start(self.impl_index, 3 * run * self.profile.call_s)
            if self._is_cold:
                self._empty_caches()
            seconds += self._batch(min(run, calls - done)) - self._overhead
            self.bound.reset()
            if overwrites:
                self._operands.restore(self._overwritten)
                if self._operands.has_objects or self.profile.consumes_inputs:
                    self.move_to(self._operands)
        if self.profile.sets_threads:
            threads.limit(self.fixture.case.threads, for_user=True)
        return max(seconds, SHORTEST_S * calls)

"""The order of work: a chunk of cases at a time, each pass over it in the next worker."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from time import monotonic

from qrun.runner.core.records import CaseResult
from qrun.runner.execute.trial import Trial, checking_slot
from qrun.runner.execute.workers import WORKERS, Workers
from qrun.runner.peers import PEERS
from qrun.runner.plan.case import Case
from qrun.runner.plan.context import PlanContext
from qrun.runner.suite.functions import NUMBA

# A chunk spreads each case's replicates over a few seconds, and bounds what a kill can lose.
FIRST_PASS_S, MOST_CASES = 0.4, 32


def _modules_to_preload(cases: Sequence[Case]) -> list[str]:
    targets = {impl.target for case in cases for impl in case.runnable()}
    modules = [peer.module for name, peer in PEERS.items() if name in targets]
    modules += sorted({i.options.arrays or "numpy" for case in cases for i in case.runnable()})
    if NUMBA in targets:
        modules.append("numba")
    if any("bfloat16" in case.config.dtypes for case in cases):
        modules.append("ml_dtypes")
    return [*modules, "numpy.random", "threadpoolctl"]


def _pool_size(case: Case) -> int:
    """The thread count that a case's workers must have been started with.

    qrun's kernels and most peers can change theirs at any time, but for Accelerate on macOS.
    """
    has_fixed_pool = any(impl.peer and impl.peer.sizes_pool_once for impl in case.runnable())
    return case.threads if case.functions() or has_fixed_pool or sys.platform == "darwin" else 1


def _stage(case: Case) -> tuple[int, bool, bool]:
    """Tracing the GPU slows a worker's launches for good, so the cases that need it come last."""
    return _pool_size(case), case.config.is_on_gpu, case.config.times_gpu_activity


def _slots_needed(cases: Sequence[Case]) -> list[int]:
    is_timed = any(case.settings.time or case.settings.iterations for case in cases)
    return sorted({*map(checking_slot, cases), *(range(WORKERS) if is_timed else ())})


class Schedule:
    def __init__(self, workers: Workers, context: PlanContext) -> None:
        self.workers, self.context = workers, context
        self._open: list[Trial] = []

    def cut_short(self) -> list[CaseResult]:
        """The unfinished cases that have times already."""
        return [trial.result for trial in self._open if trial.has_times]

    def run(self, cases: Sequence[Case]) -> Iterator[CaseResult]:
        """Each case's result as it finishes, which is not quite in order."""
        for (threads, *_), group in groupby(sorted(cases, key=_stage), _stage):
            self.workers.size_pools(threads)
            yield from self._run_group(list(group))

    def _run_group(self, cases: Sequence[Case]) -> Iterator[CaseResult]:
        if any(case.runnable() and case.threads <= self.context.cpus for case in cases):
            named = dict.fromkeys(function for case in cases for function in case.functions())
            functions = [
                function for function in named if not self.context.functions[function].failure
            ]
            self.workers.start(_slots_needed(cases), _modules_to_preload(cases), functions)
        waiting = deque(cases)
        while waiting:
            start = monotonic()
            while waiting and len(self._open) < MOST_CASES and monotonic() - start < FIRST_PASS_S:
                self._open.append(Trial(waiting.popleft(), self.context))
                yield from self._step(self._open[-1])
            while self._open:
                for trial in list(self._open):
                    yield from self._step(trial)
            self.workers.retire_bloated()

    def _step(self, trial: Trial) -> Iterator[CaseResult]:
        if not trial.is_finished:
            trial.advance(self.workers)
        if trial.is_finished:
            yield trial.result
            self._open.remove(trial)

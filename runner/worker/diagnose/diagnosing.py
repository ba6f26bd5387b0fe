"""The extra calls in which one of the user's functions is watched."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import perf_counter
from typing import Any

from qrun.runner.backends.returned import finished
from qrun.runner.core.kernels import Call
from qrun.runner.core.records import Evidence
from qrun.runner.worker.diagnose import python_code, subnormals
from qrun.runner.worker.diagnose.nan_trial import can_hold_nan
from qrun.runner.worker.diagnose.numba_calls import (
    assumes_no_nan,
    compiled_for,
    intercepted,
    is_compiled,
)
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.messages import CallProfile, Diagnosis
from qrun.runner.worker.operands.buffers import Operands
from qrun.runner.worker.timing import threads
from qrun.runner.worker.timing.timed_call import TimedCall
lazy from qrun.runner.worker.diagnose.block_counts import counting_copy
lazy from qrun.runner.worker.diagnose.compiled_code import describe

WATCHING_SLOWDOWN = 50
LONGEST_WATCHED_S = 2.0  # watching a slower call would hold up the run
SHORTEST_EXPERIMENT_S = 200e-6


def diagnose(fixture: Fixture, profiles: Mapping[int, CallProfile]) -> dict[int, Diagnosis]:
    operands, diagnoses = fixture.allocate(), {}
    for impl_index, profile in profiles.items():
        examination = _Examination(fixture, operands, impl_index, profile)
        with suppress(Exception):  # what was found until then stands
            if profile.call_s <= LONGEST_WATCHED_S:
                examination.run()
            else:
                examination.read_flags_only()
        examination.diagnosis.assumes_no_nan &= any(map(can_hold_nan, fixture.values))
        diagnoses[impl_index] = examination.diagnosis
    return diagnoses


class _Examination:
    def __init__(
        self, fixture: Fixture, operands: Operands, impl_index: int, profile: CallProfile
    ) -> None:
        self.fixture, self.operands = fixture, operands
        self.impl_index, self.profile = impl_index, profile
        self.evidence = Evidence()
        self.diagnosis = Diagnosis(self.evidence)
        self._met_subnormals = False

    def run(self) -> None:
        bound = self.fixture.bind(self.impl_index, self.operands)
        self.evidence.fills_out = bound.writes_out
        if is_compiled(function := bound.call.function):
            self.evidence.is_compiled_itself = True
            self.diagnosis.assumes_no_nan = assumes_no_nan(function)
            self.diagnosis.vectorized = self._count_blocks(function, call_number=0)
        else:
            self._watch_python()
        # Only this thread can be told to take subnormals as zero.
        if self._met_subnormals and self.fixture.case.threads == 1:
            self._time_subnormals()

    def read_flags_only(self) -> None:
        """Only a call shows which numba functions a Python function uses."""
        self.diagnosis.evidence, functions = None, set()

        def note_it(call: Call, usual: Callable[[], Any]) -> Any:
            functions.add(call.function)
            return usual()

        if is_compiled((call := self._fresh_call()).function):
            functions.add(call.function)
        elif "numba" in sys.modules:
            with intercepted(note_it):
                self._make(call)
        self.diagnosis.assumes_no_nan = any(map(assumes_no_nan, functions))

    def _fresh_call(self) -> Call:
        self.operands.restore()
        call = self.fixture.bind(self.impl_index, self.operands).call
        threads.limit(self.fixture.case.threads, for_user=True)
        self.fixture.start(self.impl_index, WATCHING_SLOWDOWN * self.profile.call_s)
        return call

    def _make(self, call: Call) -> None:
        with subnormals.watching() as has_met_one:
            returned = call()
            self._met_subnormals |= has_met_one()
        if self.profile.is_unfinished:
            finished(returned)

    def _watch_python(self) -> None:
        numbers: Counter[Any] = Counter()
        longest: tuple[float, Any, int] = 0.0, None, 0

        def time_it(call: Call, usual: Callable[[], Any]) -> Any:
            nonlocal longest
            start = perf_counter()
            result = usual()
            if (seconds := perf_counter() - start) > longest[0]:
                longest = seconds, call.function, numbers[call.function]
            numbers[call.function] += 1
            return result

        call = self._fresh_call()
        with intercepted(time_it), python_code.counting_turns() as turns:
            self._make(call)
        self.evidence.python_loop = python_code.busiest_loop(turns)
        if numbers:
            self.diagnosis.assumes_no_nan = any(map(assumes_no_nan, numbers))
            self._count_blocks(*longest[1:])
        elif not self.evidence.python_loop:
            with suppress(Exception):  # it may refuse a subclass of ndarray
                self.evidence.promotion = python_code.first_promotion(
                    self._fresh_call(), self._make
                )

    def _count_blocks(self, function: Any, call_number: int) -> bool | None:
        """In that one of the calls to a numba function. Tells whether its loops are vectorized."""
        calls, is_vectorized = 0, None

        def count_it(call: Call, usual: Callable[[], Any]) -> Any:
            nonlocal calls, is_vectorized
            calls += call.function is function
            if call.function is not function or calls != call_number + 1:
                return usual()
            copy = counting_copy(compiled_for(call))
            self.diagnosis.assumes_no_nan |= copy.has_no_nan_flags
            result, counts = copy.run(call)
            self.evidence.compiled, is_vectorized = describe(copy, call, counts)
            return result

        call = self._fresh_call()
        with intercepted(count_it):
            self._make(call)
        return is_vectorized

    def _time_subnormals(self) -> None:
        self.operands.restore()
        timed = TimedCall(self.fixture, self.impl_index, self.profile)
        timed.move_to(self.operands)
        calls = max(1, round(SHORTEST_EXPERIMENT_S / self.profile.call_s))
        self.evidence.subnormal_slowdown = subnormals.slowdown(lambda: timed.run(calls))
        self.evidence.has_subnormal_inputs = subnormals.are_among(self.fixture.values)

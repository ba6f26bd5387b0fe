"""Calls whose results are looked at: the very callable that is timed, on the same buffers."""

import copy
from collections.abc import Iterable
from contextlib import nullcontext
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from qrun.runner.backends.returned import arrays_in, as_numpy, finished, is_unfinished
from qrun.runner.core.kernels import Array
from qrun.runner.worker.check.poison import poisoned_heap
from qrun.runner.worker.check.reference import result_of
from qrun.runner.worker.fixture import BoundCall, Fixture
from qrun.runner.worker.messages import Failure
from qrun.runner.worker.operands.buffers import Operands, is_plain_array
from qrun.runner.worker.timing import threads

WATCHED_VALUES = 64  # of each array
STILL_CHANGING = (
    "its result was still changing after it returned, so part of its work would not be timed; "
    "wait for its threads, or return their future"
)


class CallOutcome(NamedTuple):
    result: Any  # as NumPy values, which the function's next call may overwrite
    seconds: float
    is_unfinished: bool  # as it was returned
    ignored_out: bool  # it was given an output, and returned another array


def _glimpse(arrays: Iterable[Array]) -> list[bytes]:
    """From the end, which is written last, and without giving up the GIL to whoever writes."""
    return [a.flat[:: -1 - a.size // WATCHED_VALUES].tobytes() for a in arrays if a.size]


class CheckedCalls:
    """One implementation's calls. A `draw` is a fixture of the same case, with another seed."""

    def __init__(self, fixture: Fixture, impl_index: int, operands: Operands) -> None:
        self.fixture, self.impl_index = fixture, impl_index
        self.is_users = fixture.case.function_of(fixture.case.impls[impl_index]) is not None
        self.operands = self._usual_operands = operands
        self.bound: BoundCall = fixture.bind(impl_index, operands)
        threads.limit(fixture.case.threads, self.is_users)  # another may have changed a count
        self._watched: list[Array] = []
        self._seen: list[bytes] = []

    def load(self, draw: Fixture) -> None:
        """Into the buffers that the function has seen, where the values fit them."""
        operands = self._usual_operands
        if operands.can_hold(draw.values):
            operands.load(draw.values, draw.output_start)
        else:
            operands = draw.allocate()
        is_in_buffers = all(map(is_plain_array, draw.assembled(draw.values)))
        if operands is not self.operands or not is_in_buffers:
            self.operands, self.bound = operands, draw.bind(self.impl_index, operands)

    def call(self, result_sizes: Iterable[int] | None = None) -> CallOutcome:
        """With the sizes of its results, in bytes, it gets poisoned memory to make those in."""
        fixture, bound, operands = self.fixture, self.bound, self.operands
        with nullcontext() if result_sizes is None else poisoned_heap(result_sizes):
            fixture.start(self.impl_index)
            compiled_before, start = fixture.watch.seconds, perf_counter()
            returned = bound.result()
            if was_unfinished := self.is_users and is_unfinished(returned):
                returned = finished(returned)
            seconds = perf_counter() - start - (fixture.watch.seconds - compiled_before)
            if self.is_users:
                returned_arrays = [] if bound.writes_out else arrays_in(as_numpy(returned))
                self._watched = [*returned_arrays, *operands.arrays[::-1]]
                self._seen = _glimpse(self._watched)
        fixture.heartbeat.set(self.impl_index)
        np.seterr(all="ignore")  # the user's code may have changed it
        if operands.is_overrun():
            raise Failure(self.impl_index, "wrong", "it wrote outside its arrays")
        ignored_out = (
            bound.writes_out
            and isinstance(returned, np.ndarray)
            and not np.may_share_memory(operands.outputs[0], returned)
        )
        result = result_of(returned, operands, bound.writes_out)
        return CallOutcome(result, seconds, was_unfinished, ignored_out)

    def kept(self, outcome: CallOutcome) -> CallOutcome:
        """With a result of its own, which no later call can change."""
        outcome = outcome._replace(result=copy.deepcopy(outcome.result))
        self.require_stillness()
        return outcome

    def require_stillness(self) -> None:
        """Once the last result has been read: what was read must be what was there on return."""
        if _glimpse(self._watched) != self._seen:
            raise Failure(self.impl_index, "wrong", STILL_CHANGING)

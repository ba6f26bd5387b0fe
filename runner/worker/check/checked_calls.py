"""Calls whose results are looked at: the very callable that is timed, on the same buffers."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from qrun.runner.backends.backend import Declined
from qrun.runner.backends.returned import arrays_in, as_numpy, finished, is_on_gpu, is_unfinished
from qrun.runner.core.kernels import Array
from qrun.runner.worker.binding import BoundCall
from qrun.runner.worker.check.poison import poison_gpu_memory, poisoned_heap
from qrun.runner.worker.check.reference import result_of
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.messages import Failure
from qrun.runner.worker.operands.buffers import Operands, is_plain_array
from qrun.runner.worker.timing import threads

WATCHED_VALUES = 64  # of each array
ON_A_GPU = "its result is on a GPU; to time it there, add device: cuda"
STILL_CHANGING = (
    "its result was still changing after it returned, so part of its work would not be timed; "
    "wait for its threads, or return their future"
)


class CallOutcome(NamedTuple):
    result: Any  # as NumPy values, which the function's next call may overwrite
    seconds: float
    is_unfinished: bool  # as it was returned
    ignored_out: bool  # it was given an output, and returned another array
    returned: Any = None  # the result in its own library


def _glimpse(arrays: Iterable[Array]) -> list[bytes]:
    """From the end, which is written last, and without giving up the GIL to whoever writes."""
    return [a.flat[:: -1 - a.size // WATCHED_VALUES].tobytes() for a in arrays if a.size]


class CheckedCalls:
    """One implementation's calls. A `draw` is a fixture of the same case, with another seed."""

    def __init__(
        self, fixture: Fixture, impl_index: int, operands: Operands, is_loaded: bool = True
    ) -> None:
        """`is_loaded` says that the operands hold the fixture's values, and no other draw's."""
        self.fixture, self.impl_index = fixture, impl_index
        self.is_users = fixture.case.function_of(fixture.case.impls[impl_index]) is not None
        self.is_made = fixture.case.impls[impl_index].options.is_made
        self.operands = self._usual_operands = operands
        self._draw = fixture if is_loaded else None
        self._returned: Any = None
        self.bound: BoundCall = fixture.bind(impl_index, operands)
        threads.limit(fixture.case.threads, self.is_users)  # another may have changed a count
        self._watched: list[Array] = []
        self._seen: list[bytes] = []

    def unseen_draw(self) -> Fixture | None:
        """What `make` returned may keep the inputs after the first, so those stay as they are."""
        return self.fixture.unseen_draw(first_only=self.is_made)

    def changed_inputs(self) -> int:
        """How many the last call overwrote or consumed."""
        return len(self.operands.changed()) + self.bound.has_consumed_inputs

    def load(self, draw: Fixture) -> None:
        """Into the buffers that the function has seen, where the values fit them."""
        operands = self._usual_operands
        if operands.can_hold(values := [*draw.values, *draw.cotangents]):
            operands.load(values, draw.output_start)
        else:
            operands = draw.allocate()
        is_in_buffers = all(map(is_plain_array, draw.assembled(draw.values)))
        # Arrays that cannot change, and what was made from the old values, must be replaced.
        is_outdated = draw is not self._draw and (self.is_made or not self.bound.arrays.assign)
        is_outdated |= self.bound.has_consumed_inputs
        if operands is not self.operands or not is_in_buffers or is_outdated:
            self.operands, self.bound = operands, draw.bind(self.impl_index, operands)
        self._draw = draw

    def call(self, result_sizes: Sequence[int] | None = None) -> CallOutcome:
        """With the sizes of its results, in bytes, it gets poisoned memory to make those in."""
        fixture, bound, operands = self.fixture, self.bound, self.operands
        self._returned = None
        if result_sizes is not None and bound.gpu:
            poison_gpu_memory(bound.arrays, result_sizes)
            bound.wait_for_gpu()
        with nullcontext() if result_sizes is None else poisoned_heap(result_sizes):
            fixture.start(self.impl_index)
            compiled_before, start = fixture.watch.seconds, perf_counter()
            returned = bound.result()
            if was_unfinished := self.is_users and is_unfinished(returned):
                returned = finished(returned)
                bound.wait_for_gpu()
            seconds = perf_counter() - start - (fixture.watch.seconds - compiled_before)
            if self.is_users:
                self._returned = None if bound.writes_out else returned
                self._watched = self._read_back()
                self._seen = _glimpse(self._watched)
        fixture.heartbeat.set(self.impl_index)
        fixture.watch.refuse_fallback()
        if self.is_users and not bound.gpu and is_on_gpu(returned):
            raise Declined(ON_A_GPU)
        if bound.has_consumed_inputs:
            fixture.consuming.add(self.impl_index)
        np.seterr(all="ignore")  # the user's code may have changed it
        if operands.is_overrun():
            raise Failure(self.impl_index, "wrong", "it wrote outside its arrays")
        ignored_out = (
            bound.writes_out
            and isinstance(returned, np.ndarray)
            and not np.may_share_memory(operands.outputs[0], returned)
        )
        result = result_of(returned, operands, bound.writes_out)
        return CallOutcome(result, seconds, was_unfinished, ignored_out, returned)

    def _read_back(self) -> list[Array]:
        """The memory of the last result and of the operands. From a GPU, it is a copy."""
        self.operands.download()
        return [*arrays_in(as_numpy(self._returned)), *self.operands.arrays[::-1]]

    def kept(self, outcome: CallOutcome) -> CallOutcome:
        """With a result of its own, which no later call can change."""
        outcome = outcome._replace(result=copy.deepcopy(outcome.result))
        self.require_stillness()
        return outcome

    def require_stillness(self) -> None:
        """Once the last result has been read: what was read must be what was there on return."""
        if self.bound.gpu:
            self.bound.wait_for_gpu()
            self._watched = self._read_back()
        if _glimpse(self._watched) != self._seen:
            raise Failure(self.impl_index, "wrong", STILL_CHANGING)

"""After timing: whether what was timed is still right."""

import math
from functools import cache, partial

from qrun.runner.backends.returned import digest
from qrun.runner.plan.case import item_size
from qrun.runner.worker.check.checked_calls import CheckedCalls
from qrun.runner.worker.check.judging import judge
from qrun.runner.worker.check.oracle import Oracle, oracle_for
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.messages import CallProfile, Failure
from qrun.runner.worker.operands.buffers import Operands

WHEN = ("after being timed", "after being timed, and given other values in the same arrays")
UNFINISHED_LATER = "it began to return unfinished work only after it was checked"


class Rechecker:
    """A result with the bits that passed the check needs no oracle, which may be slow."""

    def __init__(self, fixture: Fixture, operands: Operands) -> None:
        self.fixture, self.operands = fixture, operands
        self._oracles: dict[Fixture, Oracle] = {}
        self._second_draw = cache(partial(fixture.redrawn, 1))

    def errors(
        self, impl_index: int, profile: CallProfile
    ) -> list[tuple[float | None, float | None]]:
        """Of those results that are right, but not what they were. A wrong one raises."""
        if not profile.digests:
            return []
        fixture, errors = self.fixture, []
        calls = CheckedCalls(fixture, impl_index, self.operands, is_loaded=False)
        sizes = [math.prod(shape) * item_size(dtype) for shape, dtype in fixture.outputs]
        for number, passed in enumerate(profile.digests):
            if (draw := self._second_draw(calls.is_made) if number else fixture) is None:
                break
            calls.load(draw)
            if number == 0:
                calls.operands.poison_outputs()
            outcome = calls.call(sizes)
            if outcome.is_unfinished and not profile.is_unfinished:
                raise Failure(impl_index, "wrong", UNFINISHED_LATER)
            if passed is None or digest(outcome.result) != passed:
                outcome = calls.kept(outcome)
                if draw not in self._oracles:
                    self._oracles[draw] = oracle_for(draw)
                judgement = judge(self._oracles[draw], impl_index, outcome)
                if judgement.complaint:
                    raise Failure(impl_index, "wrong", f"{WHEN[number]}, {judgement.complaint}")
                errors.append((judgement.max_abs_error, judgement.max_rel_error))
            else:
                calls.require_stillness()
        return errors

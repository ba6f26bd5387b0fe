"""The first look at a case: check each implementation, and learn what timing it must know."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial

import numpy as np

from qrun.runner.backends import ARRAY_LIBRARIES, BACKENDS, NUMPY
from qrun.runner.backends.backend import Declined
from qrun.runner.backends.device import DeviceFault
from qrun.runner.backends.returned import Unreadable, digest, library_arrays
from qrun.runner.core.kernels import FLOAT64, Unsupported
from qrun.runner.core.records import Fidelity, ImplResult
from qrun.runner.plan.case import MISFIT_IN_PLACE
from qrun.runner.suite.functions import REFERENCE, Function
from qrun.runner.worker.binding import BoundCall, differentiable_inputs
from qrun.runner.worker.check import memoizing, memory
from qrun.runner.worker.check.checked_calls import CallOutcome, CheckedCalls
from qrun.runner.worker.check.comparison import Judgement, worst_of
from qrun.runner.worker.check.in_place import valid_run
from qrun.runner.worker.check.judging import judge
from qrun.runner.worker.check.oracle import Oracle, consult, oracle_for
from qrun.runner.worker.check.overflow import overflow_of
from qrun.runner.worker.check.precision import real_type
from qrun.runner.worker.check.work import work_of
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.load.compilation import compile_seconds
from qrun.runner.worker.messages import (
    BUILDING_INPUTS,
    CallProfile,
    CaseFacts,
    CheckResult,
    Failure,
)
from qrun.runner.worker.operands.data_layout import keys_as_timed, notes_on_inputs
from qrun.runner.worker.process.exceptions import LACKING, describe_exception
from qrun.runner.worker.timing import cpu_use, threads
from qrun.runner.worker.timing.sampling import would_warm_up

# No real compilation is quicker than the first; loading qrun's kernels can take up to the second.
LOADED_FROM_CACHE_S, SLOW_TO_LOAD_S = 0.02, 0.2
LONGEST_LOADING_S = 2.0
TRACING_SLOWDOWN = 20
LONG_DOUBLE_SLOWDOWN = 500  # it has no vector instructions and no BLAS
ON_OTHER_VALUES = "given other values in the same arrays"
WITH_ANOTHER_FIRST = "given another first input than make was"


def check_case(fixture: Fixture, impl_indices: Sequence[int]) -> CheckResult:
    threads.limit(fixture.case.threads, bool(fixture.case.functions()))
    oracle = consult(fixture)
    checked, is_in_doubt = _check_all(oracle, impl_indices)
    if is_in_doubt and _can_be_more_exact(oracle):
        # Of two float64 results that differ, either may be the better one.
        fixture.uses_long_double = True
        first, (checked, _) = checked, _check_all(oracle_for(fixture), impl_indices)
        for impl_index, result in checked.results.items():
            result.compile_s = first.results[impl_index].compile_s
    fixture.is_warm = True
    return checked


def _can_be_more_exact(oracle: Oracle) -> bool:
    case, values = oracle.fixture.case, oracle.fixture.values
    dtypes = {real_type(x.dtype) for x in values if isinstance(x, np.ndarray)}
    is_quick = LONG_DOUBLE_SLOWDOWN * oracle.seconds < case.settings.timeout
    op = case.config.ops
    is_numpy = isinstance(op, Function) and oracle.fixture.callee(op).library == NUMPY
    return is_numpy and not case.check and FLOAT64 in dtypes and is_quick


def _check_all(oracle: Oracle, impl_indices: Sequence[int]) -> tuple[CheckResult, bool]:
    """Also tells whether any implementation differs from the reference by more than rounding."""
    fixture, case = oracle.fixture, oracle.fixture.case
    fixture.outputs, first = oracle.outputs, fixture.values[0]
    fits_in_place = isinstance(first, np.ndarray) and fixture.outputs == (
        (first.shape, first.dtype.name),
    )
    if case.config.inplace and not fits_in_place:
        raise Failure(BUILDING_INPUTS, "skipped", MISFIT_IN_PLACE)
    if case.config.gradients and not (fixture.outputs and differentiable_inputs(fixture.values)):
        reason = (
            "gradients need an input of floats, and a result that is an array or a tuple of them"
        )
        raise Failure(BUILDING_INPUTS, "skipped", reason)
    case_facts = CaseFacts(
        fixture.outputs,
        fixture.is_positive,
        fixture.uses_long_double,
        work_of(case, fixture.values, oracle.parts),
        "; ".join([*oracle.notes(), *notes_on_inputs(case, fixture.values)]),
        keys_as_timed(case, fixture.values),
    )
    case_facts.work.overflow = overflow_of(fixture)
    checked, is_in_doubt = CheckResult(case_facts, {}, {}), False
    second_oracle = cache(partial(_second_oracle, fixture))
    for impl_index in impl_indices:
        check = _Check(oracle, second_oracle, impl_index)
        result = checked.results[impl_index] = check.result
        try:
            if profile := check.run():
                checked.profiles[impl_index] = profile
        except (Unsupported, Declined) as reason:
            result.status, result.reason = "skipped", str(reason)
        except Unreadable as reason:
            result.status, result.reason = "error", str(reason)
        except Failure, DeviceFault:
            raise
        except BaseException as error:
            result.status = "error"
            result.reason, result.detail = describe_exception(error)
            result.not_loaded = bool(check.impl.compared_with) and isinstance(error, LACKING)
        if result.status in ("wrong", "error") and check.guess:
            result.status, result.reason = "error", f"{check.guess}. So far, {result.reason}"
        if case_facts.work.overflow:
            _forget_errors(result)
        is_in_doubt |= any(judgement.is_beyond_rounding for judgement in check.judgements)
    return checked, is_in_doubt


def _forget_errors(result: ImplResult) -> None:
    """Where the format overflows, agreeing with the reference or decoding well means nothing."""
    result.max_abs_error = result.max_rel_error = None
    if result.fidelity:
        result.fidelity = Fidelity(result.fidelity.same_bytes, None, None, None, None)


def _second_oracle(fixture: Fixture, first_only: bool) -> Oracle | None:
    """For another seed's values. None if the data is fixed, or the op is not defined on those."""
    with suppress(Exception):
        return oracle_for(other) if (other := fixture.redrawn(1, first_only)) else None
    return None


@contextmanager
def _ignoring_errors() -> Iterator[None]:
    """For calls on values that the suite never asked for, at which a function is free to raise."""
    try:
        yield
    except Unsupported, Declined:
        raise
    except Exception as error:
        if isinstance(error, Failure) and error.status == "wrong":
            raise


class _Check:
    """All that is found out about one implementation before it is timed."""

    def __init__(
        self, oracle: Oracle, second_oracle: Callable[[bool], Oracle | None], impl_index: int
    ) -> None:
        self.oracle, self._second_oracle, self.impl_index = oracle, second_oracle, impl_index
        self.fixture, self.case = oracle.fixture, oracle.fixture.case
        self.impl = self.case.impls[impl_index]
        is_users = self.case.function_of(self.impl) is not None
        self.second = second_oracle(self.impl.options.is_made) if is_users else None
        self.result: ImplResult = self.case.blank_result(self.impl)
        self.judgements: list[Judgement] = []
        self.digests: list[int | None] = []
        self.guess = ""  # see `BoundCall`

    def run(self) -> CallProfile | None:
        fixture, case, result = self.fixture, self.case, self.result
        fixture.watch.start_afresh()
        calls = self.calls = CheckedCalls(fixture, self.impl_index, fixture.allocate())
        self.guess, compiled_before = calls.bound.guess, fixture.watch.seconds
        elsewhere = cpu_use.seconds_elsewhere() if calls.is_users else 0.0
        first = calls.call()
        compile_s = fixture.watch.seconds - compiled_before + calls.bound.compile_s
        subject = case.config.ops, case.inputs, case.config.gradients, calls.bound.library
        compile_s = fixture.watch.whole_cost(compile_s, subject)
        changed = calls.changed_inputs()
        libraries = {backend.module for backend, _ in library_arrays(first.returned)}
        if first.is_unfinished:
            fixture.unfinished.add(self.impl_index)
        call_s, is_right = first.seconds, self._is_right(self.oracle, first, "")
        sets_threads = False
        is_reference = REFERENCE in (self.impl.target, self.impl.compared_with) and not case.builtin
        if self.impl.target == REFERENCE:  # the oracle has called it first
            compile_s = max(compile_s, fixture.reference_compile_s.get(case.config.gradients, 0))
        if is_reference and not (is_right or case.check or first.ignored_out):
            # It defines the op, even a random one. How far an earlier version is off is news.
            differences = self.judgements[0]._replace(complaint="")
            self.judgements = [differences if self.impl.compared_with else Judgement()]
        elif calls.is_users and is_right:
            counts = threads.limit(case.threads, for_user=True)
            call_s = self._call_again(first) or call_s
            sets_threads = threads.counts(for_user=True) != counts
        elif is_right and case.settings.time and not would_warm_up(call_s, case.settings):
            call_s = self._time_again(call_s)
        del first
        judgement = worst_of(self.judgements)
        self._record(judgement)
        if calls.is_users and cpu_use.has_worked_elsewhere(elsewhere):
            cpu_use.require_rest(self.impl_index)
            if judgement.complaint:  # a thread that has finished since is the likelier cause
                calls.require_stillness()
        if judgement.complaint:
            return None
        calls.load(fixture)
        if calls.bound.repeat and not calls.is_users:
            calls.bound.repeat(0)  # refuses work that a compiled loop would leave off the clock
        is_in_place = case.config.inplace or fixture.output_start is not None
        result.overwrites_input = changed > is_in_place
        result.threads = threads.limit(case.threads, calls.is_users)
        self._record_compiling(compile_s)
        if case.settings.memory:
            self._record_memory(call_s, bool(changed), libraries)
        run = 1 if changed or is_in_place else None
        if is_in_place and not calls.is_users:
            run = valid_run(fixture, self.impl_index, calls.bound, calls.operands)
        digests = tuple(self.digests) if is_right else ()
        is_unfinished = self.impl_index in fixture.unfinished
        consumes = self.impl_index in fixture.consuming
        is_numpy = not calls.is_users or libraries | {calls.bound.library} == {NUMPY}
        used = libraries | {self.impl.peer.module if self.impl.peer else calls.bound.library}
        hand_off_s = max((BACKENDS[name].hand_off_s for name in used & BACKENDS.keys()), default=0)
        return CallProfile(
            call_s, run, is_unfinished, sets_threads, digests, consumes, is_numpy, hand_off_s
        )

    def _is_right(self, oracle: Oracle, outcome: CallOutcome, when: str) -> bool:
        if self.calls.is_users:
            outcome = self.calls.kept(outcome)
            if oracle is self.oracle or oracle is self.second:
                self.digests[int(oracle is self.second) :] = [digest(outcome.result)]
        judgement = judge(oracle, self.impl_index, outcome)
        complaint = judgement.complaint and ", ".join(filter(None, [when, judgement.complaint]))
        self.judgements.append(judgement._replace(complaint=complaint))
        return not complaint

    def _call_again(self, first: CallOutcome) -> float | None:
        """One right answer can come from stale memory, or from state. Gives a warm call's time."""
        fixture, calls, second = self.fixture, self.calls, self.second
        sizes = [math.prod(part.shape) * part.dtype.itemsize for part in self.oracle.parts]
        if self.case.config.gradients:
            sizes += [fixture.values[i].nbytes for i in differentiable_inputs(fixture.values)]
        calls.load(fixture)
        calls.operands.poison_outputs()
        again = calls.call(sizes)
        if not self._is_right(self.oracle, again, "called a second time"):
            return None
        with _ignoring_errors():
            if memoizing.returns_a_stored_result(calls, first, again):
                self._complain(memoizing.REMEMBERED)
                return None
        if second is None:
            with _ignoring_errors():
                self._require_a_new_result()
        elif not calls.bound.writes_out or second.outputs == fixture.outputs:
            calls.load(second.fixture)  # and the output still holds the last result
            self._is_right(
                second, calls.call(sizes), WITH_ANOTHER_FIRST if calls.is_made else ON_OTHER_VALUES
            )
        if calls.is_made and len(fixture.values) > 1 and not self.judgements[-1].complaint:
            self._make_again(sizes)
        if not self.judgements[-1].complaint:
            with _ignoring_errors():
                memoizing.refuse_if_slower_on_new_values(calls, again.seconds)
        return again.seconds

    def _make_again(self, sizes: Sequence[int]) -> None:
        other = self._second_oracle(False)
        if other and other.outputs == self.fixture.outputs:
            self.calls.load(other.fixture)
            self._is_right(other, self.calls.call(sizes), "made again from other values")

    def _require_a_new_result(self) -> None:
        """For fixed data. Other values may break what it promises, so only an old result counts."""
        if unseen := self.calls.unseen_draw():
            self.calls.load(unseen)
            outcome = self.calls.call()
            is_old = digest(self.calls.kept(outcome).result) == self.digests[0]
            if is_old and judge(oracle_for(unseen), self.impl_index, outcome).complaint:
                self._complain(memoizing.REMEMBERED)

    def _time_again(self, first_s: float) -> float:
        """A kernel's first call may have loaded it, and must not pass for a slow call."""
        if first_s > LONGEST_LOADING_S:
            return first_s
        self.calls.load(self.fixture)
        return self.calls.call().seconds

    def _complain(self, complaint: str) -> None:
        self.judgements.append(self.judgements[0]._replace(complaint=complaint))

    def _record(self, judgement: Judgement) -> None:
        result = self.result
        if self.case.settings.accuracy or judgement.lower_precision:
            _, result.max_abs_error, result.max_rel_error, result.fidelity, *_ = judgement
        result.lower_precision = judgement.lower_precision
        if (share := self.oracle.compared_share) < 1:
            result.compared_share = share
        if judgement.complaint:
            result.status, result.reason = "wrong", judgement.complaint

    def _record_compiling(self, seconds: float) -> None:
        is_users, call = self.calls.is_users, self.calls.bound.call
        is_compiling_peer = bool(self.impl.peer and self.impl.peer.compiles)
        least = LOADED_FROM_CACHE_S if is_users else SLOW_TO_LOAD_S
        if is_users and (own := compile_seconds(call.function, call.args, call.kwargs)):
            self.result.compile_s = own
        elif (seconds > least and self.case.is_ours(self.impl)) or (seconds and is_compiling_peer):
            self.result.compile_s = seconds

    def _record_memory(self, call_s: float, changes_inputs: bool, libraries: set[str]) -> None:
        fixture, calls = self.fixture, self.calls

        def fresh_call() -> BoundCall:
            calls.bound.reset()
            if changes_inputs:
                calls.load(fixture)
            bound = fixture.bind(self.impl_index, calls.operands) if calls.is_users else calls.bound
            fixture.start(self.impl_index, TRACING_SLOWDOWN * call_s)
            return bound

        if peer := self.impl.peer:
            libraries = {peer.module} & (ARRAY_LIBRARIES.keys() - {NUMPY})
        elif calls.is_users:
            libraries = libraries | {calls.bound.library}
        self.result.peak_memory_bytes = memory.peak_extra_bytes(
            fresh_call, call_s, calls.is_users, bool(fixture.gpu), libraries
        )

"""One worker's turn at timing a case."""

from time import perf_counter

from qrun.runner.core.kernels import usable_cpus
from qrun.runner.core.records import Faults, Replicate
from qrun.runner.plan.case import Case
from qrun.runner.worker.check.rechecking import Rechecker
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.messages import Visit, VisitResult
from qrun.runner.worker.timing import cpu_use, threads
from qrun.runner.worker.timing.sampling import PLANNED_REPLICATES, THREADED_SLICE_S, Sampler
from qrun.runner.worker.timing.timed_call import TimedCall

# Small buffers are kept while the next are made, so that those land on other pages.
KEEP_UP_TO_BYTES = 2**26
# After any other code, a function that allocates or runs much Python takes some calls to get back
# to its speed in a loop. In slices of one or two, NumPy read 11% slow, and torch and JAX over 25%.
SETTLING_CALLS_OF_NUMPY, SETTLING_CALLS_OF_OTHERS = 4, 12


def _settling_calls(case: Case, visit: Visit) -> int:
    has_compiled_peer = any(impl.peer and impl.peer.compiles for impl in case.runnable())
    if has_compiled_peer or not all(profile.is_numpy for profile in visit.profiles.values()):
        return SETTLING_CALLS_OF_OTHERS
    return SETTLING_CALLS_OF_NUMPY if case.has_users_impl else 1


def visit_case(fixture: Fixture, visit: Visit) -> dict[int, VisitResult]:
    case = fixture.case
    threads.move_to_core(visit.number)
    threads.limit(case.threads, bool(case.functions()))  # binding may plan for the count
    settling_calls = _settling_calls(case, visit)
    sampler = Sampler(case.settings, case.threads > 1, fixture.rng, settling_calls=settling_calls)
    subjects = [
        TimedCall(fixture, impl_index, profile) for impl_index, profile in visit.profiles.items()
    ]
    replicates: list[list[Replicate]] = [[] for _ in subjects]
    spent = [0.0] * len(subjects)
    faults = [Faults() for _ in subjects]
    is_late = visit.number * visit.replicates >= PLANNED_REPLICATES
    elsewhere = 0.0
    for number in range(visit.replicates):
        operands = fixture.allocate()
        for subject in subjects:
            subject.move_to(operands)
        if number == 0:
            _make_first_calls(fixture, subjects)
            elsewhere = cpu_use.seconds_elsewhere()
        if visit.fixed_calls:
            paces = [sampler.fixed_pace(visit.fixed_calls[number])] * len(subjects)
        elif number == 0:
            paces = []
            for index, subject in enumerate(subjects):
                start = perf_counter()
                paces.append(
                    sampler.pace(sampler.warm_up(subject, subject.profile.call_s), is_late)
                )
                spent[index] += perf_counter() - start
        for subject, total in zip(subjects, faults, strict=True):
            subject.faults = total  # only now, so that first calls and warm-up are left out
        for index, (replicate, seconds) in enumerate(
            sampler.replicate(subjects, paces, visit.worker)
        ):
            replicates[index].append(replicate)
            spent[index] += seconds
        is_last = number == visit.replicates - 1
        if not is_last and sum(array.nbytes for array in operands.arrays) > KEEP_UP_TO_BYTES:
            del operands
            for subject in subjects:
                subject.let_go()
    may_exceed = case.threads < usable_cpus() and cpu_use.has_worked_elsewhere(elsewhere)
    cores = [_excess_cores(subject) if may_exceed else None for subject in subjects]
    rechecker = Rechecker(fixture, operands)
    return {
        impl_index: VisitResult(
            replicates[i], spent[i], cores[i], rechecker.errors(impl_index, profile), faults[i]
        )
        for i, (impl_index, profile) in enumerate(visit.profiles.items())
    }


def _excess_cores(subject: TimedCall) -> float | None:
    """In calls of its own: in a round, CPU time is booked too late to tell whose it is."""
    calls = max(1, round(THREADED_SLICE_S / subject.profile.call_s))
    count, hand_off_s = subject.fixture.case.threads, calls * subject.profile.hand_off_s
    cores = cpu_use.excess_cores(lambda: subject.run(calls), count, hand_off_s)
    cpu_use.require_rest(subject.impl_index)
    return cores


def _make_first_calls(fixture: Fixture, subjects: list[TimedCall]) -> None:
    """They compile, load and start pools, none of which belongs on the clock."""
    has_functions = bool(fixture.case.functions())
    threads.limit(fixture.case.threads, has_functions)
    if not fixture.is_warm:
        for subject in subjects:
            subject.run(1)
        threads.limit(fixture.case.threads, has_functions)

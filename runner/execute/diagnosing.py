"""Asking workers why the user's functions may be slow, at no risk to their results."""

from collections.abc import Mapping, Sequence
from typing import Any

from qrun.runner.core.records import ImplResult
from qrun.runner.execute.workers import CHECKER, NAN_TESTER, Workers
from qrun.runner.plan.case import Case
from qrun.runner.worker.messages import CallProfile, CaseFacts, Diagnosis, Failure


def add_evidence(
    workers: Workers,
    case: Case,
    case_facts: CaseFacts,
    profiles: Mapping[int, CallProfile],
    results: Sequence[ImplResult],
) -> None:
    def ask(slot: int, request: str, indices: Sequence[int]) -> tuple[dict[int, Any], list[int]]:
        """The answers, and the implementations that crashed or hung instead."""
        culprits: list[int] = []
        while wanted := {index: profiles[index] for index in indices if index not in culprits}:
            worker = workers[slot]
            try:
                return worker.ask(request, case, case_facts, wanted), culprits
            except Failure as failure:
                if worker.is_alive:
                    worker.stop()
                if failure.culprit not in wanted:
                    break
                culprits.append(failure.culprit)
        return {}, culprits

    def try_nan(indices: Sequence[int]) -> bool:
        """Tells whether any of them differs from the reference."""
        differs, culprits = ask(NAN_TESTER, "try_nan", indices)
        differs |= dict.fromkeys(culprits, True)
        for index, is_different in differs.items():
            results[index].differs_on_nan = is_different
        return any(differs.values())

    diagnoses: dict[int, Diagnosis]
    users = [index for index in profiles if case.function_of(case.impls[index])]
    # The causes that qrun knows, and their remedies, are those of NumPy and numba.
    diagnoses, _ = ask(CHECKER, "diagnose", [index for index in users if profiles[index].is_numpy])
    for index, diagnosis in diagnoses.items():
        results[index].evidence = diagnosis.evidence
        results[index].vectorized = diagnosis.vectorized
    # The reference cannot differ from itself, and an earlier revision is in no decision.
    candidates = [
        index
        for index in users
        if case.function_of(case.impls[index]) != case.config.ops
        and not results[index].compared_with
    ]
    doubtful = [i for i in candidates if i in diagnoses and diagnoses[i].assumes_no_nan]
    # A check need not expect NaN, and what was too slow to watch is too slow to try.
    too_slow = [index for index, diagnosis in diagnoses.items() if not diagnosis.evidence]
    triable = [index for index in candidates if not (index in too_slow or case.check)]
    if try_nan([index for index in triable if index in doubtful]):
        # A decision will offer one of the others for data that has a NaN.
        try_nan([index for index in triable if index not in doubtful])
    for index in doubtful:
        results[index].untried_on_nan = results[index].differs_on_nan is None

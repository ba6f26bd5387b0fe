"""Asking the checker why the user's functions may be slow, at no risk to their results."""

from collections.abc import Mapping, Sequence
from typing import Any

from qrun.runner.core.records import ImplResult
from qrun.runner.execute.workers import CHECKER, Workers
from qrun.runner.plan.case import Case
from qrun.runner.worker.messages import CallProfile, CaseFacts, Diagnosis, Failure


def add_evidence(
    workers: Workers,
    case: Case,
    case_facts: CaseFacts,
    profiles: Mapping[int, CallProfile],
    results: Sequence[ImplResult],
) -> None:
    def ask(request: str, indices: Sequence[int]) -> tuple[dict[int, Any], list[int]]:
        """The answers, and the implementations that crashed or hung instead."""
        culprits: list[int] = []
        while wanted := {index: profiles[index] for index in indices if index not in culprits}:
            checker = workers[CHECKER]
            try:
                return checker.ask(request, case, case_facts, wanted), culprits
            except Failure as failure:
                if checker.is_alive:
                    checker.stop()
                if failure.culprit not in wanted:
                    break
                culprits.append(failure.culprit)
        return {}, culprits

    diagnoses: dict[int, Diagnosis]
    diagnoses, _ = ask("diagnose", [i for i in profiles if case.function_of(case.impls[i])])
    for index, diagnosis in diagnoses.items():
        results[index].evidence = diagnosis.evidence
        results[index].vectorized = diagnosis.vectorized
    # The reference cannot differ from itself, and a suite's `check` need not expect NaN.
    doubtful = [
        index
        for index, diagnosis in diagnoses.items()
        if diagnosis.assumes_no_nan and case.function_of(case.impls[index]) != case.config.ops
    ]
    differs, culprits = ask("try_nan", [] if case.check else doubtful)
    for index, is_different in (differs | dict.fromkeys(culprits, True)).items():
        results[index].differs_on_nan = is_different

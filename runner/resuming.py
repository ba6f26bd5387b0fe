"""Which earlier results still hold."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from qrun.runner.errors import QrunError
from qrun.runner.own_version import code_hash
from qrun.runner.plan.case import Reporting
from qrun.runner.planning import Plan
from qrun.runner.results import store
from qrun.runner.results.journal import Journal
from qrun.runner.results.records import CaseResult, Host, Status
from qrun.runner.suite.data import Tensor
from qrun.runner.suite.functions import in_folder
from qrun.runner.tensor_files import files_of
from qrun.runner.worker.code_fingerprint import file_stamp


def fingerprints(plan: Plan, where: str) -> dict[str, str]:
    """By case id: a hash of the case, its code and data, and where it is measured."""
    setting = repr((where, code_hash()))
    stamps = {
        path: [file_stamp(file) for file in files_of(in_folder(plan.suite.folder, path))]
        for path in plan.world.tensors
    }
    prints = {}
    for case in plan.cases:
        code = [plan.world.functions[function].fingerprint for function in case.functions()]
        data = [stamps[source.path] for source in case.point.data if isinstance(source, Tensor)]
        prints[case.id] = hashlib.sha256(
            repr((setting, replace(case, reporting=Reporting(), dims={}), code, data)).encode()
        ).hexdigest()[:16]
    return prints


def _is_conclusive(statuses: set[Status]) -> bool:
    """A crash, a timeout or a lack of memory may not happen again."""
    return statuses <= {"ok", "wrong", "skipped"} and statuses != {"skipped"}


def reusable(
    wanted: Mapping[str, str], files: Iterable[Path], journals: Iterable[Journal]
) -> dict[str, tuple[Host, CaseResult]]:
    """Later sources win."""
    sources: list[Iterable[tuple[Host, CaseResult]]] = []
    for path in files:
        with suppress(QrunError):
            sources.append(store.load(path).measured())
    earlier = chain(*sources, *(journal.measured() for journal in journals))
    return {
        case.id: (host, case)
        for host, case in earlier
        if case.fingerprint == wanted.get(case.id)
        and _is_conclusive({impl.status for impl in case.impls})
    }

"""Which earlier results still hold."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

from qrun.runner.core.errors import QrunError
from qrun.runner.core.records import CaseResult, Host, Status
from qrun.runner.core.version import code_hash
from qrun.runner.execute.planning import Plan
from qrun.runner.plan.case import Metadata
from qrun.runner.results import store
from qrun.runner.results.journal import Journal
from qrun.runner.results.private import FileList
from qrun.runner.suite.data import Tensor
from qrun.runner.suite.functions import in_folder
from qrun.runner.suite.tensors.files import files_of
from qrun.runner.worker.load.code_fingerprint import file_stamp
from qrun.runner.worker.load.opened_files import content_stamp


def fingerprints(plan: Plan, where: str) -> dict[str, str]:
    """By case id: a hash of the case, its code and data, and where it is measured."""
    setting = repr((where, code_hash()))
    stamps = {
        path: [file_stamp(file) for file in files_of(in_folder(plan.suite.folder, path))]
        for path in plan.context.tensors
    }
    prints = {}
    for case in plan.cases:
        code = [plan.context.functions[function].fingerprint for function in case.functions()]
        data = [stamps[source.path] for source in case.config.data if isinstance(source, Tensor)]
        own = [value for impl in case.impls for _, value in impl.options.params]
        code += _stamps_of_named_files([*case.params.values(), *own])
        measured = replace(case, metadata=Metadata(), dims={}), case.compares_every_value
        parts = setting, measured, code, data
        prints[case.id] = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
    return prints


def _stamps_of_named_files(values: Iterable[object]) -> Iterator[str]:
    """A parameter may name a file that a library's C code opens, unseen by the audit hook."""
    for value in values:
        if isinstance(value, tuple):
            yield from _stamps_of_named_files(value)
        elif isinstance(value, str):
            yield file_stamp(Path(value))


def _folders(plan: Plan) -> list[str]:
    """From other folders, the same code may open other files."""
    return [str(plan.suite.folder.resolve()), str(Path.cwd())]


def with_files(fingerprint: str, stamps: dict[str, str], plan: Plan, out: Path | None) -> str:
    """The fingerprint of a case that has read these files, whose list stays out of git."""
    if not (stamps and out):
        return fingerprint
    return f"{fingerprint}+{FileList(_folders(plan), stamps).save(out)}"


def _is_conclusive(statuses: set[Status]) -> bool:
    """A crash, a timeout or a lack of memory may not happen again."""
    return statuses <= {"ok", "wrong", "skipped"} and statuses != {"skipped"}


def reusable(
    plan: Plan,
    out: Path,
    wanted: Mapping[str, str],
    files: Iterable[Path],
    journals: Iterable[Journal],
) -> dict[str, tuple[Host, CaseResult]]:
    """Later sources win."""

    @cache
    def are_unchanged(checksum: str) -> bool:
        """Without their list, as in a fresh clone, the files cannot be vouched for."""
        listed = FileList.load(out, checksum)
        if listed is None or listed.folders != _folders(plan):
            return False
        return all(content_stamp(Path(path)) == stamp for path, stamp in listed.stamps.items())

    def still_holds(case: CaseResult) -> bool:
        fingerprint, _, checksum = case.fingerprint.partition("+")
        return fingerprint == wanted.get(case.id) and (not checksum or are_unchanged(checksum))

    sources: list[Iterable[tuple[Host, CaseResult]]] = []
    for path in files:
        with suppress(QrunError):
            sources.append(store.load(path).measured())
    earlier = chain(*sources, *(journal.measured() for journal in journals))
    return {
        case.id: (host, case)
        for host, case in earlier
        if still_holds(case) and _is_conclusive({impl.status for impl in case.impls})
    }

"""The requests that a worker answers."""

import importlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from qrun.runner.core.kernels import Unsupported
from qrun.runner.core.records import Limits
from qrun.runner.plan.case import Case
from qrun.runner.plan.context import FunctionInfo
from qrun.runner.suite.functions import Function, Revision
from qrun.runner.worker.check.checking import check_case
from qrun.runner.worker.fixture import SETUP_LIMIT_S, Fixture
from qrun.runner.worker.load.compilation import CompileWatch
from qrun.runner.worker.load.large_files import fetch_large_file, is_lfs_pointer
from qrun.runner.worker.load.opened_files import OpenedFiles
from qrun.runner.worker.load.user_code import UserCode
from qrun.runner.worker.messages import (
    CallProfile,
    CaseFacts,
    CheckResult,
    Diagnosis,
    Failure,
    Visit,
    VisitResult,
)
from qrun.runner.worker.process.exceptions import describe_exception
from qrun.runner.worker.process.forks import ForkGuard
from qrun.runner.worker.process.heartbeat import Heartbeat
from qrun.runner.worker.timing.visiting import visit_case
lazy from qrun.runner.machine.microbenchmarks import measure_limits
lazy from qrun.runner.worker.diagnose.diagnosing import diagnose
lazy from qrun.runner.worker.diagnose.nan_trial import try_nan
lazy from qrun.runner.worker.load.provenance import OTHER_PYTHON, Provenance


class Service:
    def __init__(self, folder: Path, worker_folder: Path, watches_files: bool) -> None:
        self.forks = ForkGuard()
        self.heartbeat = Heartbeat(worker_folder / "heartbeat", self.forks.hand_over)
        self.code = UserCode(folder)
        self.watch = CompileWatch(self.heartbeat)
        self.checked: Fixture | None = None  # kept from a check for the visit that follows it
        self.provenance: Provenance | None = None
        self.opened = OpenedFiles(worker_folder, self._fetch_if_missing)
        if watches_files:
            self.opened.watch()

    def answer(self, request: str, arguments: Sequence[Any]) -> Any:
        self.forks.start_request()
        self.heartbeat.set()
        np.seterr(all="ignore")
        try:
            answer = getattr(self, request)(*arguments)
        except Failure as failure:
            answer = failure
        except Unsupported as reason:
            answer = Failure(self.heartbeat.read()[0], "skipped", str(reason))
        except BaseException as error:  # the user's code may even call sys.exit
            answer = Failure(self.heartbeat.read()[0], "error", *describe_exception(error))
        self.heartbeat.set()
        return self.forks.failure(may_wait=request != "visit") or answer

    def _fetch_if_missing(self, path: Path) -> None:
        if (revision := self.code.revisions.revision) and is_lfs_pointer(revision, path):
            with self.heartbeat.compiling():  # a download is not the function's time either
                fetch_large_file(revision, path)

    def preload(self, modules: Sequence[str], functions: Sequence[Function]) -> None:
        """Imports that all the workers do side by side, before any timing."""
        self.heartbeat.set(seconds=SETUP_LIMIT_S)
        for module in modules:
            with suppress(Exception):  # it fails again, and is reported, where it is needed
                importlib.import_module(module)
        for function in functions:
            self.code.load(function)
        self.watch.install(for_user=bool(functions))

    def inspect(self, function: Function, limit: float) -> FunctionInfo:
        self.heartbeat.set(seconds=limit)
        return self.code.facts(function)

    def limits(self, *arguments: int) -> Limits:
        return measure_limits(*arguments)

    def check(self, case: Case, impl_indices: Sequence[int]) -> CheckResult:
        self.checked, self.opened.case = None, case.id
        self.checked = Fixture(case, self.code, self.heartbeat, self.watch)
        return check_case(self.checked, impl_indices)

    def diagnose(
        self, case: Case, case_facts: CaseFacts, profiles: Mapping[int, CallProfile]
    ) -> dict[int, Diagnosis]:
        return diagnose(Fixture(case, self.code, self.heartbeat, self.watch, case_facts), profiles)

    def try_nan(
        self, case: Case, case_facts: CaseFacts, profiles: Mapping[int, CallProfile]
    ) -> dict[int, bool]:
        return try_nan(Fixture(case, self.code, self.heartbeat, self.watch, case_facts), profiles)

    def files_read(self, case: Case, functions: Sequence[Function]) -> dict[str, str]:
        """Their stamps, by path. Asked of the checker, in which no visit follows a check."""
        self.checked = None
        stamps = self.opened.read_by(case.id, list(map(self.code.code_of, functions)))
        revision = (
            self.code.revisions.revision
        )  # whose files go by its commit, which the case holds
        return {
            str(path): stamp
            for path, stamp in stamps.items()
            if not (revision and path.is_relative_to(revision.copy))
        }

    def provenance_fault(self, revision: Revision) -> str:
        if self.opened.has_started_python:
            return OTHER_PYTHON
        self.provenance = self.provenance or Provenance(revision, self.code.revisions)
        return self.provenance.fault()

    def visit(self, case: Case, case_facts: CaseFacts, visit: Visit) -> dict[int, VisitResult]:
        fixture, self.checked = self.checked, None
        if fixture is None or fixture.case.id != case.id:
            fixture = Fixture(case, self.code, self.heartbeat, self.watch, case_facts)
        return visit_case(fixture, visit)

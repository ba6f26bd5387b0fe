"""The requests that a worker answers."""

import importlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from qrun.runner.backends import cuda, imported_backends
from qrun.runner.backends.backend import Declined
from qrun.runner.backends.device import DeviceFault
from qrun.runner.core.kernels import Unsupported
from qrun.runner.core.records import Gpu, Limits
from qrun.runner.plan.case import Case
from qrun.runner.plan.context import FunctionInfo
from qrun.runner.suite.functions import Function, Revision
from qrun.runner.worker.binding import Callee
from qrun.runner.worker.check.checking import check_case
from qrun.runner.worker.fixture import SETUP_LIMIT_S, Fixture
from qrun.runner.worker.load import libraries
from qrun.runner.worker.load.compilers import Compilers
from qrun.runner.worker.load.large_files import fetch_large_file, is_lfs_pointer
from qrun.runner.worker.load.opened_files import OpenedFiles
from qrun.runner.worker.load.switches import Switches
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


def _leave_gpu_to_others(case: Case) -> None:
    """Several workers share the card, and each library would keep all that it ever allocated."""
    for backend in imported_backends() if case.config.is_on_gpu else ():
        if backend.arrays:
            backend.arrays.free_gpu_memory()


class Service:
    def __init__(self, folder: Path, worker_folder: Path, watches_files: bool) -> None:
        self.forks = ForkGuard()
        self.heartbeat = Heartbeat(worker_folder / "heartbeat", self.forks.hand_over)
        self.code = UserCode(folder)
        self.watch = Compilers(self.heartbeat)
        self.made: dict[object, Callee] = {}  # by `make`, for the last case
        self.switches = Switches()
        self._last_case = ""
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
        except DeviceFault as fault:
            answer = Failure(self.heartbeat.read()[0], "error", f"the GPU faulted: {fault}")
        except (Unsupported, Declined) as reason:
            answer = Failure(self.heartbeat.read()[0], "skipped", str(reason))
        except BaseException as error:  # the user's code may even call sys.exit
            answer = Failure(self.heartbeat.read()[0], "error", *describe_exception(error))
        self.heartbeat.set()
        self.switches.hand_to(None)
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

    def libraries(self, named: Sequence[str]) -> dict[str, str]:
        self.heartbeat.set(seconds=SETUP_LIMIT_S)
        return libraries.versions(named)

    def gpu(self) -> Gpu:
        self.heartbeat.set(seconds=SETUP_LIMIT_S)
        return Gpu(*cuda.open_gpu().measure())

    def _fixture(self, case: Case, case_facts: CaseFacts | None = None) -> Fixture:
        if case.id != self._last_case:  # a case reads the same alone as in a suite
            self._last_case = case.id
            self.made.clear()
            self.switches.forget()
            self.watch.forget()
        return Fixture(
            case, self.code, self.heartbeat, self.watch, self.switches, self.made, case_facts
        )

    def check(self, case: Case, impl_indices: Sequence[int]) -> CheckResult:
        self.checked, self.opened.case = None, case.id
        self.checked = self._fixture(case)
        checked = check_case(self.checked, impl_indices)
        _leave_gpu_to_others(case)
        return checked

    def diagnose(
        self, case: Case, case_facts: CaseFacts, profiles: Mapping[int, CallProfile]
    ) -> dict[int, Diagnosis]:
        return diagnose(self._fixture(case, case_facts), profiles)

    def try_nan(
        self, case: Case, case_facts: CaseFacts, profiles: Mapping[int, CallProfile]
    ) -> dict[int, bool]:
        return try_nan(self._fixture(case, case_facts), profiles)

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
            fixture = self._fixture(case, case_facts)
        timed = visit_case(fixture, visit)
        _leave_gpu_to_others(case)
        return timed

"""One case on its way from the plan to a result."""

from dataclasses import replace

from qrun.runner.core.errors import QrunError
from qrun.runner.core.records import CaseResult, ImplResult
from qrun.runner.core.shown_paths import shown_path
from qrun.runner.execute.diagnosing import add_evidence
from qrun.runner.execute.stopping import NextVisit, Progress, next_visit
from qrun.runner.execute.workers import CHECKER, WORKERS, Worker, Workers
from qrun.runner.plan.capacity import beyond_this_machine
from qrun.runner.plan.case import Case, Impl
from qrun.runner.plan.context import PlanContext
from qrun.runner.suite.functions import REFERENCE, Revision
from qrun.runner.suite.params import spell
from qrun.runner.suite.sweep_keys import ALL, SWEEP_KEYS
from qrun.runner.worker.messages import (
    ORACLE,
    CallProfile,
    CaseFacts,
    CheckResult,
    Failure,
    Visit,
    VisitResult,
)


def checking_slot(case: Case) -> int:
    """Without the user's code there is nothing to watch, and a visit can reuse the check's data."""
    return CHECKER if case.functions() else 0


def require_own_code(checker: Worker, revision: Revision) -> None:
    """Under --against, a comparison of one copy of the code with itself would always pass."""
    try:
        fault = checker.ask("provenance_fault", revision)
    except Failure as failure:
        fault = f"cannot tell where the modules came from: {failure.reason}\n{failure.detail}"
    if fault:
        raise QrunError(f"--against: {fault}")


def _larger_error(one: float | None, other: float | None) -> float | None:
    """None is an error that is unknown or infinite."""
    return None if one is None or other is None else max(one, other)


class Trial:
    def __init__(self, case: Case, context: PlanContext) -> None:
        self.case, self.context = case, context
        self.result = CaseResult(
            id=case.id,
            benchmark=case.benchmark,
            keys={name: key.spell(getattr(case.config, name)) for name, key in SWEEP_KEYS.items()},
            params={name: spell(value) for name, value in case.written_params.items()},
            threads=case.threads,
            baseline=case.baseline,
            margin=case.settings.margin,
            impls=[case.blank_result(impl) for impl in case.impls],
            warmup=case.settings.warmup,
            tensor_file=shown_path(case.tensor.path) if case.tensor else "",
            tensor=case.tensor.shown_name if case.tensor else "",
            format=str(case.params.get("format", "")) if case.builtin else "",
            scheme=case.scheme,
            scheme_keys=case.scheme_keys,
        )
        if case.op.takes_axis and not case.by_tensor:
            self.result.keys["axes"] = self.result.keys["axes"] or ALL
        self._case_facts: CaseFacts | None = None
        self._profiles: dict[int, CallProfile] = {}
        self._spent = dict.fromkeys(range(len(case.impls)), 0.0)
        self._visits = 0
        self._next: NextVisit | None = None
        self._rule_out()

    def _passing(self) -> list[int]:
        """The indices of the implementations that are still `ok`, the baseline's first."""
        passing = [index for index, impl in enumerate(self.result.impls) if impl.status == "ok"]
        return sorted(passing, key=lambda index: self.case.impls[index].label != self.case.baseline)

    @property
    def is_finished(self) -> bool:
        return not self._passing() or (self._case_facts is not None and self._next is None)

    @property
    def has_times(self) -> bool:
        return self._visits > 0

    def _rule_out(self) -> None:
        reason = self.case.skip or beyond_this_machine(self.case, self.context.cpus)
        for impl_index, impl in enumerate(self.case.impls):
            function = self.case.function_of(impl)
            if reason or impl.skip:
                self._fail(Failure(impl_index, "skipped", reason or impl.skip))
            elif function and (found := self.context.functions[function]).failure:
                self._fail(Failure(impl_index, "error", found.failure, found.detail))
                self.result.impls[impl_index].not_loaded = True

    def advance(self, workers: Workers) -> None:
        """Take the next step: the check and first visit, or a visit in the next worker."""
        try:
            if self._case_facts is None:
                worker = workers[checking_slot(self.case)]
                self._check(worker)
                if self._next and self._case_facts:  # what is not timed is never found slow
                    impls = self.result.impls
                    add_evidence(workers, self.case, self._case_facts, self._profiles, impls)
            if self._next and self._case_facts:
                worker = workers[self._visits % WORKERS]
                self._visit(worker, self._case_facts, self._next)
        except Failure as failure:
            # A function may have left stray writes, threads or children in it, or broken its GPU.
            is_suspect = failure.culprit >= 0 or self.case.config.is_on_gpu
            if is_suspect and failure.status != "skipped" and worker.is_alive:
                worker.stop()
            self._fail(failure)
        self._choose_next_visit()

    def _check(self, worker: Worker) -> None:
        try:
            checked: CheckResult = worker.ask("check", self.case, self._passing())
        except Failure:
            if worker.is_alive:
                self._ask_what_ran(worker)
            raise
        self._ask_what_ran(worker)
        self._case_facts, self._profiles = checked.case_facts, checked.profiles
        self.result.work = checked.case_facts.work
        self.result.note = checked.case_facts.note
        self.result.keys |= checked.case_facts.keys
        for impl_index, result in checked.results.items():
            if function := self.case.function_of(self.case.impls[impl_index]):
                result.is_installed = self.context.functions[function].is_installed
            self.result.impls[impl_index] = result
        self._choose_next_visit()

    def _ask_what_ran(self, checker: Worker) -> None:
        """Calls may have read files and imported modules that an import did not."""
        functions = [f for f in self.case.functions() if not self.context.functions[f].failure]
        if functions:
            self.result.files_read |= checker.ask("files_read", self.case, functions)
        for revision in {function.revision for function in functions}:
            if revision:
                require_own_code(checker, revision)

    def _visit(self, worker: Worker, case_facts: CaseFacts, wanted: NextVisit) -> None:
        profiles = {index: self._profiles[index] for index in wanted.impl_indices}
        visit = Visit(self._visits, self._visits % WORKERS, profiles, *wanted[1:])
        for impl_index, timed in worker.ask("visit", self.case, case_facts, visit).items():
            self._take_times(impl_index, timed)
        self._visits += 1

    def _take_times(self, impl_index: int, timed: VisitResult) -> None:
        impl = self.result.impls[impl_index]
        impl.replicates += timed.replicates
        impl.faults.add(timed.faults)
        impl.excess_cores = max(impl.excess_cores or 0, timed.excess_cores or 0) or None
        for absolute, relative in timed.errors:
            impl.max_abs_error = _larger_error(impl.max_abs_error, absolute)
            impl.max_rel_error = _larger_error(impl.max_rel_error, relative)
        self._spent[impl_index] += timed.seconds
        call_s = timed.replicates[-1].median * 1e-9
        self._profiles[impl_index] = self._profiles[impl_index]._replace(call_s=call_s)

    def _choose_next_visit(self) -> None:
        impls, passing = self.result.impls, self._passing()
        progress = {
            index: Progress(impls[index].replicates, self._spent[index]) for index in passing
        }
        by_label = {impls[index].label: index for index in passing}
        pairs = [
            (by_label[impls[earlier].compared_with], earlier)
            for earlier in passing
            if impls[earlier].compared_with in by_label
        ]
        self._next = next_visit(progress, self.case.settings, pairs)

    def _fail(self, failure: Failure) -> None:
        """A failure of the inputs or the oracle is every implementation's."""
        culprits = [failure.culprit] if failure.culprit >= 0 else self._passing()
        if not ORACLE <= failure.culprit < len(self.case.impls):
            # A stray write has reached the heartbeat, and the peers are known not to make those.
            passing = self._passing()
            culprits = [i for i in passing if self.case.is_ours(self.case.impls[i])] or passing
            failure = replace(failure, culprit=culprits[0])
        for index in culprits:
            self.result.impls[index] = self._failed(self.case.impls[index], failure)

    def _failed(self, impl: Impl, failure: Failure) -> ImplResult:
        result = self.case.blank_result(impl)
        result.status, result.reason, result.detail = failure.status, failure.reason, failure.detail
        if failure.status == "timeout":
            result.reason += f" of {self.case.settings.timeout:g} s"
        if failure.culprit < 0 and failure.status != "skipped":
            result.ours = not impl.compared_with  # even in a peer's row, this fails the run
            if failure.culprit != ORACLE:
                result.reason = f"building the inputs failed: {result.reason}"
            elif impl.target != REFERENCE:
                result.status = "error"
                result.reason = f"the reference failed, so this cannot be checked: {result.reason}"
        return result

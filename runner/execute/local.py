"""Measuring a plan on this machine."""

from collections.abc import Callable, Generator, Sequence

from qrun.runner.core.errors import QrunError
from qrun.runner.core.records import CaseResult, Gpu, Host, Limits, Machine
from qrun.runner.execute.schedule import Schedule
from qrun.runner.execute.workers import Workers
from qrun.runner.machine import conditions, inventory
from qrun.runner.machine.describe import describe_machine, machine_key
from qrun.runner.plan.case import Case
from qrun.runner.plan.context import PlanContext
from qrun.runner.worker.messages import Failure


def this_machine(workers: Workers, say: Callable[[str], object], refresh: bool = False) -> Machine:
    def measure(*arguments: int) -> Limits:
        say("Measuring this machine's limits, which are kept for later runs")
        worker = workers[0]  # which has none of the user's code yet
        try:
            limits: Limits = worker.ask("limits", *arguments)
        except Failure as failure:
            if failure.status == "skipped":
                say(f"The limits cannot be measured: {failure.reason}")
                return Limits(working_sets=[], rates=[], call_ns=0, timestamp_hz=None)
            raise QrunError(
                f"cannot measure this machine's limits: {failure.reason}\n{failure.detail}"
            ) from None
        worker.stop()
        return limits

    return describe_machine(measure, say, refresh)


def _this_gpu(workers: Workers) -> Gpu | None:
    """Where there is none, each case that needs one is skipped with the reason."""
    try:
        gpu: Gpu = workers[0].ask("gpu")
    except Failure:
        return None
    return gpu


class ThisHost:
    def __init__(
        self, workers: Workers, context: PlanContext, say: Callable[[str], object]
    ) -> None:
        modules = {f.module.partition(".")[0] for f in context.functions if not f.is_file}
        machine = this_machine(workers, say)
        machine.gpu = _this_gpu(workers) if context.uses_gpu else None
        usual = inventory.versions()
        new = {name: version for name, version in context.libraries.items() if name not in usual}
        self._host = Host(machine, inventory.versions(sorted(modules)) | new)
        self._schedule = Schedule(workers, context)
        self.key = repr((machine_key(), self._host.versions, machine.gpu and machine.gpu.name))

    def run(self, cases: Sequence[Case]) -> Generator[tuple[Host, CaseResult]]:
        start = conditions.read_counters()
        with self._schedule.workers:
            try:
                yield from ((self._host, result) for result in self._schedule.run(cases))
            finally:  # while the workers live: Windows forgets the CPU time of finished children
                self._host.conditions = conditions.conditions_since(start)

    def cut_short(self) -> list[tuple[Host, CaseResult]]:
        return [(self._host, result) for result in self._schedule.cut_short()]

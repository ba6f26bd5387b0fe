"""The requests that a worker answers."""

import importlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from qrun.runner.plan.case import Case
from qrun.runner.plan.world import FunctionFacts
from qrun.runner.results.records import Limits, Replicate
from qrun.runner.suite.functions import Function
from qrun.runner.worker.bench import SETUP_LIMIT_S, Bench
from qrun.runner.worker.checking import check_case
from qrun.runner.worker.compilation import CompileWatch
from qrun.runner.worker.heartbeat import Heartbeat
from qrun.runner.worker.messages import Checked, Failure, Outline, Visit
from qrun.runner.worker.user_code import UserCode, describe_exception
from qrun.runner.worker.visiting import visit_case


class Service:
    def __init__(self, folder: Path, heartbeat: Heartbeat) -> None:
        self.heartbeat = heartbeat
        self.code = UserCode(folder)
        self.watch = CompileWatch(heartbeat)
        self.checked: Bench | None = None  # kept from a check for the visit that follows it

    def answer(self, request: str, arguments: Sequence[Any]) -> Any:
        self.heartbeat.set()
        np.seterr(all="ignore")
        try:
            return getattr(self, request)(*arguments)
        except Failure as failure:
            return failure
        except BaseException as error:  # the user's code may even call sys.exit
            return Failure(self.heartbeat.read()[0], "error", *describe_exception(error))
        finally:
            self.heartbeat.set()

    def preload(self, modules: Sequence[str], functions: Sequence[Function]) -> None:
        """Imports that all the workers do side by side, before any timing."""
        self.heartbeat.set(seconds=SETUP_LIMIT_S)
        for module in modules:
            with suppress(Exception):  # it fails again, and is reported, where it is needed
                importlib.import_module(module)
        for function in functions:
            self.code.load(function)
        self.watch.install(for_user=bool(functions))

    def inspect(self, function: Function, limit: float) -> FunctionFacts:
        self.heartbeat.set(seconds=limit)
        return self.code.facts(function)

    def limits(self, *arguments: int) -> Limits:
        from qrun.runner.machine.limits import measure_limits

        return measure_limits(*arguments)

    def check(self, case: Case, places: Sequence[int]) -> Checked:
        self.checked = None
        self.checked = Bench(case, self.code, self.heartbeat, self.watch)
        return check_case(self.checked, places)

    def visit(
        self, case: Case, outline: Outline, visit: Visit
    ) -> dict[int, tuple[list[Replicate], float]]:
        bench, self.checked = self.checked, None
        if bench is None or bench.case.id != case.id:
            bench = Bench(case, self.code, self.heartbeat, self.watch, outline)
        return visit_case(bench, visit)

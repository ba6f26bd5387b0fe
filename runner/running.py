"""A whole run: plan, measure, save and report."""

import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from rich.console import Console

from qrun.kernels.files import write_together
from qrun.runner import resuming
from qrun.runner.errors import QrunError, quote
from qrun.runner.machine import conditions, facts
from qrun.runner.machine.describe import describe_machine
from qrun.runner.measure.process import Workers
from qrun.runner.measure.schedule import Schedule
from qrun.runner.measure.scrub import Scrubber
from qrun.runner.plan.estimate import estimate
from qrun.runner.planning import Options, Plan, make_plans
from qrun.runner.progress import progress
from qrun.runner.report.render import Report, file_stem
from qrun.runner.report.terminal import make_console, plain, print_summary
from qrun.runner.results import store
from qrun.runner.results.journal import Journal
from qrun.runner.results.records import CaseResult, Limits, Machine, Results
from qrun.runner.units import counted
from qrun.runner.worker.messages import Failure


def run(
    suite: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = "reports",
    *,
    select: str | Sequence[str] = (),
    tags: str | Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    quick: bool = False,
    resume: bool = False,
    quiet: bool = False,
) -> Results:
    """Do what `qrun SUITE` does, and return the results. With `out=None` no file is written.

    `select`, `tags` and `overrides` are `-k`, `--tag` and `--set`. A bad suite raises `QrunError`.
    A wrong or failed implementation does not raise: see `Results.failures()`.
    """
    assignments = [f"{key}={_as_yaml(value)}" for key, value in (overrides or {}).items()]
    select, tags = ([given] if isinstance(given, str) else given for given in (select, tags))
    options = Options(tuple(select), tuple(tags), tuple(assignments), quick)
    (results,) = run_suites(
        [os.fspath(suite)], None if out is None else Path(out), options, resume, quiet
    )
    return results


def _as_yaml(value: Any) -> str:
    """A list is a sweep and a tuple a shape, as they are in a suite."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple) and all(isinstance(length, int | np.integer) for length in value):
        return f"({', '.join(map(str, value))})"
    if isinstance(value, list | tuple | range | np.ndarray):
        return f"[{', '.join(map(_as_yaml, value))}]"
    return value.__name__ if isinstance(value, type) else str(value)


def run_suites(
    suites: Sequence[str], out: Path | None, options: Options, resume: bool, quiet: bool = False
) -> list[Results]:
    output, messages = make_console(), make_console(stderr=True)
    output.quiet = messages.quiet = quiet
    with ExitStack() as resources:
        plans = make_plans(suites, options, resources)
        stems = [file_stem(plan.suite.name, False) for plan in plans]
        for plan, stem in zip(plans, stems, strict=True):
            if stems.count(stem) > 1:
                raise QrunError(f"two suites are named {quote(stem)}; give each its own name")
            if not any(case.runnable() for case in plan.cases) and len(plans) == 1:
                raise QrunError(
                    f"nothing is left to run: {plan.cases[0].skip or plan.cases[0].impls[0].skip}"
                )
            if out:
                resources.enter_context(_exclusive(out, stem))
        machine = this_machine(plans[0].workers, messages)
        return [
            _Run(plan, machine, out, options, output, messages).finish(resume) for plan in plans
        ]


def this_machine(workers: Workers, messages: Console, refresh: bool = False) -> Machine:
    def measure(*arguments: int) -> Limits:
        messages.print("Measuring this machine's limits, which are kept for later runs")
        try:
            limits: Limits = workers[0].ask("limits", *arguments)
        except Failure as failure:
            raise QrunError(
                f"cannot measure this machine's limits: {failure.reason}\n{failure.detail}"
            ) from None
        return limits

    return describe_machine(measure, refresh)


@contextmanager
def _exclusive(out: Path, stem: str) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / f".{stem}.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise QrunError(
            f"another run is writing {out / stem}; wait for it, or use another --out"
        ) from None
    try:
        yield
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


class _Run:
    def __init__(
        self,
        plan: Plan,
        machine: Machine,
        out: Path | None,
        options: Options,
        output: Console,
        messages: Console,
    ) -> None:
        self.plan, self.machine, self.out, self.options = plan, machine, out, options
        self.output, self.messages = output, messages
        modules = {f.module.partition(".")[0] for f in plan.world.functions if not f.is_file}
        self.versions = facts.versions(sorted(modules))
        self.fingerprints = resuming.fingerprints(plan, self.versions)
        self.stems = [file_stem(plan.suite.name, is_partial) for is_partial in (False, True)]
        # Each selection has its own journal, so that a quick look does not end a long sweep's.
        suffix = f".{zlib.crc32(repr(options).encode()):08x}" if options.flags() else ""
        self.journal = Journal(out / f".{self.stems[0]}{suffix}.journal") if out else None
        self.done: dict[str, CaseResult] = {}

    def finish(self, resume: bool) -> Results:
        if resume and self.out:
            files = [self.out / f"{stem}.json" for stem in self.stems]
            paths = sorted(
                self.out.glob(f".{self.stems[0]}.*journal"), key=lambda path: path.stat().st_mtime
            )
            self.done = resuming.reusable(self.fingerprints, files, map(Journal, paths))
            self.messages.print(f"Resuming: {counted(len(self.done), 'case')} measured already")
        schedule = Schedule(self.plan.workers, self.plan.world, self.plan.suite.folder)
        start = conditions.read_counters()
        try:
            with self.plan.workers:
                self._measure(schedule)
        except KeyboardInterrupt:
            self.done = {case.id: case for case in schedule.cut_short()} | self.done
            reached = f"{len(self.done)} of {counted(len(self.plan.cases), 'case')}"
            if self.done or not (self.out and (self.out / f"{self.stems[1]}.json").exists()):
                self._report(f"interrupted after {reached}", start)
            raise
        impls = [impl for case in self.done.values() for impl in case.impls]
        if all(impl.status == "skipped" for impl in impls):
            self._discard_journal()
            raise QrunError(f"nothing could run: {impls[0].reason}")
        flags = self.options.flags()
        results = self._report(f"run with {', '.join(flags)}" if flags else "", start)
        self._discard_journal()
        return results

    def _discard_journal(self) -> None:
        if self.journal:
            self.journal.discard()

    def _measure(self, schedule: Schedule) -> None:
        missing = [case for case in self.plan.cases if case.id not in self.done]
        with progress(
            self.messages, self.plan.suite.name, len(missing), estimate(missing)[0]
        ) as advance:
            for result in schedule.run(missing):
                result.fingerprint = self.fingerprints[result.id]
                self.done[result.id] = result
                if self.journal:
                    self.journal.append(result)
                advance()

    def _report(self, partial: str, start: conditions.Counters) -> Results:
        suite = self.plan.suite
        scrub = Scrubber(suite.folder)
        command = [
            suite.spelling,
            *(word for text in suite.overrides for word in ("--set", scrub(text))),
        ]
        cases = [self.done[case.id] for case in self.plan.cases if case.id in self.done]
        results = Results(
            suite.name,
            command,
            partial,
            self.machine,
            self.versions,
            conditions.conditions_since(start),
            cases,
        )
        report = Report(results)
        if self.out:
            write_together(
                {self.out / f"{report.stem}.json": store.encode(results), **report.files(self.out)}
            )
        print_summary(self.output, report)
        if self.out:
            self.output.print(
                plain(f"Wrote {self.out / report.stem}.html, .md, .csv and .json"), soft_wrap=True
            )
        return results

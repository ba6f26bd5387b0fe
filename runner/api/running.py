"""A whole run: plan, measure, save and report."""

import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout
from rich.console import Console

from qrun.runner.api.publishing import Destination
from qrun.runner.core.errors import QrunError
from qrun.runner.core.records import CaseResult, Host, Results
from qrun.runner.core.shown_paths import with_shown_paths
from qrun.runner.core.units import counted
from qrun.runner.execute import resuming
from qrun.runner.execute.cluster import Cluster, connected
from qrun.runner.execute.local import ThisHost
from qrun.runner.execute.planning import Options, Plan, make_plans
from qrun.runner.execute.repository import commit_of, root_of
from qrun.runner.plan.case import Case
from qrun.runner.plan.estimate import estimate
from qrun.runner.report.progress import progress
from qrun.runner.report.render import Report
from qrun.runner.report.terminal import make_console
from qrun.runner.results.identity import suite_locations
from qrun.runner.results.journal import Journal
from qrun.runner.results.merging import pooled
from qrun.runner.results.naming import file_stem
from qrun.runner.results.private import ErrorLog


class Measurer(Protocol):
    """This machine, or a cluster."""

    key: str  # earlier results are reused only where this is the same

    def run(self, cases: Sequence[Case]) -> Generator[tuple[Host, CaseResult]]: ...

    def cut_short(self) -> list[tuple[Host, CaseResult]]: ...


def run_suites(
    suites: Sequence[str],
    destination: Destination,
    options: Options,
    resume: bool = False,
    cluster: str | None = None,
) -> list[Report]:
    if cluster is not None and options.against is not None:
        raise QrunError("--against cannot run on a cluster; split it with --shard instead")
    messages = make_console(stderr=True, quiet=destination.quiet)
    with ExitStack() as resources:
        plans = make_plans(suites, options, resources)
        destination.check([plan.suite.name for plan in plans])
        for plan in plans:
            if (
                not any(case.runnable() for case in plan.cases)
                and len(plans) == 1
                and not plan.shard
            ):
                raise QrunError(
                    f"nothing is left to run: {plan.cases[0].skip or plan.cases[0].impls[0].skip}"
                )
            if destination.out:
                stem = file_stem(plan.suite.name, shard=plan.shard)
                resources.enter_context(_exclusive(destination.out, stem))
                destination.refuse_other_suite(
                    options.stem_for(plan.suite.name),
                    _suite_locations(plan, destination.out),
                    plan.indices,
                )
        client = None if cluster is None else resources.enter_context(connected(cluster))
        resources.enter_context(destination.indexing())
        reports = []
        for plan in plans:
            measurer = (
                Cluster(client, plan, options)
                if client
                else ThisHost(plan.workers, plan.context, messages.print)
            )
            reports.append(_Run(plan, measurer, destination, options, messages).finish(resume))
        return reports


def _suite_locations(plan: Plan, out: Path | None) -> dict[str, str]:
    return suite_locations(plan.suite.path, out, root_of(plan.suite.home)) if out else {}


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
        with suppress(OSError):  # Windows refuses while it is open; there the release removes it
            Path(lock.lock_file).unlink()
        lock.release()


class _Run:
    def __init__(
        self,
        plan: Plan,
        measurer: Measurer,
        destination: Destination,
        options: Options,
        messages: Console,
    ) -> None:
        self.plan, self.measurer, self.destination = plan, measurer, destination
        self.options, self.messages, self.out = options, messages, destination.out
        self.fingerprints = resuming.fingerprints(plan, measurer.key)
        self.commit = commit_of(plan.suite.home, self.out)
        self.stem = file_stem(plan.suite.name)
        self.partial_stem = file_stem(plan.suite.name, True, options.against or "", plan.shard)
        # Each selection has its own journal, so that a quick look does not end a long sweep's.
        suffix = "" if options == Options() else f".{zlib.crc32(repr(options).encode()):08x}"
        self.journal = Journal(self.out / f".{self.stem}{suffix}.journal") if self.out else None
        self.log = ErrorLog(self.out, options.stem_for(plan.suite.name), plan.suite.folder)
        self.done: dict[str, tuple[Host, CaseResult]] = {}

    def finish(self, resume: bool) -> Report:
        if resume and self.out:
            files = [self.out / f"{stem}.json" for stem in (self.stem, self.partial_stem)]
            paths = sorted(
                self.out.glob(f".{self.stem}.*journal"), key=lambda path: path.stat().st_mtime
            )
            self.done = resuming.reusable(
                self.plan, self.out, self.fingerprints, files, map(Journal, paths)
            )
            self.messages.print(f"Resuming: {counted(len(self.done), 'case')} measured already")
        else:
            self.log.clear()
        try:
            self._measure()
        except KeyboardInterrupt:
            for host, result in self.measurer.cut_short():
                if result.id not in self.done:
                    self._take(host, result)
            reached = f"{len(self.done)} of {counted(len(self.plan.cases), 'case')}"
            if self.done or not (self.out and (self.out / f"{self.partial_stem}.json").exists()):
                results = self._results(f"interrupted after {reached}", is_finished=False)
                self.destination.publish(results, self.log)
            raise
        impls = [impl for _, case in self.done.values() for impl in case.impls]
        if all(impl.status == "skipped" for impl in impls) and not self.plan.shard:
            self._discard_journal()
            raise QrunError(f"nothing could run: {impls[0].reason}")
        flags = self.options.flags()
        results = self._results(f"run with {', '.join(flags)}" if flags else "", is_finished=True)
        report = self.destination.publish(results, self.log)
        self._discard_journal()
        return report

    def _discard_journal(self) -> None:
        if self.journal:
            self.journal.discard()

    def _measure(self) -> None:
        missing = [case for case in self.plan.cases if case.id not in self.done]
        with (
            progress(
                self.messages, self.plan.suite.name, len(missing), estimate(missing)[0]
            ) as advance,
            closing(self.measurer.run(missing)) as measured,
        ):
            for host, result in measured:
                result.fingerprint = resuming.with_files(
                    self.fingerprints[result.id], result.files_read, self.plan, self.out
                )
                self._take(host, result)
                if self.journal:
                    self.journal.append(host, result)
                advance()

    def _take(self, host: Host, result: CaseResult) -> None:
        """Every measured case passes through here, and leaves behind what must not be committed."""
        self.log.take_from(result)
        result.files_read = {}
        self.done[result.id] = host, result

    def _results(self, partial: str, is_finished: bool) -> Results:
        plan, suite = self.plan, self.plan.suite
        for case in plan.cases:
            if case.id in self.done:  # perhaps in an earlier run, under other expectations
                result, stated = self.done[case.id][1], case.metadata
                result.plan_index, result.benchmark_number = plan.indices[case.id], stated.number
                result.dims, result.choose, result.expect = (
                    dict(case.dims),
                    dict(stated.choose),
                    dict(stated.expect),
                )
        command = [
            suite.spelling,
            *(word for text in suite.overrides for word in ("--set", with_shown_paths(text))),
        ]
        hosts, cases = pooled(self.done.values())
        return Results(
            suite.name,
            command,
            partial,
            hosts,
            cases,
            self.commit,
            self.options.against or "",
            plan.shard,
            is_finished,
            _suite_locations(plan, self.out),
        )

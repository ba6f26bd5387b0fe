"""Where reports go: the output folder, its index, a README and the terminal."""

import glob
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from qrun.runner.api.indexing import index_contents
from qrun.runner.core.errors import QrunError, quote
from qrun.runner.core.kernels import write_together
from qrun.runner.core.records import Results
from qrun.runner.report.changes import Changes
from qrun.runner.report.ownership import INDEX_MARK, REPORT_MARK, is_foreign
from qrun.runner.report.readme import with_summary
from qrun.runner.report.render import CHART, Report
from qrun.runner.report.templating import Templates
from qrun.runner.report.terminal import make_console, print_changes, print_summary, say
from qrun.runner.results import store
from qrun.runner.results.identity import is_same_suite
from qrun.runner.results.naming import COMPARE, PARTIAL, file_stem, index_of, is_whole
from qrun.runner.results.private import ErrorLog

PAGES = ("html", "md")


@dataclass
class Destination:
    out: Path | None
    templates: Templates = field(default_factory=Templates)
    readme: Path | None = None
    quiet: bool = False
    stem_for: Callable[[str], str] | None = (
        None  # gives a suite's file stem; None if no run follows
    )
    _written: list[Report] = field(default_factory=list, init=False)

    def check(self, names: Sequence[str]) -> None:
        """Raises for whatever would stop the reports, so that no time is spent on the run."""
        stems = [file_stem(name) for name in names]
        for stem in stems:
            if stems.count(stem) > 1:
                raise QrunError(f"two suites are named {quote(stem)}; give each its own name")
        pages = {(self.out / f"{stem}.md").resolve() for stem in stems if self.out}
        if self.readme and self.readme.resolve() in pages:
            raise QrunError(f"--readme: {self.readme} is where the report goes; use another --out")
        if self.readme:
            for name in names:
                self._with_summary(name, b"")  # raises if the README lacks the markers
        if not self.stem_for:
            return
        for stem in map(self.stem_for, names):
            files = [f"{stem}.{kind}" for kind in (*PAGES, "csv", "json")]
            self._refuse_to_replace([*files, *(path.name for path in self._charts(stem))])

    def _charts(self, stem: str) -> list[Path]:
        found = self.out.glob(f"{glob.escape(stem)}{CHART}*.svg") if self.out else []
        return [path for path in found if path.stem.rpartition(CHART)[2].isdigit()]

    def _refuse_to_replace(self, names: Iterable[str]) -> None:
        paths = [self.out / name for name in names if self.out]
        if lost := [str(path) for path in paths if is_foreign(path)]:
            raise QrunError(
                f"the reports would replace {' and '.join(lost)}, which qrun did not write; "
                "use another --out, or give the suite another name"
            )

    def refuse_other_suite(
        self, stem: str, locations: Mapping[str, str], case_ids: Collection[str]
    ) -> None:
        assert self.out is not None
        try:
            earlier = store.load(path := self.out / f"{stem}.json")
        except QrunError:
            return
        if not is_same_suite(earlier, locations, case_ids):
            raise QrunError(
                f"{path} holds the results of another suite named {quote(earlier.name)}; use "
                "another --out, or give one of them another name. If it is this suite, and has "
                "moved, delete that file"
            )

    def _with_summary(self, name: str, summary: bytes) -> dict[Path, bytes]:
        assert self.readme is not None
        return {
            self.readme.resolve(): with_summary(
                self.readme.read_bytes(), str(self.readme), name, summary
            )
        }

    def say(self, text: str) -> None:
        say(make_console(quiet=self.quiet), text)

    def _write(self, files: Mapping[str, bytes]) -> None:
        assert self.out is not None
        self._refuse_to_replace(files)
        write_together({self.out / name: content for name, content in files.items()})

    def write(self, report: Report, with_results: bool) -> str:
        """Returns a line that says what was written.

        If a template of the user's fails, the results are still saved, with the bundled pages.
        """
        assert self.out is not None
        if not self.stem_for:  # results that come from files; a run was checked before it began
            ids = {case.id for case in report.results.cases}
            self.refuse_other_suite(report.stem, {}, ids)
        saved = {f"{report.stem}.json": store.encode(report.results)} if with_results else {}
        try:
            files = report.files(self.templates)
        except QrunError:
            if saved:
                self._write(saved | report.files(Templates()))
                self._written.append(report)
            raise
        self._write(saved | files)
        self._written.append(report)
        for path in self._charts(report.stem):
            if path.name not in files and not is_foreign(path):
                path.unlink()
        written = f"Wrote {self.out / report.stem}.html, .md" + (
            ", .csv and .json" if saved else " and .csv"
        )
        if self.readme and is_whole(report.results):
            write_together(
                self._with_summary(
                    report.results.name, self.templates.render("summary.md.j2", report=report)
                )
            )
            return f"{written}, and updated {self.readme}"
        return written

    def publish(self, results: Results, log: ErrorLog | None = None) -> Report:
        report = Report(results)
        if self.out and results.shard and results.partial:
            with suppress(QrunError):
                if not store.load(self.out / f"{report.stem}.json").partial:
                    report.stem += PARTIAL  # so that it does not replace the finished shard
        written = self.out and self.write(report, with_results=True)
        shown = Report(log.for_terminal(results)) if log and log.texts else report
        remarks = [written] if written else []
        if log and log.texts and log.path:
            remarks.insert(0, f"The errors' own text is in {log.path}, which git ignores")
        print_summary(make_console(quiet=self.quiet), shown, remarks)
        return report

    def publish_changes(self, name: str, changes: Changes) -> None:
        assert self.out is not None
        stem = file_stem(name) + COMPARE
        pages = {
            f"{stem}.{kind}": self.templates.render(
                f"compare.{kind}.j2", name=name, changes=changes, index=index_of(stem)
            )
            + REPORT_MARK
            for kind in PAGES
        }
        self._write(pages)
        print_changes(make_console(quiet=self.quiet), changes)
        self.say(f"Wrote {self.out / stem}.html and .md")
        self._write_index(index_of(stem), [])

    @contextmanager
    def indexing(self) -> Iterator[None]:
        """Pages link to their index, so it is written even if the run stops after some of them."""
        try:
            yield
        finally:
            if self._written:
                self.write_index(self._written)

    def write_index(self, reports: Sequence[Report]) -> None:
        for stem in sorted({report.index for report in reports}):
            self._write_index(stem, reports)

    def _write_index(self, stem: str, reports: Sequence[Report]) -> None:
        assert self.out is not None
        contents = index_contents(self.out, stem, reports)
        for kind in PAGES:
            path = self.out / f"{stem}.{kind}"
            if is_foreign(path, INDEX_MARK):
                self.say(f"Left {path} alone, since it is not qrun's index")
            else:
                page = self.templates.render(f"index.{kind}.j2", **contents)
                write_together({path: page + INDEX_MARK})

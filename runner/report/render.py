"""A run's files, as bytes."""

from functools import cached_property, partial
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.comparing import compare_revisions
from qrun.runner.analyse.schemes import FormatStudy, studies_of
from qrun.runner.core.records import Results
from qrun.runner.core.units import counted
from qrun.runner.report import machine_facts
from qrun.runner.report.advice import Advice, advice_of
from qrun.runner.report.changes import Changes
from qrun.runner.report.charts import charts_of
from qrun.runner.report.charts.colours import Colours, colours_of
from qrun.runner.report.charts.geometry import Chart
from qrun.runner.report.columns import render_csv
from qrun.runner.report.decisions.section import Decisions, decisions_of
from qrun.runner.report.format_tables import FormatTable, format_tables
from qrun.runner.report.misses import WordedMiss, worded_misses
from qrun.runner.report.notices import skip_notice, thread_notice
from qrun.runner.report.overview import overview_of
from qrun.runner.report.ownership import REPORT_MARK
from qrun.runner.report.phrases import short_commit
from qrun.runner.report.tables import (
    Fault,
    TextTable,
    TimingTable,
    faults_of,
    rerun_command,
    skips_of,
    tables_of,
)
from qrun.runner.report.templating import Templates
from qrun.runner.results.naming import index_of, stem_of

CHART = ".chart-"


class MachineSection(NamedTuple):
    name: str  # empty if the run had only one machine
    facts: dict[str, str]
    bandwidths: TextTable


class Report:
    """Its attributes are what templates see as `report`. Each is worked out when first read."""

    def __init__(self, results: Results) -> None:
        self.results, self.stem = results, stem_of(results)
        self.analysis = Analysis(results)
        self.rerun = partial(rerun_command, self.analysis)

    @cached_property
    def _findings(self) -> list[Advice]:
        return advice_of(self.analysis)

    @property
    def failures(self) -> list[Advice]:
        """A sentence for each implementation that failed, and one for unmet expectations."""
        return [item for item in self._findings if item.is_fault]

    @cached_property
    def decisions(self) -> Decisions:
        return decisions_of(self.analysis)

    @property
    def advice(self) -> list[Advice]:
        """What is worth fixing."""
        return [item for item in self._findings if not item.is_fault]

    @property
    def linked_cases(self) -> set[int]:
        """The numbers of the cases at which links from the sentences above arrive."""
        return {item.first_row for item in (*self._findings, *self.decisions.links)}

    @cached_property
    def tables(self) -> list[TimingTable]:
        return tables_of(self.analysis)

    @cached_property
    def overview(self) -> TextTable:
        return overview_of(self.tables)

    @cached_property
    def studies(self) -> list[FormatStudy]:
        return studies_of(self.analysis)

    @cached_property
    def formats(self) -> list[FormatTable]:
        return [table for study in self.studies for table in format_tables(study, self.analysis)]

    @cached_property
    def faults(self) -> list[Fault]:
        return faults_of(self.analysis)

    @cached_property
    def misses(self) -> list[WordedMiss]:
        return worded_misses(self.analysis)

    @cached_property
    def skips(self) -> TextTable:
        return skips_of(self.analysis)

    @cached_property
    def changes(self) -> Changes | None:
        return Changes(compare_revisions(self.analysis)) if self.results.against else None

    @cached_property
    def colours(self) -> Colours:
        return colours_of(self.analysis)

    @property
    def index(self) -> str:
        """The stem of the index that lists it."""
        return index_of(self.stem)

    @property
    def byline(self) -> str:
        results = self.results
        cpus = " and ".join(dict.fromkeys(host.machine.cpu for host in results.hosts))
        text = counted(len(results.cases), "case")
        if cpus:
            text += f" on {cpus}"
        if results.commit:
            text += f", at commit {short_commit(results.commit)}"
        return f"{text}."

    @property
    def refusal(self) -> str:
        """Why this run cannot pass, whatever its rows say."""
        results = self.results
        failed = self.analysis.failed_rows
        for row in failed:
            if row.impl.not_loaded and not row.is_peer:
                return f"{row.label} could not be loaded: {row.impl.reason}"
        if self.changes and self.changes.doubt:
            return self.changes.doubt
        compares_nothing = self.changes and not self.changes.comparison.has_times
        if compares_nothing and not results.shard and not any(row.is_under_test for row in failed):
            return f"no function was timed both now and at {results.against}"
        return ""

    @cached_property
    def omissions(self) -> list[str]:
        """The rows that were skipped or are not ranked, which every summary opens with."""
        return list(filter(None, [skip_notice(self.analysis), thread_notice(self.analysis)]))

    @property
    def notices(self) -> list[str]:
        results, shard = self.results, self.results.shard
        notices = []
        if results.partial:
            notices.append(f"A partial run ({results.partial}).")
        if shard:
            notices.append(f"Shard {shard.number} of {shard.count}.")
        notices += machine_facts.trouble_notices(results.hosts)
        if any(case.has_contended_threads for case in self.analysis.timed):
            notices.append("That slows rows with several threads most, so they get no advice.")
        return notices

    @property
    def machines(self) -> list[MachineSection]:
        hosts = self.results.hosts
        return [
            MachineSection(
                name,
                machine_facts.describe(host.machine, host.versions),
                machine_facts.bandwidth_table(host.machine),
            )
            for name, host in zip(machine_facts.host_names(hosts), hosts, strict=True)
        ]

    @cached_property
    def charts(self) -> dict[str, Chart]:
        """By file name."""
        charts = charts_of(self.analysis, self.tables, self.studies, self.colours)
        return {f"{self.stem}{CHART}{number}.svg": chart for number, chart in enumerate(charts, 1)}

    def files(self, templates: Templates) -> dict[str, bytes]:
        pages = {
            f"{self.stem}.{kind}": templates.render(f"report.{kind}.j2", report=self) + REPORT_MARK
            for kind in ("html", "md")
        }
        charts = {
            name: templates.render("chart.svg.j2", chart=chart) + REPORT_MARK
            for name, chart in self.charts.items()
        }
        return {**pages, f"{self.stem}.csv": render_csv(self.analysis.rows).encode(), **charts}

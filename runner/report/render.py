"""A run's files, as bytes."""

from functools import cached_property, partial

from qrun.runner.analyse.advice import Advice, recommend
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.comparing import compare_revisions, short_commit
from qrun.runner.analyse.expectations import Miss, misses_of
from qrun.runner.analyse.schemes import Study, studies_of
from qrun.runner.core.records import Results
from qrun.runner.core.units import counted
from qrun.runner.report import machine_facts
from qrun.runner.report.changes import Changes
from qrun.runner.report.charts import charts_of
from qrun.runner.report.charts.geometry import Chart, Colours, colours_of
from qrun.runner.report.columns import render_csv
from qrun.runner.report.format_tables import FormatTable, format_tables
from qrun.runner.report.notices import skip_notice, thread_notice
from qrun.runner.report.overview import overview_of
from qrun.runner.report.ownership import marked
from qrun.runner.report.tables import (
    Fault,
    Grid,
    Table,
    faults_of,
    rerun_command,
    skips_of,
    tables_of,
)
from qrun.runner.report.templating import Templates
from qrun.runner.results.naming import stem_of

CHART = ".chart-"


class Report:
    """Its attributes are what templates see as `report`. Each is worked out when first read."""

    def __init__(self, results: Results) -> None:
        self.results, self.stem = results, stem_of(results)
        self.analysis = Analysis(results)
        self.rerun = partial(rerun_command, self.analysis)

    @cached_property
    def advice(self) -> list[Advice]:
        return recommend(self.analysis)

    @cached_property
    def tables(self) -> list[Table]:
        return tables_of(self.analysis)

    @cached_property
    def overview(self) -> Grid:
        return overview_of(self.tables)

    @cached_property
    def studies(self) -> list[Study]:
        return studies_of(self.analysis)

    @cached_property
    def formats(self) -> list[FormatTable]:
        return [table for study in self.studies for table in format_tables(study, self.analysis)]

    @cached_property
    def faults(self) -> list[Fault]:
        return faults_of(self.analysis)

    @cached_property
    def misses(self) -> list[Miss]:
        return misses_of(self.analysis)

    @cached_property
    def skips(self) -> Grid:
        return skips_of(self.analysis)

    @cached_property
    def changes(self) -> Changes | None:
        return Changes(compare_revisions(self.analysis)) if self.results.against else None

    @cached_property
    def colours(self) -> Colours:
        return colours_of(self.analysis)

    @property
    def byline(self) -> str:
        results = self.results
        cpus = " and ".join(dict.fromkeys(host.machine.cpu for host in results.hosts))
        text = counted(len(results.cases), "case") + f" on {cpus}" * bool(cpus)
        return text + f", at commit {short_commit(results.commit)}" * bool(results.commit) + "."

    @property
    def refusal(self) -> str:
        """Why this run cannot pass, whatever its rows say."""
        results = self.results
        for _, impl in results.failures():
            if (impl.ours or impl.compared_with) and impl.not_loaded:
                return f"{impl.label} could not be loaded: {impl.reason}"
        if self.changes and self.changes.doubt:
            return self.changes.doubt
        is_idle = self.changes and not self.changes.comparison.has_times
        if is_idle and not results.shard and not any(impl.ours for _, impl in results.failures()):
            return f"no function was timed both now and at {results.against}"
        return ""

    @cached_property
    def omissions(self) -> list[str]:
        """The rows that were skipped or are not ranked, which every summary opens with."""
        return list(filter(None, [skip_notice(self.analysis), thread_notice(self.analysis)]))

    @property
    def notices(self) -> list[str]:
        results, shard = self.results, self.results.shard
        notices = [f"A partial run ({results.partial})."] * bool(results.partial)
        notices += [f"Shard {shard.number} of {shard.count}."] if shard else []
        for name, host in zip(self._host_names, results.hosts, strict=True):
            notices += [
                f"{name or 'The machine'} was {trouble}." for trouble in host.conditions.troubles()
            ]
        if any(entry.is_crowded for entry in self.analysis.timed):
            notices.append(
                "That slows rows with several threads most, so their losses get no advice."
            )
        return notices

    @property
    def _host_names(self) -> list[str]:
        count = len(self.results.hosts)
        return [f"Machine {number + 1}" * (count > 1) for number in range(count)]

    @property
    def machines(self) -> list[tuple[str, dict[str, str], object]]:
        """Each one's name, its facts and its table of bandwidths."""
        return [
            (
                name,
                machine_facts.describe(host.machine, host.versions),
                machine_facts.bandwidth_table(host.machine),
            )
            for name, host in zip(self._host_names, self.results.hosts, strict=True)
        ]

    @cached_property
    def charts(self) -> dict[str, Chart]:
        """By file name."""
        charts = charts_of(self.analysis, self.tables, self.studies, self.colours)
        return {f"{self.stem}{CHART}{number}.svg": chart for number, chart in enumerate(charts, 1)}

    def files(self, templates: Templates) -> dict[str, bytes]:
        pages = {
            f"{self.stem}.{kind}": marked(templates.render(f"report.{kind}.j2", report=self))
            for kind in ("html", "md")
        }
        charts = {
            name: marked(templates.render("chart.svg.j2", chart=chart))
            for name, chart in self.charts.items()
        }
        return {**pages, f"{self.stem}.csv": render_csv(self.analysis.rows).encode(), **charts}

"""The pictures, chosen by what the suite varies. templates/charts.svg.j2 draws them."""

from collections.abc import Sequence

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.analyse.schemes import FormatStudy
from qrun.runner.report.charts.colours import Colours
from qrun.runner.report.charts.formats import format_charts
from qrun.runner.report.charts.geometry import Chart
from qrun.runner.report.charts.heat_map import heat_map
from qrun.runner.report.charts.roofline import roofline
from qrun.runner.report.charts.sizes import (
    throughput_chart,
    throughput_sweeps,
    time_chart,
    time_sweeps,
)
from qrun.runner.report.charts.speedups import speedup_chart
from qrun.runner.report.tables import TimingTable

MOST_OF_A_KIND = 6


def _chart_of_table(table: TimingTable, drawn: set[MeasuredCase], colours: Colours) -> Chart | None:
    if chart := heat_map(table, colours):
        return chart
    is_drawn = all(line.case in drawn for line in table.lines if line.case.timed)
    return None if is_drawn else speedup_chart(table, colours)


def charts_of(
    analysis: Analysis,
    tables: Sequence[TimingTable],
    studies: Sequence[FormatStudy],
    colours: Colours,
) -> list[Chart]:
    by_format = format_charts(studies, analysis, colours)[:MOST_OF_A_KIND]
    times = [
        time_chart(sweep, analysis, colours) for sweep in time_sweeps(analysis, MOST_OF_A_KIND)
    ]
    sweeps = throughput_sweeps(analysis, MOST_OF_A_KIND)
    throughputs = [throughput_chart(sweep, analysis, colours) for sweep in sweeps]
    drawn = {case for sweep in sweeps for case in sweep}
    longest = sorted(tables, key=lambda table: -len(table.lines))[:MOST_OF_A_KIND]
    by_table = [chart for table in longest if (chart := _chart_of_table(table, drawn, colours))]
    # So that charts side by side are alike in size.
    by_table.sort(key=lambda chart: (chart.is_wide, chart.height))
    charts = [*times, *by_format, *throughputs, roofline(analysis, colours), *by_table]
    return [chart for chart in charts if chart]

"""The pictures, chosen by what the suite varies. templates/charts.svg.j2 draws them."""

from collections.abc import Sequence

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.schemes import Study
from qrun.runner.report.charts.formats import format_charts
from qrun.runner.report.charts.geometry import Chart, Colours
from qrun.runner.report.charts.heat_map import heat_map
from qrun.runner.report.charts.roofline import roofline
from qrun.runner.report.charts.speedups import speedup_chart
from qrun.runner.report.charts.throughput import size_charts
from qrun.runner.report.tables import Table

MOST_OF_A_KIND = 6


def charts_of(
    analysis: Analysis, tables: Sequence[Table], studies: Sequence[Study], colours: Colours
) -> list[Chart]:
    by_size, drawn = size_charts(analysis, colours, MOST_OF_A_KIND)
    by_table = (
        heat_map(table, colours)
        or (
            None
            if all(line.entry in drawn for line in table.lines if line.entry.timed)
            else speedup_chart(table, colours)
        )
        for table in sorted(tables, key=lambda table: -len(table.lines))[:MOST_OF_A_KIND]
    )
    by_format = format_charts(studies, analysis, colours)[:MOST_OF_A_KIND]
    others = sorted(
        filter(None, by_table), key=lambda chart: chart.height
    )  # neighbours alike in height
    return [*by_format, *by_size, *filter(None, [roofline(analysis, colours)]), *others]

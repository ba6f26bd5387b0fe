"""The tab-separated table of libnd4j's benchmarks."""

import csv
import io
import zlib
from collections.abc import Sequence
from itertools import accumulate
from operator import mul

from qrun.runner.analyse.rows import Row
from qrun.runner.report.caveats import caveats_of
from qrun.runner.report.columns import COLUMNS, spreadsheet_cell
from qrun.runner.report.render import Report

TIMES = {
    "avg": "mean_ns",
    "median": "median_ns",
    "min": "min_ns",
    "max": "max_ns",
    "stdev": "stdev_ns",
}
HEADINGS = (
    "TestName",
    "OpNum",
    "Warmup",
    "NumIter",
    "DataType",
    "Inplace",
    "Shape",
    "Strides",
    "Axis",
    "Orders",
)


def _strides(shape: Sequence[int], order: str, step: int) -> str:
    fastest_first = shape[::-1] if order == "C" else shape
    strides = list(accumulate(fastest_first, mul, initial=step))[:-1]
    return f"[{','.join(map(str, strides[::-1] if order == 'C' else strides))}]"


def _axes(row: Row, inputs: Sequence[tuple[int, ...]]) -> str:
    """The case's axes; or for a broadcast, the axes that the second input spans."""
    if axes := row.keys.axes:
        return "ALL" if axes == "all" else f"[{','.join(map(str, axes))}]"
    if len(inputs) == 2 and inputs[0] != inputs[1]:
        first, second = (shape[::-1] for shape in inputs)
        if len(second) <= len(first) and all(
            n in (1, m) for n, m in zip(second, first, strict=False)
        ):
            spanned = sorted(
                len(first) - 1 - from_end for from_end, length in enumerate(second) if length > 1
            )
            return f"[{','.join(map(str, spanned))}]" if spanned else "N/A"
    return "N/A"


def _line(row: Row) -> list[object]:
    case, keys = row.case, row.keys
    shapes = case.work.shapes if case.work else []
    count = max(len(shapes) - 1, 0)
    arrays = [
        (shape, keys.order_of(n), keys.stride_of(n))
        for n, shape in enumerate(shapes)
        if shape is not None
    ]
    inputs = [shape for shape in shapes[:count] if shape is not None]
    shown = inputs[:1] if len(set(inputs)) == 1 else inputs
    times = (COLUMNS[column](row) for column in TIMES.values())
    return [
        "; ".join([f"{case.id}/{row.label}", *caveats_of(row)]),
        zlib.crc32(keys.op.encode()) % 100_000,
        case.warmup,
        COLUMNS["timed_calls"](row),
        "/".join(keys.dtypes),
        keys.is_in_place,
        "/".join(str(list(shape)) for shape in shown),
        "/".join(_strides(*array) for array in arrays),
        _axes(row, inputs),
        "/".join(order.lower() for _, order, _ in arrays),
        *(None if time is None else time / 1000 for time in times),
    ]


def render(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text, "excel-tab", lineterminator="\n")
    writer.writerow([*HEADINGS, *(f"{name} (us)" for name in TIMES)])
    writer.writerows(map(spreadsheet_cell, _line(row)) for row in report.analysis.rows if row.time)
    return text.getvalue()

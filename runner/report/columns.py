"""The columns of the CSV file and of `Results.rows()`. A new metric is one line here."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from qrun.runner.analyse.rows import Row
from qrun.runner.report.caveats import caveats_of

type Column = Callable[[Row], Any]
KEY_COLUMNS = {"ops": "op", "shapes": "shape", "dtypes": "dtype", "axes": "axis", "orders": "order"}


def _timed(figure: Column) -> Column:
    return lambda row: figure(row) if row.time else None


def _cycles(row: Row, nanoseconds: float | None) -> float | None:
    rate = None if row.keys.is_on_gpu else row.machine.limits.timestamp_hz
    return nanoseconds * 1e-9 * rate if rate and nanoseconds else None


def _bits(row: Row) -> float | None:
    return row.case.work.bits_per_value if row.case.work else None


def _per_32_values(column: str) -> Column:
    def figure(row: Row) -> float | None:
        cycles = _bits(row) and _cycles(row, COLUMNS[column](row))
        return 32 * cycles / row.elements if cycles and row.elements else None

    return figure


def _of_round_trip(name: str) -> Column:
    return lambda row: row.impl.fidelity and getattr(row.impl.fidelity, name)


def _share_of_limit(row: Row) -> float | None:
    """A row above the limit has no bound, but its share still shows how far above it is."""
    is_known = row.is_ranked and row.workload and row.workload.has_known_limit
    bound = row.bound or (row.exceeded_limit if is_known else None)
    return bound.share if bound else None


def _memory_per_element(row: Row) -> float | None:
    peak = row.impl.peak_memory_bytes
    return peak / row.elements if peak is not None and row.elements else None


COLUMNS: dict[str, Column] = {
    "threads": lambda row: row.case.threads,
    "params": lambda row: " ".join(f"{name}={value}" for name, value in row.case.params.items()),
    "format": lambda row: row.case.format,
    "machine": lambda row: row.case.host + 1,
    "cpu": lambda row: row.machine.cpu,
    "impl": lambda row: row.label,
    "status": lambda row: row.impl.status,
    "reason": lambda row: row.impl.reason,
    "median_ns": lambda row: row.time and row.time.value,
    "median_low_ns": lambda row: row.time and (row.time.low or None),
    "median_high_ns": lambda row: row.time and row.time.high,
    "mean_ns": _timed(lambda row: row.slices.mean),
    "min_ns": _timed(lambda row: row.slices.least),
    "max_ns": _timed(lambda row: row.slices.most),
    "stdev_ns": _timed(lambda row: row.slices.stdev),
    "speedup": lambda row: row.speedup and row.speedup.value,
    "speedup_low": lambda row: row.speedup and (row.speedup.low or None),
    "speedup_high": lambda row: row.speedup and row.speedup.high,
    "verdict": lambda row: row.verdict,
    "elements": lambda row: row.case.work and row.elements,
    "elements_per_s": lambda row: row.per_second(row.elements),
    "bytes_per_s": lambda row: row.bytes_per_s,
    "flops_per_s": lambda row: row.flops_per_s,
    "cycles": lambda row: _cycles(row, row.time.value if row.time else None),
    "min_cycles_per_32": _per_32_values("min_ns"),
    "mean_cycles_per_32": _per_32_values("mean_ns"),
    "float32_bytes_per_s": lambda row: _bits(row) and row.per_second(4 * row.elements),
    "packed_bytes_per_s": lambda row: row.per_second((_bits(row) or 0) / 8 * row.elements),
    "bits_per_value": _bits,
    **{name: _of_round_trip(name) for name in ("same_bytes", "mse", "psnr_db", "snr_db", "cosine")},
    "bound": lambda row: row.bound and row.bound.name,
    "share_of_limit": _share_of_limit,
    "peak_memory_bytes": lambda row: row.impl.peak_memory_bytes,
    "memory_per_element": _memory_per_element,
    "max_abs_error": lambda row: row.impl.max_abs_error,
    "max_rel_error": lambda row: row.impl.max_rel_error,
    "compile_s": lambda row: row.impl.compile_s,
    "payback_calls": lambda row: row.payback_calls,
    "vectorized": lambda row: row.impl.vectorized,
    "threads_seen": lambda row: " ".join(
        f"{pool}={count}" for pool, count in row.impl.threads.items()
    ),
    "replicates": _timed(lambda row: len(row.impl.replicates)),
    "timed_calls": _timed(lambda row: row.slices.calls),
    "lower_precision": lambda row: row.impl.lower_precision or None,
    "compared_share": lambda row: row.impl.compared_share,
    "excess_cores": lambda row: row.impl.excess_cores,
    "overflow": lambda row: row.overflow or None,
    "note": lambda row: "; ".join(caveats_of(row)) or None,
}


def _of_key(key: str) -> Column:
    if key == "inplace":
        return lambda row: row.keys.is_in_place
    return lambda row: row.case.keys.get(key)


@cache
def _all_columns(*keys: str) -> dict[str, Column]:
    """Those that name the case, one for each of these sweep keys, and then `COLUMNS`."""
    return {
        "case": lambda row: row.case.id,
        "benchmark": lambda row: row.case.benchmark,
        **{KEY_COLUMNS.get(key, key): _of_key(key) for key in keys},
        **COLUMNS,
    }


def _finite(figure: Any) -> Any:
    return None if figure == math.inf else figure


def as_record(row: Row) -> dict[str, Any]:
    return {name: _finite(column(row)) for name, column in _all_columns(*row.case.keys).items()}


def spreadsheet_cell(value: Any) -> Any:
    if isinstance(value, float):
        text = f"{value:.7g}"
        return f"{float(text):.0f}" if "e+" in text else text
    if type(value) is int or (type(value) is str and value[:1].isalnum()):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    # A spreadsheet would run text that starts like a formula. A negative axis is only a number.
    is_formula = (
        isinstance(value, str)
        and value.lstrip().startswith(("=", "+", "-", "@"))
        and not re.fullmatch(r"-\d+", value)
    )
    return f"'{value}" if is_formula else value


def _cells(figures: Sequence[Any]) -> Iterable[Any]:
    """One column's cells. Its figures mostly repeat, so each distinct one is spelled once."""
    spelt = {figure: spreadsheet_cell(figure) for figure in set(figures) - {math.inf}}
    return map(spelt.get, figures)


def render_csv(rows: Sequence[Row]) -> str:
    columns = _all_columns(*(rows[0].case.keys if rows else [*KEY_COLUMNS, "inplace"]))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*(_cells(list(map(c, rows))) for c in columns.values()), strict=True))
    return text.getvalue()

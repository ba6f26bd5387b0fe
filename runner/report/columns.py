"""The columns of the CSV file and of `Results.rows()`. A new metric is one line here."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from qrun.runner.analyse.rows import Row

Column: TypeAlias = Callable[[Row], Any]
KEY_COLUMNS = {"ops": "op", "shapes": "shape", "dtypes": "dtype", "axes": "axis", "orders": "order"}


def _timed(figure: Column) -> Column:
    return lambda row: figure(row) if row.time else None


def _cycles(row: Row, nanoseconds: float | None) -> float | None:
    rate = row.machine.limits.timestamp_hz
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


def _memory_per_element(row: Row) -> float | None:
    peak = row.impl.peak_memory_bytes
    return peak / row.elements if peak is not None and row.elements else None


COLUMNS: dict[str, Column] = {
    "threads": lambda row: row.case.threads,
    "params": lambda row: " ".join(f"{name}={value}" for name, value in row.case.params.items()),
    "format": lambda row: row.case.format,
    "machine": lambda row: row.case.host + 1,
    "cpu": lambda row: row.machine.cpu,
    "impl": lambda row: row.impl.label,
    "status": lambda row: row.impl.status,
    "reason": lambda row: row.impl.reason,
    "median_ns": lambda row: row.time and row.time.value,
    "median_low_ns": lambda row: row.time and (row.time.low or None),
    "median_high_ns": lambda row: row.time and row.time.high,
    "mean_ns": _timed(lambda row: row.mean_and_stdev[0]),
    "min_ns": _timed(lambda row: min(r.minimum for r in row.impl.replicates)),
    "max_ns": _timed(lambda row: max(r.maximum for r in row.impl.replicates)),
    "stdev_ns": _timed(lambda row: row.mean_and_stdev[1]),
    "speedup": lambda row: row.speedup and row.speedup.value,
    "speedup_low": lambda row: row.speedup and (row.speedup.low or None),
    "speedup_high": lambda row: row.speedup and row.speedup.high,
    "verdict": lambda row: row.verdict,
    "elements": lambda row: row.case.work and row.elements,
    "elements_per_s": lambda row: row.per_second(row.elements),
    "bytes_per_s": lambda row: row.per_second(row.bytes_moved),
    "flops_per_s": lambda row: row.per_second(row.case.work.flops if row.case.work else None),
    "cycles": lambda row: _cycles(row, row.time.value if row.time else None),
    "min_cycles_per_32": _per_32_values("min_ns"),
    "mean_cycles_per_32": _per_32_values("mean_ns"),
    "float32_bytes_per_s": lambda row: _bits(row) and row.per_second(4 * row.elements),
    "packed_bytes_per_s": lambda row: row.per_second((_bits(row) or 0) / 8 * row.elements),
    "bits_per_value": _bits,
    **{name: _of_round_trip(name) for name in ("same_bytes", "mse", "psnr_db", "snr_db", "cosine")},
    "bound": lambda row: row.bound and row.bound.name,
    "share_of_limit": lambda row: row.bound and row.bound.share,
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
    "timed_calls": _timed(lambda row: sum(r.calls for r in row.impl.replicates)),
}


def as_record(row: Row) -> dict[str, Any]:
    keys = {KEY_COLUMNS.get(key, key): value for key, value in row.case.keys.items()}
    record: dict[str, Any] = {"case": row.case.id, "benchmark": row.case.benchmark, **keys}
    record["inplace"] = record["inplace"] == "true"
    for name, column in COLUMNS.items():
        figure = column(row)
        record[name] = None if figure == math.inf else figure
    return record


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


def render_csv(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        record = as_record(row)
        if not text.tell():
            writer.writerow(record)
        writer.writerow([v if v is None else spreadsheet_cell(v) for v in record.values()])
    if not text.tell():
        writer.writerow(["case", "benchmark", *KEY_COLUMNS.values(), "inplace", *COLUMNS])
    return text.getvalue()

"""Result files: JSON with one case to a line."""

import json
import math
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from qrun.runner.core.errors import QrunError
from qrun.runner.core.records import PATTERNS, CaseResult, Limits, Results

FORMAT = 1
# What reports and exports read.
FORMAT_KEYS = {
    "ops",
    "shapes",
    "dtypes",
    "axes",
    "orders",
    "strides",
    "inplace",
    "threads",
    "cache",
    "calls",
    "data",
}
CASE = TypeAdapter(CaseResult)
_RESULTS = TypeAdapter(Results)


def encode(results: Results) -> bytes:
    unknown = {"is_finished", "suite_locations"} if results.is_finished is None else set()
    fields = _RESULTS.dump_python(replace(results, cases=[]), exclude={"cases", *unknown})
    head = {"format": FORMAT, **fields}
    for machine in (host["machine"] for host in head["hosts"]):
        for record, key in ((machine, "gpu"), (machine["limits"], "numba_settings")):
            if not record[key]:  # so that an older file is written as it was read
                del record[key]
    lines = [f"{json.dumps(key)}: {json.dumps(value)},".encode() for key, value in head.items()]
    cases = b",\n".join(
        CASE.dump_json(case, exclude_defaults=True, by_alias=True) for case in results.cases
    )
    return b"\n".join([b"{", *lines, b'"cases": [', cases, b"]}\n"])


def load(path: str | Path) -> Results:
    """The results in a JSON file that a run wrote."""
    try:
        document = from_json(Path(path).read_bytes().removeprefix(BOM_UTF8))
    except OSError as error:
        raise QrunError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise QrunError(f"{path} is damaged, or is not a result file: {error}") from None
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise QrunError(f"{path} is not a qrun result file: it has no format version")
    if version > FORMAT:
        raise QrunError(
            f"{path} has format {version}, newer than this qrun's {FORMAT}; upgrade qrun"
        )
    try:
        results = _RESULTS.validate_python(document)
    except ValidationError as error:
        location = ".".join(map(str, error.errors()[0]["loc"]))
        raise QrunError(f"{path} is damaged: {location} is missing or invalid") from None
    if fault := next(_faults(results), None):
        raise QrunError(f"{path} is damaged: {fault}")
    if results.is_finished is None:
        _migrate_from_0_2(results)
    return results


def _migrate_from_0_2(results: Results) -> None:
    """Those files say only in a reason's first words that a function could not be loaded."""
    lacking = ("ModuleNotFoundError", "ImportError", "FileNotFoundError")
    for _, impl in results.failures():
        is_lacking = bool(impl.compared_with) and impl.reason.startswith(lacking)
        impl.not_loaded |= is_lacking or impl.reason.startswith("cannot import")


def _is_complete(limits: Limits) -> bool:
    if not (limits.rates or limits.working_sets):  # they could not be measured
        return True
    curves = [rates.bytes_per_s.get(pattern, []) for rates in limits.rates for pattern in PATTERNS]
    peaks = [
        rates.flops_per_s.get(dtype, 0)
        for rates in limits.rates
        for dtype in ("float32", "float64")
    ]
    figures = [*limits.working_sets, *peaks, *(rate for curve in curves for rate in curve)]
    lengths = {len(curve) for curve in curves}
    return lengths == {len(limits.working_sets) or None} and _are_positive(figures)


def _faults(results: Results) -> Iterator[str]:
    """What has the right types, but could not have been measured."""
    if not all(_is_complete(host.machine.limits) for host in results.hosts):
        yield "the machine's limits are incomplete"
    for case in results.cases:
        times = [
            figure
            for impl in case.impls
            for r in impl.replicates
            for figure in (r.slices, r.median, r.relative)
        ]
        if not (
            case.impls
            and case.keys.keys() >= FORMAT_KEYS
            and _are_positive(times)
            and case.margin >= 0
            and 0 <= case.host < len(results.hosts)
        ):
            yield f"the case {case.id!r} is incomplete"


def _are_positive(figures: list[float]) -> bool:
    return min(figures, default=1) > 0 and math.isfinite(sum(figures))

"""ggml's test-quantize-perf as a suite, and its four figures from the results."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from qrun.runner.analyse.analysis import grouped
from qrun.runner.api.python import run
from qrun.runner.api.results import Results
from qrun.runner.core.errors import QrunError, unknown
from qrun.runner.core.kernels import FORMATS, find_format
from qrun.runner.execute.scratch import Scratch
from qrun.runner.machine.inventory import installed_peers

SIZES = (4096, 65536, 655360, 65536000)
# ggml's name for each op, and qrun's.
OPS = {
    "quantize_row_q_reference": "quantize",
    "quantize_row_q": "quantize",
    "dequantize_row_q": "dequantize",
    "quantize_row_q_dot": "quantize_dot",
    "vec_dot_q": "vec_dot",
}
REFERENCE_OP = "quantize_row_q_reference"
MB, GB = 1024**2, 1024**3  # as ggml counts them
WARM_UPS = 5


def measure(
    sizes: Sequence[int],
    ops: Sequence[str],
    types: Sequence[str],
    offset: int,
    iterations: int | None,
) -> Results:
    for name in ops:
        if name not in OPS:
            raise QrunError(f"--op: {unknown('op', name, OPS)}")
    try:
        formats = [find_format(name).name for name in types] or list(FORMATS)
    except ValueError as error:
        raise QrunError(f"--type: {error}") from None
    libraries = ["numba", *(name for name in installed_peers() if name == "ggml")]
    rows = [
        {"name": name, "ops": op, "impls": "ggml_reference" if name == REFERENCE_OP else libraries}
        for name, op in OPS.items()
        if name in (ops or OPS)
    ]
    counts = {"iterations": iterations, "warmup": WARM_UPS} if iterations else {}
    benchmark = {
        "params": {"format": formats},
        "rows": rows,
        "shapes": sorted(sizes),
        "calls": "native",
        "offsets": offset,
        "data": "cosine",
    }
    suite = {"settings": {"memory": False, "timeout": "10min", **counts}, "benchmarks": [benchmark]}
    with Scratch() as scratch:
        path = scratch.path / "quantize-perf.yaml"
        path.write_text(json.dumps(suite))
        try:
            return run(path, out=None, quiet=True)
        except QrunError as error:
            raise QrunError(str(error).partition(": ")[2] or str(error)) from None


def _figures(row: dict[str, Any]) -> Iterator[str]:
    """As ggml defines them: throughput is by the mean time, and its quantized bytes are one row of
    the named type, even where the op writes or also reads a row of the partner's.
    """
    size, format = int(row["shape"]), find_format(row["format"])
    calls_per_s = 1e9 / row["mean_ns"]
    figures = [
        ("min cycles/32 vals", row["min_cycles_per_32"], ""),
        ("avg cycles/32 vals", row["mean_cycles_per_32"], ""),
        ("float32 throughput", 4 * size * calls_per_s / GB, " GB/s"),
        ("quantized throughput", format.packed_length(size) * calls_per_s / GB, " GB/s"),
    ]
    return (f"{label:21}: {value:9.2f}{unit}" for label, value, unit in figures if value)


def lines(results: Results) -> Iterator[str]:
    for format, of_format in grouped(results.rows(), lambda row: str(row["format"])).items():
        yield format
        for op, of_op in grouped(of_format, lambda row: str(row["benchmark"])).items():
            yield f"  {op}"
            for row in of_op:
                size = int(row["shape"])
                yield f"    {size} values ({4 * size / MB:.2f} MB), {row['impl']}"
                if row["status"] == "ok":
                    yield from (f"      {figure}" for figure in _figures(row))
                else:
                    yield f"      {row['status']}: {row['reason']}"
            yield ""

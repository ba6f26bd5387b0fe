"""Results with chosen times, for the tests of analysis and reports."""

from dataclasses import replace

from qrun.runner.api.results import Results
from qrun.runner.core.records import (
    PATTERNS,
    CaseResult,
    Conditions,
    Fidelity,
    Host,
    ImplResult,
    Limits,
    Machine,
    Rates,
    Replicate,
    Work,
)
from qrun.runner.report.tables import UNREMARKABLE

RATES = Rates(
    1,
    {pattern: [400e9, 200e9, 100e9, 20e9] for pattern in PATTERNS},
    {"float32": 100e9, "float64": 50e9},
)
LIMITS = Limits([2**14, 2**19, 2**23, 2**28], [RATES], 200.0, 2e9)
MACHINE = Machine(
    "Test CPU", ["avx2"], 1, {"L1": 2**15, "L2": 2**20, "L3": 2**24}, 2**34, "Linux", [], LIMITS
)


def impl(label, nanoseconds, noise=0.002, **facts):
    offsets = [noise * ((i * (len(label) + 4)) % 13 - 6) / 6 for i in range(12)]
    times = [nanoseconds * (1 + offset) for offset in offsets]
    replicates = [
        Replicate(i // 3, 7, 70, t, t, t * 0.99, t * 1.02, t * 0.01, t / 1000)
        for i, t in enumerate(times)
    ]
    return ImplResult(label, label not in ("numpy", "torch"), replicates=replicates, **facts)


def case(*impls, size=1000, op="exp", flops=None, benchmark="", **keys):
    """`flops` is for each element. By default a built-in op has one, and a user's is not counted."""
    if flops is None and ":" not in op:
        flops = 1
    values = UNREMARKABLE | {"ops": op, "shapes": str(size), "dtypes": "float32"} | keys
    work = Work(
        size, 4 * size, 4 * size, 8 * size, flops and flops * size, 4, shapes=[(size,), (size,)]
    )
    name = ":".join([op, str(size), *keys.values()])
    return CaseResult(
        name, benchmark, values, {}, int(values["threads"]), impls[0].label, 0.02, list(impls), work
    )


def quantized(scheme, bits, snr_db, nanoseconds=None, tensor="", size=1000, **facts):
    """Of values whose mean square is 1. Without an SNR, the scheme does not fit them."""
    row = ImplResult("numba", True, "skipped", "it does not fit")
    if snr_db is not None:
        fidelity = Fidelity(True, 10 ** (-snr_db / 10), None, snr_db, None, 1.0)
        row = impl("numba", nanoseconds or 1, fidelity=fidelity, max_abs_error=0.1)
        if not nanoseconds:
            row.replicates = []
    made = case(
        row, size=size, op="quantize", flops=0, data=f"m.npz#{tensor}" if tensor else "normal"
    )
    made.work.bits_per_value = bits
    schemes = {"params": {"format": scheme}, "scheme": scheme, "scheme_keys": ["format", "axes"]}
    return replace(
        made,
        id=f"{made.id}:{scheme}",
        tensor=tensor,
        tensor_file="m.npz" if tensor else "",
        **schemes,
        **facts,
    )


def results(*cases, name="made up", conditions=None, machine=MACHINE, numpy="2", **facts):
    host = Host(machine, {"numpy": numpy}, conditions or Conditions())
    return Results(name, ["s.yaml"], "", [host], list(cases), **facts)

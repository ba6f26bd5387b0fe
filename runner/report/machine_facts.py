"""The machine, its limits and its load as lines of text, for reports and for `qrun machine`."""

from collections.abc import Iterator, Mapping, Sequence

from qrun.runner.analyse.bounds import RAM, bandwidth
from qrun.runner.core.records import PATTERNS, Conditions, Host, Machine, Trouble
from qrun.runner.core.units import counted, format_bytes, format_cache, format_rate, format_time
from qrun.runner.machine.caches import working_set
from qrun.runner.report.tables import TextTable


def describe(machine: Machine, versions: Mapping[str, str]) -> dict[str, str]:
    limits = machine.limits
    lines = {
        "CPU": machine.cpu,
        "Usable cores": str(machine.cores),
        "Instruction sets": " ".join(machine.instruction_sets),
        "Caches, as one core sees them": ", ".join(
            f"{level} {format_cache(size)}" for level, size in machine.caches.items()
        ),
        "RAM": format_bytes(machine.ram_bytes),
        "OS": machine.os,
        "GPU": ", ".join(machine.gpus) or "none found",
        "Versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }
    if gpu := machine.gpu:
        memory, l2 = format_bytes(gpu.memory_bytes), format_cache(gpu.l2_bytes)
        peaks = (f"{format_rate(rate, 'FLOP')} in {name}" for name, rate in gpu.flops_per_s.items())
        lines["GPU"] = f"{gpu.name}, {memory}, L2 {l2}, driver for {gpu.driver}"
        speeds = (format_rate(rate, "B") for rate in (gpu.bytes_per_s, gpu.l2_bytes_per_s))
        lines["GPU bandwidth"] = "{} in memory, {} in L2".format(*speeds)
        lines["GPU's cheapest call"] = format_time(gpu.launch_ns, 2)
        lines["GPU arithmetic, without matrix units"] = ", ".join(peaks)
    if not limits.rates:
        return lines | {"Limits": "not measured, since that takes qrun's numba kernels"}
    lines["NumPy's cheapest call"] = format_time(limits.call_ns, 2)
    clock = limits.timestamp_hz
    lines["Timestamp counter"] = f"{clock / 1e9:.3g} GHz" if clock else "none"
    for rates in limits.rates:
        peaks = (
            f"{format_rate(rate, 'FLOP')} in {dtype}" for dtype, rate in rates.flops_per_s.items()
        )
        lines[f"Peak arithmetic, {counted(rates.threads, 'thread')}"] = ", ".join(peaks)
    doubts = ["while the machine was busy"] if limits.was_busy else []
    doubts += [f"under {setting}" for setting in limits.numba_settings]
    if doubts:
        lines["Note"] = (
            f"these limits were measured {' and '.join(doubts)}, so they may be low, and no result "
            "is given a bound or a share of them"
        )
    return lines


def trouble_text(trouble: Trouble, conditions: Conditions) -> str:
    """What follows "The machine was"."""
    match trouble:
        case Trouble.OTHER_PROGRAMS:
            return f"busy: other programs used {conditions.other_cores:.1f} cores"
        case Trouble.STOLEN_TIME:
            return f"busy: its host took {conditions.stolen_share:.0%} of the time"
        case Trouble.CPU_QUOTA:
            return f"throttled by a CPU quota {conditions.throttled_share:.0%} of the time"


def host_names(hosts: Sequence[Host]) -> list[str]:
    """A run's only machine needs no name."""
    return [""] if len(hosts) == 1 else [f"Machine {number + 1}" for number in range(len(hosts))]


def trouble_notices(hosts: Sequence[Host]) -> Iterator[str]:
    for name, host in zip(host_names(hosts), hosts, strict=True):
        for trouble in host.conditions.troubles():
            yield f"{name or 'The machine'} was {trouble_text(trouble, host.conditions)}."


def brief_conditions(conditions: Conditions) -> str:
    """Without how busy the machine was, since no two runs would agree in that."""
    texts = (
        trouble_text(trouble, conditions) if trouble is Trouble.CPU_QUOTA else "busy"
        for trouble in conditions.troubles()
    )
    return "; ".join(texts) or "quiet"


def bandwidth_table(machine: Machine) -> TextTable:
    rows = []
    for threads in (rates.threads for rates in machine.limits.rates):
        for level in (*machine.caches, RAM):
            size = working_set(level, machine.caches) * threads
            figures = [
                format_rate(bandwidth(machine, size, pattern, threads), "B") for pattern in PATTERNS
            ]
            rows.append([level, str(threads), *figures])
    return TextTable(["bandwidth", "threads", *PATTERNS], rows, keys=2)

"""What an implementation spends besides its calls: compiling, and memory."""

from collections.abc import Iterator

from qrun.runner.analyse.advice.phrases import scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.core.units import counted, format_bytes, format_count, format_duration
from qrun.runner.suite.functions import NUMBA


@rule
def compile_payback(analysis: Analysis) -> Iterator[Advice]:
    """For the fastest function of each op, at the largest size."""
    paying = [
        (e, row)
        for e in analysis.timed
        for row in e.timed.values()
        if row.payback_calls and row.impl.label != NUMBA
    ]
    for group in grouped(paying, lambda pair: pair[0].values["ops"]).values():
        entry, row = max(group, key=lambda pair: (pair[0].elements, pair[1].speedup))
        cost = f"{row.impl.label} takes {format_duration(row.impl.compile_s or 0)} to compile"
        payback = (
            f"{counted(row.payback_calls or 0, 'call')} of {format_count(entry.elements)} elements"
        )
        text = f"{cost}, and saves that over {entry.case.baseline} after {payback}"
        yield Advice(scope([entry], analysis, ["shapes"]), f"{text}.", 0.5, [entry])


@rule
def needless_allocation(analysis: Analysis) -> Iterator[Advice]:
    """Where one of ours allocates, and another implementation shows that it need not."""
    found = [
        (entry, row)
        for entry in analysis.timed
        if any(
            row.impl.peak_memory_bytes is not None and not row.allocates
            for row in entry.timed.values()
        )
        for row in entry.timed.values()
        if row.allocates and row.impl.ours and row.impl.label != entry.case.baseline
    ]
    for label, group in grouped(found, lambda pair: pair[1].impl.label).items():
        entries = [entry for entry, _ in group]
        most = format_bytes(max(row.impl.peak_memory_bytes or 0 for _, row in group))
        text = f"{label} allocates up to {most} a call, which another implementation does without"
        yield Advice(scope(entries, analysis), f"{text}.", 0.3, entries)

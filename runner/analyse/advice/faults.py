"""Wrong and failed results and unmet expectations, which come before all else."""

from collections.abc import Iterator

from qrun.runner.analyse.advice.phrases import labelled, listing, scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.expectations import misses_of
from qrun.runner.core.records import FAILED
from qrun.runner.core.units import counted

MOST_FAULTS = 4
VERBS = {"wrong": "is wrong", "error": "failed", "timeout": "timed out"}


@rule
def failures(analysis: Analysis) -> Iterator[Advice]:
    failed = [
        (e, row.impl)
        for e in analysis.entries
        for row in e.rows
        if row.impl.status in FAILED and not row.impl.compared_with
    ]
    groups = list(
        grouped(failed, lambda pair: (pair[0].field[0], pair[1].label, pair[1].status)).values()
    )
    groups.sort(key=lambda group: not group[0][1].ours)
    for place, group in enumerate(groups[:MOST_FAULTS]):
        entries, impl = [entry for entry, _ in group], group[0][1]
        example = "" if len({impl.reason for _, impl in group}) == 1 else ", for example"
        what = f"{impl.label} {VERBS[impl.status]} and is not ranked{example}"
        text = f"{what}: {impl.reason}".rstrip(".")
        yield Advice(
            scope(entries, analysis), f"{text}.", MOST_FAULTS - place, entries, is_fault=True
        )
    if rest := [pair for group in groups[MOST_FAULTS:] for pair in group]:
        names = (f"{impl.label} in {labelled('ops', e.values['ops'])}" for e, impl in rest)
        text = f"Also wrong or failed: {listing(names)}."
        yield Advice("", text, 0, [entry for entry, _ in rest], is_fault=True)


@rule
def unmet_expectations(analysis: Analysis) -> Iterator[Advice]:
    if misses := misses_of(analysis):
        more = f"; {counted(len(misses) - 1, 'other expectation')} missed too" * bool(misses[1:])
        entries = list(dict.fromkeys(entry for miss in misses for entry in miss.entries))
        yield Advice("", f"{misses[0].text}{more}.", 0, entries, is_fault=True)

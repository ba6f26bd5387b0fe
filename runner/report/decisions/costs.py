"""What a choice costs, and what to use instead, as parts of a sentence."""

from typing import NamedTuple

from qrun.runner.analyse.decisions.costs import (
    Allocates,
    Compiles,
    Cost,
    DiffersOnNan,
    LessAccurate,
    OverwritesInput,
)
from qrun.runner.core.units import format_bytes, format_decibels, format_duration
from qrun.runner.report.caveats import error_text
from qrun.runner.report.phrases import count_range, listing
from qrun.runner.report.prose import Prose

SMALL_RESULTS = 1e-3  # an error in results this small would look harmless without their size


class CostWords(NamedTuple):
    only_if: Prose = ""  # for a cost in the results: what must be acceptable
    merit: Prose = ""  # with `only_if`: what to say of the alternative, after its name
    but: Prose = ""  # for any other cost: a clause that also names the alternative


def _accuracy(cost: LessAccurate, dtype_count: int) -> CostWords:
    if cost.rows[0].impl.fidelity:
        mine, theirs = (
            format_decibels(min(row.snr_db or 0 for row in rows))
            for rows in (cost.rows, cost.alternatives_rows)
        )
        return CostWords(f"an SNR of {mine} will do", f"whose SNR is {theirs}")
    error = error_text(cost.rows)
    works = (row.case.work for row in cost.rows)
    if 0 < (largest := max((w.largest_result or 0) if w else 0 for w in works)) < SMALL_RESULTS:
        error += f" in values up to {largest:.2g}"
    dtypes = dict.fromkeys(row.case.keys["dtypes"] for row in cost.rows)
    if len(dtypes) < dtype_count:
        error += f" for {listing(dtypes, conjunction='or')}"
    if not cost.has_true_errors:  # nothing more exact shows which is nearer the truth
        return CostWords(f"results may differ from the reference's by {error}")
    theirs = error_text(cost.alternatives_rows)
    merit = "which is exact" if theirs == "0" else f"whose error is {theirs}"
    return CostWords(f"an error of {error} will do", merit if theirs else "")


def _memory(cost: Allocates, alternative: Prose) -> CostWords:
    mine, theirs = (
        max(row.impl.peak_memory_bytes or 0 for row in rows)
        for rows in (cost.rows, cost.alternatives_rows)
    )
    words = f"allocates up to {format_bytes(mine)} a call"
    if any(row.allocates for row in cost.alternatives_rows):
        return CostWords(but=t"{words}, against {format_bytes(theirs)} for {alternative}")
    return CostWords(but=t"{words}, which {alternative} avoids")


def _compiling(cost: Compiles, alternative: Prose) -> CostWords:
    seconds = format_duration(max(row.impl.compile_s or 0 for row in cost.rows))
    counts = [count for count in cost.calls_to_overtake if count is not None]
    calls = f"{count_range(counts)} calls{', if ever' if len(counts) < len(cost.rows) else ''}"
    words = t"takes {seconds} to compile, and overtakes {alternative} only after {calls}"
    return CostWords(but=words)


def cost_words(cost: Cost, alternative: Prose, dtype_count: int) -> CostWords:
    """`dtype_count` is how many dtypes the whole order speaks of."""
    match cost:
        case LessAccurate():
            return _accuracy(cost, dtype_count)
        case DiffersOnNan() if any(row.impl.differs_on_nan for row in cost.rows):
            return CostWords("your data has no NaN, on which its result differs")
        case DiffersOnNan():
            return CostWords("your data has no NaN, which it assumes and could not be tried on")
        case OverwritesInput():
            return CostWords(but=t"overwrites its input, which {alternative} does not")
        case Allocates():
            return _memory(cost, alternative)
        case Compiles():
            return _compiling(cost, alternative)
    raise NotImplementedError(f"the cost {type(cost).__name__} has no words")

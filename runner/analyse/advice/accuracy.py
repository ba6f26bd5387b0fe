"""Speed that was bought with accuracy."""

import math
from collections.abc import Iterator, Sequence

from qrun.runner.analyse.advice.phrases import importance, labelled, listing, ratios, scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.analyse.bounds import is_users_op
from qrun.runner.analyse.caveats import error_text
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import verdict_of
from qrun.runner.core.units import format_decibels
from qrun.runner.suite.functions import REFERENCE

WORSE, WORSE_MSE = 8, 1.25
ROUNDING_ULPS = 8  # so many units in the last place are rounding, not a trade
DOUBLE_EPSILON = 2**-52
NARROW_EPSILONS = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-23, "complex64": 2**-23}


def _epsilon(entry: Entry) -> float:
    """Of the case's coarsest dtype. NumPy takes integers and bool to float64."""
    dtypes = entry.values["dtypes"].split("/")
    return max(NARROW_EPSILONS.get(dtype, DOUBLE_EPSILON) for dtype in dtypes)


def _has_yardstick(entry: Entry) -> bool:
    """Whether errors are against something more exact than the reference's own result.

    If they are not, the reference has no error, and a better function shows the reference's.
    """
    is_narrow, is_builtin = _epsilon(entry) > DOUBLE_EPSILON, not is_users_op(entry.case)
    errors = {row.impl.label: row.impl.max_abs_error for row in entry.rows}
    if 0 in errors.values():
        return is_narrow and is_builtin
    names = REFERENCE, labelled("ops", entry.values["ops"])
    return is_narrow or is_builtin or any(errors.get(name) for name in names)


def _is_beyond_rounding(entry: Entry, row: Row) -> bool:
    """By the result's largest value, since rounding makes a relative error large beside a zero."""
    error, work = row.impl.max_abs_error or 0, entry.case.work
    size = work.largest_result if work else None
    if size is None:
        size = max(error / (row.impl.max_rel_error or math.inf), 1)
    # Without a yardstick the reference's own rounding is in the figure, however much that is.
    # So only results that differ in half of their digits are worth a word.
    epsilon = _epsilon(entry)
    return error > size * (ROUNDING_ULPS * epsilon if _has_yardstick(entry) else math.sqrt(epsilon))


def _is_further_off(entry: Entry, row: Row, rival: Row) -> bool:
    own, theirs = row.impl, rival.impl
    if own.fidelity and theirs.fidelity:
        # Matching the reference is as accurate as the scheme is.
        return not own.fidelity.same_bytes and (own.fidelity.mse or 0) > WORSE_MSE * (
            theirs.fidelity.mse or math.inf
        )
    if own.max_abs_error is None or theirs.max_abs_error is None:
        return False
    is_worse = own.max_abs_error > WORSE * theirs.max_abs_error
    return is_worse and _is_beyond_rounding(entry, row)


def _errors(rough: Sequence[Row], fine: Sequence[Row], has_yardstick: bool) -> str:
    """The rest of the sentence that says how much faster the first rows are."""
    if rough[0].impl.fidelity:
        snrs = (
            [fit.snr_db for row in side if (fit := row.impl.fidelity) and fit.snr_db is not None]
            for side in (rough, fine)
        )
        ours, theirs = (format_decibels(min(own, default=math.inf)) for own in snrs)
        return f" but less accurate, with an SNR down to {ours} against {theirs}"
    if has_yardstick:
        ours, theirs = error_text(rough), error_text(fine)
        extent = "of" if any(row.impl.compared_share for row in rough) else "up to"
        return f" but less accurate, with an error {extent} {ours} against {theirs}"
    return (
        f". Its results and the reference's are {error_text(rough)} apart, and nothing more exact "
        "shows which is nearer the truth"
    )


@rule
def faster_but_less_accurate(analysis: Analysis) -> Iterator[Advice]:
    """The fastest of a case, beside the fastest of those with a much smaller error."""
    trades = []
    for entry in analysis.timed:
        fastest, *others = sorted(entry.timed.values(), key=lambda row: row.time or ())
        better = next((row for row in others if _is_further_off(entry, fastest, row)), None)
        if better and verdict_of(fastest.over(better), entry.case.margin) == "faster":
            trades.append((entry, fastest, better))

    def kind(trade: tuple[Entry, Row, Row]) -> tuple[str, str, str, bool]:
        entry, row, _ = trade
        return entry.field[0], entry.values["dtypes"], row.impl.label, _has_yardstick(entry)

    for (_, _, fast, has_yardstick), group in grouped(trades, kind).items():
        entries, rough, fine = zip(*group, strict=True)
        gains = [row.over(other) for _, row, other in group]
        exact = listing((row.impl.label for row in fine), conjunction="or")
        errors = _errors(rough, fine, has_yardstick)
        text = f"{fast} is {ratios(gains)} faster than {exact}{errors}."
        yield Advice(
            scope(entries, analysis),
            text,
            1 + importance(gains) / 2,
            entries,
            winner=fast,
            loser=exact,
        )

"""Speed that was bought with accuracy."""

from collections.abc import Iterator

from qrun.runner.analyse.advice.phrases import importance, ratios, scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.analyse.rows import Row
from qrun.runner.statistics import verdict_of

WORSE, WORSE_MSE = 8, 1.25
# A few units in the last place are rounding, not a trade.
ROUNDING = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-23, "float64": 2**-52}


def _is_less_accurate(entry: Entry, row: Row, other: Row) -> bool:
    own, theirs = row.impl, other.impl
    if own.fidelity and theirs.fidelity:
        return (own.fidelity.mse or 0) > WORSE_MSE * (theirs.fidelity.mse or float("inf"))
    if own.max_abs_error is None or theirs.max_abs_error is None:
        return False
    rounding = max(ROUNDING.get(dtype, 0) for dtype in entry.values["dtypes"].split("/"))
    return (
        own.max_abs_error > WORSE * theirs.max_abs_error
        and (own.max_rel_error or 0) > WORSE * rounding
    )


def _error(rows: list[Row]) -> str:
    snrs = [
        row.impl.fidelity.snr_db
        for row in rows
        if row.impl.fidelity and row.impl.fidelity.snr_db is not None
    ]
    if snrs:
        return f"an SNR down to {min(snrs):.1f} dB"
    return f"an error up to {max(row.impl.max_abs_error or 0 for row in rows):.2g}"


@rule
def faster_but_less_accurate(analysis: Analysis) -> Iterator[Advice]:
    """The fastest of a case, beside the fastest of those that are more accurate."""
    trades = []
    for entry in analysis.timed:
        fastest, *others = sorted(entry.timed.values(), key=lambda row: row.time or ())
        better = next((row for row in others if _is_less_accurate(entry, fastest, row)), None)
        if better and verdict_of(fastest.over(better), entry.case.margin) == "faster":
            trades.append((entry, fastest, better))
    for (_, _, fast, exact), group in grouped(
        trades, lambda t: (t[0].field[0], t[0].values["dtypes"], t[1].impl.label, t[2].impl.label)
    ).items():
        entries, rough, fine = map(list, zip(*group, strict=True))
        gains = [row.over(other) for _, row, other in group]
        text = (
            f"{fast} is {ratios(gains)} faster than {exact} but less accurate, with "
            f"{_error(rough)} against {_error(fine).rpartition(' to ')[2]}"
        )
        yield Advice(
            scope(entries, analysis),
            f"{text}.",
            1 + importance(gains) / 2,
            entries,
            winner=fast,
            loser=exact,
        )

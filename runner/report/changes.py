"""A comparison as sentences and tables."""

from collections import Counter
from collections.abc import Sequence

from qrun.runner.analyse.comparing import VERDICTS, Change, Comparison
from qrun.runner.analyse.rows import Row
from qrun.runner.core.units import counted, format_ratio, format_time, plus_minus
from qrun.runner.report.tables import Grid, cell_of

HEADINGS = ("case", "implementation", "before", "after", "change", "verdict", "notes")


def _ratio(change: Change) -> str:
    if not change.speedup:
        return ""
    value = change.speedup.value
    ratio = format_ratio(max(value, 1 / value))
    way = "" if ratio == format_ratio(1) else " faster" if value > 1 else " slower"
    return f"{ratio}{way} {plus_minus(change.speedup.spread)}"


def _time(row: Row | None) -> str:
    """With as many digits as the change has, whatever the noise, so that the three agree."""
    return format_time(row.time.value) if row and row.time else cell_of(row).kind


def regression_text(change: Change) -> str:
    what = f"is {_ratio(change)}" if change.verdict == "slower" else "newly fails"
    return "; ".join([f"{change.row.case.id}: {change.row.impl.label} {what}", *change.notes])


def _untested_text(untested: Sequence[Change]) -> str:
    first = untested[0]
    others = f"; {counted(len(untested) - 1, 'more row')} could not either" * bool(untested[1:])
    return (
        f"{first.row.case.id}: {first.row.impl.label} may have regressed, since its times could "
        f"not be compared ({first.notes[0]}){others}"
    )


def _grid(changes: Sequence[Change]) -> Grid:
    rows = [
        [
            c.row.case.id,
            c.row.impl.label,
            _time(c.old),
            _time(c.new),
            _ratio(c),
            c.verdict,
            "; ".join(c.notes),
        ]
        for c in changes
    ]
    kinds = ["fault" if c.is_regression else "faster" * (c.verdict == "faster") for c in changes]
    return Grid(HEADINGS, rows, kinds).without_empty_columns()


class Changes:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.title = f"{comparison.new} against {comparison.old}"
        changes, regressions = comparison.changes, comparison.regressions
        counts = Counter(change.verdict for change in changes)
        tally = ", ".join(
            f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict]
        )
        if regressions:
            found = counted(len(regressions), "regression")
        elif not comparison.has_times:
            found = "No time of yours could be compared"
        elif comparison.untested:
            found = f"{len(comparison.untested):,} of your times could not be compared"
        else:
            found = "No regression"
        # Why a gate cannot pass, if no regression fails it already.
        self.doubt = (
            _untested_text(comparison.untested) if comparison.untested and not regressions else ""
        )
        self.headline = (
            "The new run is unfinished. " * bool(comparison.missing)
            + f"{found} in {counted(len(changes), 'row')}"
            + f": {tally}" * bool(tally)
            + "."
        )
        self.notices = [f"{caveat}." for caveat in comparison.caveats]
        if drift := comparison.drift:
            how = "faster" if drift.value > 1 else "slower"
            ratio = f"{format_ratio(max(drift, drift.inverse).value)} {plus_minus(drift.spread)}"
            self.notices.append(
                f"The unchanged peers moved too: they are {ratio} {how}, so the machine has "
                "changed."
            )
        self.notices += [
            f"{what} differs: {old} before, {new} after."
            for what, old, new in comparison.differences
        ]
        others = [c for c in changes if not c.is_regression]
        notable = [c.verdict not in ("tie", "unclear") or bool(c.notes) for c in others]
        self.regressions = _grid(regressions)
        self.notable = _grid(
            [c for c, is_notable in zip(others, notable, strict=True) if is_notable]
        )
        self.rest = _grid(
            [c for c, is_notable in zip(others, notable, strict=True) if not is_notable]
        )

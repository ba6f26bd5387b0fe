"""What qualifies a row's figures. It is said wherever they are shown, always in these words."""

from collections.abc import Collection, Iterable, Sequence

from qrun.runner.analyse.bounds import ARITHMETIC, Bound
from qrun.runner.analyse.rows import Row
from qrun.runner.core.units import significant


def error_text(rows: Collection[Row], digits: int = 2) -> str:
    """The largest error of these rows, or nothing if one of them has none."""
    errors = [row.impl.max_abs_error for row in rows if row.impl.max_abs_error is not None]
    if not errors or len(errors) < len(rows):
        return ""
    is_sampled = any(row.impl.compared_share is not None for row in rows)
    error = f"{max(errors):.{digits}g}"
    return f"at least {error}" if is_sampled else error


def precision_text(rows: Iterable[Row]) -> str:
    """Of those rows that have lower precision than their case, if any do."""
    imprecise = [row for row in rows if row.has_lower_precision]
    if not imprecise:
        return ""
    dtypes = " or ".join(dict.fromkeys(row.impl.lower_precision for row in imprecise))
    return f"lower precision ({dtypes}, max error {error_text(imprecise) or 'not known'})"


def cores_text(rows: Sequence[Row]) -> str:
    """Of the row that went furthest beyond its case's thread count."""
    row = max(rows, key=lambda row: (row.impl.excess_cores or 0) / row.case.threads)
    return f"kept {row.impl.excess_cores:.1f} cores busy with threads={row.case.threads}"


def overflow_text(row: Row) -> str:
    return f"{row.overflow} overflows" if row.overflow else ""


def limit_name(bound: Bound) -> str:
    return "peak arithmetic" if bound.name == ARITHMETIC else f"{bound.name} bandwidth"


def caveats_of(row: Row) -> list[str]:
    if row.impl.status != "ok":
        return []
    caveats = [overflow_text(row), precision_text([row])]
    if row.impl.excess_cores:
        caveats.append(f"not ranked: {cores_text([row])}")
    if row.exceeded_limit:
        caveats.append(f"above the machine's {limit_name(row.exceeded_limit)}")
    if (share := row.impl.compared_share) is not None:
        caveats.append(f"{significant(min(100 * share, 99), 2)}% of values compared")
    return list(filter(None, caveats))

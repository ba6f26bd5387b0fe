"""Where something holds, in words: `for float32 from 10,000 values up`."""

from collections.abc import Collection, Sequence

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.analyse.regions import (
    SIZE,
    Between,
    Box,
    Condition,
    OneOf,
    Region,
    Space,
    has_one_shape_each,
)
from qrun.runner.core.units import counted
from qrun.runner.report.phrases import NO_VALUE, joined, listing, settings

MOST_CONDITIONS = 4  # in a description that is spelled out


def _shape(text: str) -> str:
    return f"{int(text):,}" if text.isdecimal() else text


def _one_of(condition: OneOf) -> str:
    key, values = condition.attribute.name, condition.values
    match key:
        case "benchmark":
            quoted = (f'"{name}"' if name else "without a name" for name in values)
            return f"in benchmark {listing(quoted, conjunction='or')}"
        case "dtypes":
            return f"for {listing(values, conjunction='or')}"
        case "shapes":
            return f"at {listing(map(_shape, values), conjunction='or')}"
        case "machine":
            return f"on machine {listing(values, conjunction='or')}"
    if set(values) <= NO_VALUE:
        return f"without {key}"
    return f"with {settings(key, values)}"


def _between(condition: Between) -> str:
    """Sizes are given as shapes where the user wrote them so."""
    attribute, *ends, is_open_below, is_open_above, by_shape = condition
    prefix = unit = ""
    if attribute != SIZE:
        prefix = f"for {attribute.name} "
        least, most = (f"{case.record.dims.get(attribute.name, 0):,}" for case in ends)
        if least == most:
            return f"for {attribute.name}={least}"
    elif by_shape and all("x" in case.values["shapes"] for case in ends):
        least, most = (_shape(case.values["shapes"]) for case in ends)
    else:
        (least, most), unit = (f"{case.elements:,}" for case in ends), " values"
    if least == most:
        return f"at {least}{unit}"
    if is_open_below == is_open_above:
        return f"{prefix}from {least} to {most}{unit}"
    return f"{prefix}up to {most}{unit}" if is_open_below else f"{prefix}from {least}{unit} up"


def _box(box: Box) -> str:
    def position(condition: Condition) -> int:
        """Conditions that start with the same word come together, and sizes come last."""
        if isinstance(condition, Between):
            return 4 if condition.attribute == SIZE else 2
        return {"benchmark": 0, "dtypes": 1, "shapes": 4}.get(condition.attribute.name, 3)

    text = ""
    for condition in sorted(box, key=position):
        words = _between(condition) if isinstance(condition, Between) else _one_of(condition)
        preposition, _, rest = words.partition(" ")
        if preposition in ("with", "for") and preposition in text.split():
            words = f"and {rest}"
        text = joined(" ", text, words)
    return text


def is_spelled_out(region: Region) -> bool:
    """Most of the cases are told more simply by their number, unless a size is what parts them."""
    conditions = [condition for box in region.boxes for condition in box]
    is_most = 2 * len(region.cases) >= region.out_of
    has_sizes = any(isinstance(condition, Between) for condition in conditions)
    most = 1 if is_most and len(region.boxes) > 1 and not has_sizes else MOST_CONDITIONS
    return not region.undescribed and len(conditions) <= most


def region_text(region: Region) -> str:
    """Empty if it holds all the cases."""
    if is_spelled_out(region):
        return ", and also ".join(map(_box, region.boxes))
    text = f"in {len(region.cases):,} of {counted(region.out_of, 'case')}"
    if region.boxes and 2 * len(region.cases) < region.out_of:
        return f"{text}, such as {_box(region.boxes[0])}"
    return text


def sizes_text(cases: Collection[MeasuredCase]) -> str:
    """From the smallest of these cases to the largest."""
    least, most = (pick(cases, key=lambda case: case.elements) for pick in (min, max))
    return _between(Between(SIZE, least, most, False, False, has_one_shape_each(cases)))


def scope(cases: Sequence[MeasuredCase], analysis: Analysis, ignoring: Sequence[str] = ()) -> str:
    """The cases' ops, and what sets them apart from those ops' other cases.

    Keys that the rest of the sentence is about are given as `ignoring`, and are not named.
    """
    ops = {case.keys.op: analysis.op_names[case.keys.op] for case in cases}
    pool = analysis.timed if all(case.timed for case in cases) else analysis.cases
    # One case stands for all that differ from it in ignored keys alone.
    wanted = {case.identity_without(*ignoring): case for case in cases}
    among = {case.identity_without(*ignoring): case for case in pool if case.keys.op in ops}
    space = Space((among | wanted).values(), ["ops", *ignoring])
    where = region_text(space.region(list(wanted.values())))
    # The name of a user's op is also that of its reference, so it is given only where it tells.
    is_plain = where and cases[0].users_op and len(analysis.op_names) == 1
    return where[0].upper() + where[1:] if is_plain else joined(" ", listing(ops.values()), where)

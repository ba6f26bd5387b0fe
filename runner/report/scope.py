"""Names a set of cases in few words, by the values that set them apart from the run's others."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.core.units import counted
from qrun.runner.report.phrases import MOST_LISTED, key_value, key_values


class Description(NamedTuple):
    values: dict[str, list[str]]  # by key
    matching: Sequence[MeasuredCase]  # all the cases that have such values


def _describe(
    cases: Sequence[MeasuredCase], among: Sequence[MeasuredCase], keys: Iterable[str], most: int
) -> Description:
    """By each key that rules some of the other cases out with at most `most` values.

    The op is always named, and so is the dtype if there is just one.
    """
    chosen = {}
    for key in keys:
        values = dict.fromkeys(case.values.get(key, "") for case in cases)
        narrower = [case for case in among if case.values.get(key, "") in values]
        is_telling = len(narrower) < len(among) and len(values) <= most and "" not in values
        if key == "ops" or is_telling or (key == "dtypes" and len(values) == 1):
            chosen[key] = list(values)
            among = narrower
    return Description(chosen, among)


def scope(cases: Sequence[MeasuredCase], analysis: Analysis, ignoring: Sequence[str] = ()) -> str:
    """Such as `in layouts, add, float32`, with `(3 of 8 cases)` if the words fit more cases.

    Keys that the rest of the sentence is about are given as `ignoring`, and are not named.
    """
    cases = list(dict.fromkeys(cases))
    among = analysis.timed if all(case.timed for case in cases) else analysis.cases
    parts, benchmark = [], cases[0].record.benchmark
    in_benchmark = [case for case in among if case.record.benchmark == benchmark]
    if all(case.record.benchmark == benchmark for case in cases) and len(in_benchmark) < len(among):
        among = in_benchmark
        if benchmark:
            parts.append(f"in {benchmark}")
    keys = [k for k in dict.fromkeys(["ops", "dtypes", *analysis.varied_keys]) if k not in ignoring]

    def count_distinct(some: Sequence[MeasuredCase]) -> int:
        return len({case.identity_without(*ignoring) for case in some} if ignoring else some)

    # Lists of values are worth their length only where they make the description exact.
    brief, full = (_describe(cases, among, keys, most) for most in (1, MOST_LISTED + 1))
    wanted = count_distinct(cases)
    exact = next((d for d in (brief, full) if count_distinct(d.matching) == wanted), None)
    values, matching = exact or brief
    parts += (key_values(key, of_key) for key, of_key in values.items())
    has_lists = any(len({key_value(key, v) for v in of_key}) > 1 for key, of_key in values.items())
    text = ("; " if has_lists else ", ").join(parts)
    return text if exact else f"{text} ({len(cases)} of {counted(len(matching), 'case')})"

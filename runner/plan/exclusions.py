"""`exclude`: which cases an entry drops, and which entries and values drop none."""

from collections.abc import Iterable, Iterator
from typing import Any

from qrun.runner.core.errors import Location, Problem, quote
from qrun.runner.plan.build import Combination
from qrun.runner.plan.case import Case
from qrun.runner.plan.context import PlanContext
from qrun.runner.plan.tensor_patterns import with_each_tensor
from qrun.runner.suite.data import TensorFile
from qrun.runner.suite.merge import DATA, Group, Key, flattened
from qrun.runner.suite.model import Sweeps
from qrun.runner.suite.params import spell
from qrun.runner.suite.sweep_keys import SWEEP_KEYS
from qrun.runner.suite.sweeps import Sweep


class Exclusion:
    """One entry of `exclude`, applied to one row."""

    def __init__(self, entry: Sweeps, context: PlanContext) -> None:
        self.location = entry.location
        self.sweeps: dict[Key, Sweep[Any]] = flattened(entry)
        self.matched: set[tuple[Key, object]] = set()  # the keys and values of the dropped cases
        self._values = {key: set(sweep) for key, sweep in self.sweeps.items()}
        for data in self.sweeps.get(DATA, ()):
            if all(s.path in context.tensors for s in data if isinstance(s, TensorFile)):
                self._values[DATA].update(with_each_tensor(data, context))

    def drops(self, combination: Combination, case: Case) -> bool:
        for key, values in self._values.items():
            if values.isdisjoint(_values_of(key, combination, case)):
                return False
        for key in self._values:
            self.matched.update((key, value) for value in _values_of(key, combination, case))
        return bool(self._values)


def _values_of(key: Key, combination: Combination, case: Case) -> list[object]:
    """What an entry may list to match this case: the value as written, or in canonical form."""
    if key.group is None:
        return [getattr(combination.config, key.name), getattr(case.config, key.name)]
    named = case.params if key.group is Group.PARAMS else combination.dims
    return [named[key.name]] if key.name in named else []


def unused_exclusions(exclusions: Iterable[Exclusion]) -> Iterator[Problem]:
    """An entry that several rows share, as from `defaults`, need match in only one of them."""
    by_entry: dict[Location, list[Exclusion]] = {}
    for exclusion in exclusions:
        by_entry.setdefault(exclusion.location, []).append(exclusion)
    for location, in_rows in by_entry.items():
        matched = {pair for exclusion in in_rows for pair in exclusion.matched}
        if not matched:
            yield Problem(location, "warning: this entry of exclude matches no case")
            continue
        for key, sweep in in_rows[0].sweeps.items():
            if key == DATA:  # a file's patterns are checked against its tensors instead
                continue
            for value in sweep.listed():  # a range may well be wider than it need be
                if (key, value) not in matched:
                    text = spell(value) if key.group else SWEEP_KEYS[key.name].spell(value)
                    message = f"warning: exclude drops no case with {key} {quote(text)}"
                    yield Problem(sweep.location, message)

"""`exclude`: which cases an entry drops, and which entries and values drop none."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from qrun.runner.core.errors import Location, Problem, quote
from qrun.runner.plan.case import Case
from qrun.runner.plan.checks import with_tensors
from qrun.runner.plan.context import PlanContext
from qrun.runner.suite.data import TensorFile
from qrun.runner.suite.load import entries
from qrun.runner.suite.model import Section
from qrun.runner.suite.scalars import spell
from qrun.runner.suite.sweep_keys import SWEEP_KEYS


class Exclusion:
    """One entry, in one block."""

    def __init__(self, entry: Section, context: PlanContext) -> None:
        self.location, self.sweeps = entry.location, dict(entries(entry))
        self.wanted = {key: set(sweep) for key, sweep in self.sweeps.items()}
        for data in self.sweeps.get("data", ()):
            if all(s.path in context.tensors for s in data if isinstance(s, TensorFile)):
                self.wanted["data"].update(with_tensors(data, context))
        self.matched: set[tuple[str, Any]] = set()  # the keys and values of the dropped cases

    def drops(self, values: Mapping[str, Any], case: Case) -> bool:
        if any(own.isdisjoint(_forms(key, values, case)) for key, own in self.wanted.items()):
            return False
        self.matched.update((key, own) for key in self.wanted for own in _forms(key, values, case))
        return bool(self.wanted)


def _forms(key: str, values: Mapping[str, Any], case: Case) -> list[Any]:
    """A value matches as it was written or in its canonical form."""
    group, _, name = key.partition(".")
    if group == "params":
        return [case.params[name]] if name in case.params else []
    written = [values[key]] if key in values else []
    return written if name else [*written, getattr(case.config, key)]


def idle_among(exclusions: Iterable[Exclusion]) -> Iterator[Problem]:
    """An entry that several blocks share, as from `defaults`, need match in only one of them."""
    shared: dict[Location, list[Exclusion]] = {}
    for exclusion in exclusions:
        shared.setdefault(exclusion.location, []).append(exclusion)
    for location, alike in shared.items():
        if not (matched := {pair for own in alike for pair in own.matched}):
            yield Problem(location, "warning: this entry of exclude matches no case")
            continue
        for key, sweep in alike[0].sweeps.items():
            # A range may well overshoot, and a file's patterns are checked against its tensors.
            for value in sweep.listed() if key != "data" else ():
                if (key, value) not in matched:
                    spelt = quote(
                        SWEEP_KEYS[key].spell(value) if key in SWEEP_KEYS else spell(value)
                    )
                    yield Problem(
                        sweep.location, f"warning: exclude drops no case with {key} {spelt}"
                    )

"""Which cases `-k` and `--tag` select."""

from collections.abc import Sequence
from dataclasses import dataclass

from qrun.runner.plan.case import Case

LONG = "long"  # cases with this tag run only if --tag or their whole id selects them


@dataclass(frozen=True)
class Selection:
    texts: Sequence[str] = ()
    tags: Sequence[str] = ()

    def admits(self, case: Case) -> bool:
        """Whether the case's tags let it run. `narrow` then applies -k."""
        if self.tags:
            return any(tag in self.tags for tag in case.metadata.tags)
        return LONG not in case.metadata.tags or case.id in self.texts

    def narrow(self, plans: Sequence[Sequence[Case]]) -> list[list[Case]]:
        """A text picks the case with that id, or failing that those whose id contains it."""
        whole = {case.id for cases in plans for case in cases if case.id in self.texts}
        parts = [text for text in self.texts if text not in whole] if self.texts else [""]
        return [
            [c for c in cases if c.id in whole or any(p in c.id for p in parts)] for cases in plans
        ]

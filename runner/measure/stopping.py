"""How much more of a case to measure."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from qrun.runner.results.records import Replicate
from qrun.runner.statistics import Estimate, sampled_speedup, sampled_time, verdict_of
from qrun.runner.suite.settings import Settings
from qrun.runner.worker.sampling import MOST_REPLICATES, PLANNED_REPLICATES

PER_VISIT = 3  # also the fewest that give an interval worth having


class Progress(NamedTuple):
    replicates: Sequence[Replicate]
    spent: float


class NextVisit(NamedTuple):
    places: list[int]
    replicates: int
    fixed_calls: tuple[int, ...] = ()


def next_visit(progress: Mapping[int, Progress], settings: Settings) -> NextVisit | None:
    """`progress` holds the implementations that passed, the baseline first."""
    if not progress or (settings.time == 0 and settings.iterations is None):
        return None
    done = max(len(own.replicates) for own in progress.values())
    if settings.iterations is not None:
        planned = min(settings.iterations, PLANNED_REPLICATES)
        calls = tuple((settings.iterations + i) // planned for i in range(planned))[
            done : done + PER_VISIT
        ]
        return NextVisit(list(progress), len(calls), calls) if calls else None
    if not done:
        return NextVisit(list(progress), PER_VISIT)
    # One that has used up its own time drops out, and the others go on.
    lengthened = settings.time / MOST_REPLICATES if done >= PLANNED_REPLICATES else 0
    affordable = {
        place: int((settings.time - own.spent) / max(own.spent / done, lengthened))
        for place, own in progress.items()
        if len(own.replicates) == done
    }
    places = [place for place, count in affordable.items() if count >= 1]
    if not places:
        return None
    least = min(affordable[place] for place in places)
    if done >= PLANNED_REPLICATES and _is_settled(
        [progress[p].replicates for p in places], settings, 1 + least / done
    ):
        return None
    return NextVisit(places, min(PER_VISIT, least))


def _is_settled(active: Sequence[Sequence[Replicate]], settings: Settings, room: float) -> bool:
    """`room` is how many times the present replicates the budget allows."""
    wanted = math.log1p(settings.precision)
    usual = Settings()
    asks_for_more = settings.time > usual.time or settings.precision < usual.precision

    def is_done(estimate: Estimate, is_decided: bool) -> bool:
        is_out_of_reach = estimate.spread / math.sqrt(room) > wanted
        return estimate.spread <= wanted or (is_decided and is_out_of_reach and not asks_for_more)

    def is_decided(speedup: Estimate) -> bool:
        """A call is not left resting on an interval that barely excludes 1."""
        verdict = verdict_of(speedup, settings.margin)
        is_clear = abs(math.log(speedup.value)) > 2 * speedup.spread
        return verdict == "tie" or (verdict != "unclear" and is_clear)

    anchor, *others = active
    if not others:
        return is_done(sampled_time(anchor), is_decided=True)
    speedups = [sampled_speedup(other, anchor) for other in others]
    return all(is_done(speedup, is_decided(speedup)) for speedup in speedups)

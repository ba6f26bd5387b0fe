"""How much more of a case to measure."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from qrun.runner.core.records import Replicate
from qrun.runner.core.statistics import Estimate, sampled_speedup, sampled_time, verdict_of
from qrun.runner.suite.settings import Settings
from qrun.runner.worker.timing.sampling import MOST_REPLICATES, PLANNED_REPLICATES

PER_VISIT = 3  # also the fewest that give an interval worth having
# Under --against, a function that may have slowed gets this many times the usual time, until its
# interval, widened as a long suite will widen it, has settled the matter.
SUSPECTS_TIME, SUSPECTS_WIDENING = 4, 2


class Progress(NamedTuple):
    replicates: Sequence[Replicate]
    spent: float


class NextVisit(NamedTuple):
    impl_indices: list[int]
    replicates: int
    fixed_calls: tuple[int, ...] = ()


def next_visit(
    progress: Mapping[int, Progress], settings: Settings, pairs: Sequence[tuple[int, int]] = ()
) -> NextVisit | None:
    """`progress` holds those that passed, the baseline first. `pairs` are now and then."""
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
    active = {
        impl_index: own for impl_index, own in progress.items() if len(own.replicates) == done
    }

    def affordable_with(spent: float, budget: float) -> int:
        return int((budget - spent) / max(spent / done, lengthened))

    affordable = {
        impl_index: affordable_with(own.spent, settings.time) for impl_index, own in active.items()
    }
    suspects: list[int] = []
    for pair in pairs:
        if active.keys() >= set(pair):
            now, then = (active[impl_index] for impl_index in pair)
            is_suspect = _may_have_slowed(now, then, settings.margin)
            budget = settings.time * (SUSPECTS_TIME if is_suspect else 1)
            together = affordable_with(max(now.spent, then.spent), budget)
            affordable |= dict.fromkeys(pair, together)
            suspects += pair * (is_suspect and together >= 1)
    impl_indices = [impl_index for impl_index, count in affordable.items() if count >= 1]
    if not impl_indices:
        return None
    least = min(affordable[impl_index] for impl_index in impl_indices)
    if (
        not suspects
        and done >= PLANNED_REPLICATES
        and _is_settled([progress[p].replicates for p in impl_indices], settings, 1 + least / done)
    ):
        return None
    return NextVisit(impl_indices, min(PER_VISIT, least))


def _may_have_slowed(now: Progress, then: Progress, margin: float) -> bool:
    slowdown, allowed = sampled_speedup(then.replicates, now.replicates), math.log1p(margin)
    size = math.log(slowdown.value)
    return size - SUSPECTS_WIDENING * slowdown.spread <= allowed < size + slowdown.spread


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

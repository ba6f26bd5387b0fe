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
    """None once the case is done.

    `progress` holds the implementations that passed, by index, the baseline first. Under --against,
    each of `pairs` is the index of a function and that of its earlier version.
    """
    if not progress or (settings.time == 0 and settings.iterations is None):
        return None
    done = max(len(impl.replicates) for impl in progress.values())
    if settings.iterations is not None:
        calls = _calls_by_replicate(settings.iterations)[done : done + PER_VISIT]
        return NextVisit(list(progress), len(calls), calls) if calls else None
    if not done:
        return NextVisit(list(progress), PER_VISIT)
    # One that has used up its time drops out, and the others go on.
    active = {index: impl for index, impl in progress.items() if len(impl.replicates) == done}
    shortest_replicate_s = settings.time / MOST_REPLICATES if done >= PLANNED_REPLICATES else 0

    def replicates_left(spent: float, budget: float) -> int:
        return int((budget - spent) / max(spent / done, shortest_replicate_s))

    left = {index: replicates_left(impl.spent, settings.time) for index, impl in active.items()}
    has_suspects = False
    for pair in pairs:
        if active.keys() >= set(pair):
            now, then = (active[index] for index in pair)
            is_suspect = _may_have_slowed(now, then, settings.margin)
            budget = settings.time * (SUSPECTS_TIME if is_suspect else 1)
            left_for_both = replicates_left(max(now.spent, then.spent), budget)
            left |= dict.fromkeys(pair, left_for_both)
            has_suspects |= is_suspect and left_for_both >= 1
    going_on = [index for index, count in left.items() if count >= 1]
    if not going_on:
        return None
    least = min(left[index] for index in going_on)
    replicates = [progress[index].replicates for index in going_on]
    may_stop = done >= PLANNED_REPLICATES and not has_suspects
    if may_stop and _is_settled(replicates, settings, room=1 + least / done):
        return None
    return NextVisit(going_on, min(PER_VISIT, least))


def _calls_by_replicate(iterations: int) -> tuple[int, ...]:
    count = min(iterations, PLANNED_REPLICATES)
    return tuple((iterations + number) // count for number in range(count))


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

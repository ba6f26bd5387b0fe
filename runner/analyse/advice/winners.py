"""Which implementation is fastest, and from what size."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from qrun.runner.analyse.advice.phrases import importance, listing, plural, ratios, scope
from qrun.runner.analyse.advice.rule import Advice, rule
from qrun.runner.analyse.analysis import Analysis, Entry, grouped
from qrun.runner.core.statistics import Estimate, verdict_of
from qrun.runner.core.units import format_count
from qrun.runner.suite.functions import NUMBA

MOST_RUNS = 3  # a lead that changes more often than this is no story about size
OWN_KERNEL = "qrun's own numba kernel"
LEAST_WEIGHT = 1.0  # who wins is the first question, even when it is close


class Ranking(NamedTuple):
    leaders: tuple[str, ...]  # the fastest, and those not shown to be slower
    rival: str  # the fastest of the rest, if there are any
    is_tie: bool  # among the leaders, rather than too noisy to tell


class Outcome(NamedTuple):
    entry: Entry
    ranking: Ranking
    lead: Estimate  # of the slowest leader over the rival


def outcome_of(entry: Entry) -> Outcome:
    def gain(label: str, over: str) -> Estimate:
        return entry.timed[label].over(entry.timed[over])

    first = next(iter(entry.timed))
    order = sorted(entry.timed, key=lambda label: -gain(label, first).value)
    verdicts = {label: verdict_of(gain(order[0], label), entry.case.margin) for label in order[1:]}
    leaders = tuple(label for label in entry.timed if verdicts.get(label) != "faster")
    is_tie = all(verdicts.get(label, "tie") == "tie" for label in leaders)
    for rival in (label for label in order if label not in leaders):
        lead = min(gain(label, rival) for label in leaders)
        if verdict_of(lead, entry.case.margin) == "faster":
            return Outcome(entry, Ranking(leaders, rival, is_tie), lead)
    return Outcome(
        entry, Ranking(leaders, "", is_tie and len(leaders) == len(order)), Estimate(1.0, 0.0)
    )


def _claim(outcomes: Sequence[Outcome]) -> str:
    leaders, _, is_tie = outcomes[0].ranking
    rivals = list(dict.fromkeys(outcome.ranking.rival for outcome in outcomes))
    if not rivals[0]:
        return f"{listing(leaders)} tie" if is_tie else "it is too close to call"
    names = [OWN_KERNEL if rival == NUMBA else rival for rival in rivals]
    rival = names[0] if len(names) == 1 else f"the next fastest ({' or '.join(names)})"
    verb = plural(leaders, "is", "tie, and are" if is_tie else "are each")
    return f"{verb} {ratios([outcome.lead for outcome in outcomes])} faster than {rival}"


def _kind(outcome: Outcome) -> tuple[object, ...]:
    leaders, rival, is_tie = outcome.ranking
    return (leaders, bool(rival), is_tie) if rival or is_tie else ()


def _pool(outcome: Outcome) -> tuple[object, ...]:
    """Cases share a sentence if the same implementations, on as many threads, came out alike."""
    entry = outcome.entry
    own_benchmark = entry.case.benchmark if entry.field[0] else ""
    return _kind(outcome), entry.field, own_benchmark, entry.values["threads"], entry.machine


def _sizes(run: Sequence[Outcome], is_first: bool, is_last: bool) -> str:
    smallest, largest = (format_count(pick(o.entry.elements for o in run)) for pick in (min, max))
    if smallest == largest:
        return f"at {smallest} elements"
    if is_first or is_last:
        return f"up to {largest} elements" if is_first else f"from {smallest} elements up"
    return f"from {smallest} to {largest} elements"


def _weight(outcomes: Sequence[Outcome], among: int) -> float:
    """What holds in most of the suite comes first, and so does a loss of qrun's own."""
    leads = [outcome.lead for outcome in outcomes if len(outcome.ranking.leaders) == 1]
    is_loss = any(NUMBA in o.entry.timed and NUMBA not in o.ranking.leaders for o in outcomes)
    return LEAST_WEIGHT * (1 + is_loss + 3 * len(outcomes) / among) + (
        importance(leads) if leads else 0
    )


def _sides(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    leaders, rival, _ = outcomes[0].ranking
    return {"winner": listing(leaders), "loser": rival}


def _beside_peers(outcome: Outcome) -> tuple[object, ...]:
    """qrun's ties with peers make one sentence whoever the peer is, and so do its losses."""
    entry, (leaders, _, is_tie), _ = outcome
    others = [entry.timed[label] for label in leaders if label != NUMBA]
    if not (NUMBA in entry.timed and others and is_tie and all(row.is_peer for row in others)):
        return ()
    return NUMBA in leaders, entry.values["threads"], entry.machine


def _against_the_peers(outcomes: Sequence[Outcome], analysis: Analysis) -> Advice:
    entries = [outcome.entry for outcome in outcomes]
    leads, rivals = zip(*filter(None, (entry.lead_of(NUMBA) for entry in entries)), strict=True)
    peer = f"the fastest peer ({listing(sorted(set(rivals)), conjunction='or')})"
    where, weight = scope(entries, analysis), _weight(outcomes, len(analysis.timed))
    if NUMBA in outcomes[0].ranking.leaders:
        return Advice(
            where,
            f"{NUMBA} ties with {peer}.",
            weight,
            entries,
            winner=listing([NUMBA, *sorted(set(rivals))]),
        )
    text = f"{peer} is {ratios([lead.inverse for lead in leads])} faster than {OWN_KERNEL}."
    return Advice(where, text, weight, entries, winner=listing(sorted(set(rivals))), loser=NUMBA)


@rule
def winners(analysis: Analysis) -> Iterator[Advice]:
    outcomes = {entry: outcome_of(entry) for entry in analysis.timed if len(entry.timed) > 1}
    crossings = []
    for series in analysis.size_series:
        own = [outcomes[entry] for entry in series if entry in outcomes]
        runs = [list(run) for _, run in groupby(own, _kind)]
        if len(runs) <= MOST_RUNS and len({_kind(outcome) for outcome in own} - {()}) > 1:
            crossings.append(runs)
    for alike in grouped(
        crossings, lambda runs: tuple((_pool(r[0]), r[0].entry.elements, len(r)) for r in runs)
    ).values():
        runs = [[outcome for run in same for outcome in run] for same in zip(*alike, strict=True)]
        clauses = [f"{_sizes(run, run is runs[0], run is runs[-1])}, {_claim(run)}" for run in runs]
        told = [outcomes.pop(outcome.entry) for run in runs for outcome in run]
        entries = [outcome.entry for outcome in told]
        yield Advice(
            scope(entries, analysis, ["shapes"]),
            f"{'; '.join(reversed(clauses))}.",
            _weight(told, len(analysis.timed)),
            entries,
            **_sides(runs[-1]),
        )
    for group in grouped(outcomes.values(), _beside_peers).values():
        if _beside_peers(group[0]) and len(set(map(_kind, group))) > 1:
            yield _against_the_peers(group, analysis)
            for outcome in group:
                del outcomes[outcome.entry]
    for (kind, *_), group in grouped(outcomes.values(), _pool).items():
        entries = [outcome.entry for outcome in group]
        # Leaders too close to call are news only if they leave one of ours behind.
        leaders, rival, is_tie = group[0].ranking
        is_loss = rival and entries[0].timed[rival].impl.ours and len(leaders) > 1
        if kind and (is_tie or is_loss):
            yield Advice(
                scope(entries, analysis),
                f"{_claim(group)}.",
                _weight(group, len(analysis.timed)),
                entries,
                **_sides(group),
            )

"""Which implementation is fastest, and from what size."""

from collections.abc import Sequence

from qrun.runner.analyse.analysis import Analysis, Lead
from qrun.runner.analyse.findings.winners import (
    Crossover,
    KernelsLoseToPeers,
    KernelsTieWithPeers,
    Outcome,
    Winners,
)
from qrun.runner.core.units import format_count
from qrun.runner.report.phrases import (
    listed,
    listing,
    ratios,
    with_verb,
)
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Sentence, sentence_for
from qrun.runner.suite.functions import NUMBA

KERNELS_IN_FULL = "qrun's own numba kernel"  # for where they lose


def _who_wins(outcomes: Sequence[Outcome]) -> str:
    """For outcomes of one kind."""
    first = outcomes[0]
    if not first.runner_up:
        return f"{listing(first.leaders)} tie" if first.is_tie else "it is too close to call"
    runners_up = dict.fromkeys(outcome.runner_up for outcome in outcomes)
    names = [KERNELS_IN_FULL if label == NUMBA else label for label in runners_up]
    rival = names[0] if len(names) == 1 else f"the next fastest ({' or '.join(names)})"
    leaders = with_verb(first.leaders, "is", "tie, and are" if first.is_tie else "are each")
    return f"{leaders} {ratios([outcome.lead for outcome in outcomes])} faster than {rival}"


def _labels(outcomes: Sequence[Outcome]) -> list[str]:
    """Those that `_who_wins` names."""
    first = outcomes[0]
    if first.kind is None:
        return []
    return [*listed(first.leaders), *(o.runner_up for o in outcomes if o.runner_up)]


@sentence_for(Winners)
def winners(finding: Winners, analysis: Analysis) -> Sentence:
    outcomes = finding.outcomes
    return Sentence(scope(finding.cases, analysis), _who_wins(outcomes), _labels(outcomes))


def _sizes(outcomes: Sequence[Outcome], is_first: bool, is_last: bool) -> str:
    sizes = [outcome.case.elements for outcome in outcomes]
    smallest, largest = format_count(min(sizes)), format_count(max(sizes))
    if smallest == largest:
        return f"at {smallest} elements"
    if is_first:
        return f"up to {largest} elements"
    return f"from {smallest} elements up" if is_last else f"from {smallest} to {largest} elements"


@sentence_for(Crossover)
def crossover(finding: Crossover, analysis: Analysis) -> Sentence:
    ranges = finding.size_ranges
    text = "; ".join(
        f"{_sizes(outcomes, outcomes is ranges[0], outcomes is ranges[-1])}, {_who_wins(outcomes)}"
        for outcomes in reversed(ranges)
    )
    labels = [label for outcomes in ranges for label in _labels(outcomes)]
    return Sentence(scope(finding.cases, analysis, ["shapes"]), text, labels)


def _peers(leads: Sequence[Lead]) -> list[str]:
    return sorted({lead.rival for lead in leads})


@sentence_for(KernelsTieWithPeers)
def kernels_tie_with_peers(finding: KernelsTieWithPeers, analysis: Analysis) -> Sentence:
    peers = _peers(finding.leads)
    text = f"{NUMBA} ties with the fastest peer ({listing(peers, conjunction='or')})"
    return Sentence(scope(finding.cases, analysis), text, [NUMBA, *listed(peers)])


@sentence_for(KernelsLoseToPeers)
def kernels_lose_to_peers(finding: KernelsLoseToPeers, analysis: Analysis) -> Sentence:
    peers, gaps = _peers(finding.leads), [lead.speedup.inverse for lead in finding.leads]
    text = (
        f"the fastest peer ({listing(peers, conjunction='or')}) is {ratios(gaps)} faster than "
        f"{KERNELS_IN_FULL}"
    )
    return Sentence(scope(finding.cases, analysis), text, [NUMBA, *listed(peers)])

"""Runs every rule in findings/, and picks the findings that a report has room for."""

from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

from qrun.runner.analyse import findings
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings import Finding, Rule

MOST_FINDINGS = 5
# Each further finding of one rule has its weight multiplied by this once more, so that no rule
# crowds out the rest.
REPETITION = 0.6


class RankedFinding(NamedTuple):
    rule: str
    finding: Finding


def all_rules() -> list[Rule]:
    """In a fixed order, since that settles ties between findings of equal weight."""
    for module in iter_modules(findings.__path__):
        import_module(f"{findings.__name__}.{module.name}")
    return sorted(findings.RULES, key=lambda rule: rule.__module__)


def _repeats(finding: Finding, earlier: Finding) -> bool:
    is_same_topic = finding.topic is not None and finding.topic == earlier.topic
    return is_same_topic and set(finding.cases) <= set(earlier.cases)


def top_findings(analysis: Analysis, most: int = MOST_FINDINGS) -> list[RankedFinding]:
    """All the faults, and then the heaviest of the rest."""
    found = []
    for rule in all_rules():
        by_weight = sorted(rule(analysis), key=lambda finding: -finding.weight)
        for repeats, finding in enumerate(by_weight):
            weight = finding.weight * REPETITION**repeats
            found.append(RankedFinding(rule.__name__, replace(finding, weight=weight)))
    found.sort(key=lambda ranked: (not ranked.finding.is_fault, -ranked.finding.weight))
    faults = [ranked for ranked in found if ranked.finding.is_fault]
    kept: list[RankedFinding] = []
    for ranked in found[len(faults) :]:
        if len(kept) < most and not any(_repeats(ranked.finding, k.finding) for k in kept):
            kept.append(ranked)
    return faults + kept

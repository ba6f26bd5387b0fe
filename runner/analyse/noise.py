"""Which ratios are measured well enough to rest advice on."""

import math
from statistics import median

from qrun.runner.analyse.analysis import Analysis, cached_on_analysis, grouped
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import UNPAIRED_MARGIN, Estimate, verdict_of

# Any ratio may be this far off. One that dwarfs its interval may be further off, up to the second.
USUAL_SPREAD, WIDEST_SPREAD = math.log(1.2), math.log(2)
# Pairing cancels changes in the machine's speed, but not another program that takes turns with the
# code. So on a busy machine, a time that is this uncertain spoils its ratios too.
WILD_SPREAD = math.log(1.5)
COMMON_SHARE = 0.95  # of the rows swing less than the common swing


def is_firm(ratio: Estimate) -> bool:
    half_of_size = abs(math.log(ratio.value)) / 2
    return ratio.spread <= min(max(USUAL_SPREAD, half_of_size), WIDEST_SPREAD)


def is_steady(row: Row, analysis: Analysis) -> bool:
    """Whether it was timed without other programs getting in its way."""
    assert row.time
    case = analysis.case_of(row)
    return not (case.has_contended_threads or (case.was_busy and row.time.spread > WILD_SPREAD))


def is_faster(row: Row, other: Row) -> bool:
    """Whether it is clearly so, however uncertain the size of its lead."""
    speedup = row.speedup_over(other)
    if row.case is other.case:
        return verdict_of(speedup, row.case.margin) == "faster"
    return speedup.low > UNPAIRED_MARGIN


@cached_on_analysis
def swing_of(analysis: Analysis) -> float:
    """The factor by which the machine's speed commonly changed from one visit to another.

    A case may have met it slow on every visit and another fast, and then neither interval shows it.
    """
    swings = []
    for row in analysis.timed_rows:
        visits = grouped(row.impl.replicates, lambda replicate: replicate.worker).values()
        times = [median(replicate.median for replicate in visit) for visit in visits]
        swings.append(max(times) / min(times))
    return sorted(swings)[int(COMMON_SHARE * len(swings))] if swings else 1.0


def firm_lead(row: Row, other: Row, analysis: Analysis) -> Estimate | None:
    """The row's speedup over the other, if it is clearly faster and advice may quote the figure."""
    speedup = row.speedup_over(other)
    if row.case is not other.case and speedup.value <= swing_of(analysis):
        return None
    are_steady = is_steady(row, analysis) and is_steady(other, analysis)
    return speedup if are_steady and is_firm(speedup) and is_faster(row, other) else None

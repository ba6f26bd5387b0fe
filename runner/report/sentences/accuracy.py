"""Speed that was bought with accuracy."""

import math
from collections.abc import Sequence

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.accuracy import FasterButLessAccurate
from qrun.runner.analyse.rows import Row
from qrun.runner.core.units import format_decibels
from qrun.runner.report.caveats import error_text
from qrun.runner.report.phrases import listed, listing, ratios
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Sentence, sentence_for
from qrun.runner.suite.functions import REFERENCE


def _least_snr(rows: Sequence[Row]) -> str:
    snrs = (row.snr_db for row in rows if row.snr_db is not None)
    return format_decibels(min(snrs, default=math.inf))


@sentence_for(FasterButLessAccurate)
def faster_but_less_accurate(finding: FasterButLessAccurate, analysis: Analysis) -> Sentence:
    fast = [trade.fast for trade in finding.trades]
    accurate = [trade.accurate for trade in finding.trades]
    rivals = [row.label for row in accurate]
    speedups = ratios([trade.speedup for trade in finding.trades])
    text = f"{finding.label} is {speedups} faster than {listing(rivals, conjunction='or')}"
    labels = [finding.label, *listed(rivals)]
    if fast[0].impl.fidelity:
        text += f" but less accurate, with an SNR down to {_least_snr(fast)}"
        text += f" against {_least_snr(accurate)}"
    elif finding.has_true_errors:
        extent = "of" if any(row.impl.compared_share for row in fast) else "up to"
        text += f" but less accurate, with an error {extent} {error_text(fast)}"
        text += f" against {error_text(accurate)}"
    else:
        labels.append(REFERENCE)
        text += (
            f". Its results and the reference's are {error_text(fast)} apart, and nothing more "
            "exact shows which is nearer the truth"
        )
    return Sentence(scope(finding.cases, analysis), text, labels)

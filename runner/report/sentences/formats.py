"""What keeps formats from being compared."""

from qrun.runner.analyse.analysis import Analysis, MeasuredCase
from qrun.runner.analyse.findings.formats import NothingToChooseFrom, Overflow
from qrun.runner.report.phrases import listing
from qrun.runner.report.prose import Name
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Words, sentence_for
from qrun.runner.report.studies import MOST_FORMATS


def _overflowing(case: MeasuredCase) -> str:
    too_narrow = case.rows[0].overflow
    if case.record.format in ("", too_narrow):
        return too_narrow
    return f"{case.record.format} (its dot product, in {too_narrow})"


@sentence_for(Overflow)
def overflow(finding: Overflow, analysis: Analysis) -> Words:
    formats = listing(map(_overflowing, finding.cases), MOST_FORMATS)
    return Words(
        scope(finding.cases, analysis, ["format"]),
        symptom="these cases have no accuracy figures",
        cause=f"the values are too large for {formats}, and overflow",
        remedy="scale the values down, or use another format",
    )


@sentence_for(NothingToChooseFrom)
def nothing_to_choose_from(finding: NothingToChooseFrom, analysis: Analysis) -> Words:
    return Words(
        scope(finding.cases, analysis),
        symptom=t"{Name('choose')} has nothing to choose from",
        cause="only quantize and observe measure a format's accuracy",
        remedy="add one of those ops to the benchmark",
    )

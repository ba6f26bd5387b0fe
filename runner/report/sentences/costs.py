"""What changing one sweep key costs or gains."""

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings.costs import KeyCost
from qrun.runner.report.phrases import key_value, key_values, listed, ratios_by_label
from qrun.runner.report.scope import scope
from qrun.runner.report.sentences import Sentence, sentence_for


@sentence_for(KeyCost)
def key_cost(finding: KeyCost, analysis: Analysis) -> Sentence:
    values = key_values(finding.key, finding.values, "or")
    usual = key_value(finding.key, finding.usual_value)
    way = "slower" if finding.is_slower else "faster"
    text = f"{values} makes {ratios_by_label(finding.factors)} {way} than {usual}"
    return Sentence(scope(finding.cases, analysis, [finding.key]), text, listed(finding.factors))

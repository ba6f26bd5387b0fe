"""JUnit XML: a test for each case and implementation, which fails if it would fail the run."""

from collections import Counter, defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from qrun.runner.analyse.rows import Row
from qrun.runner.report.caveats import caveats_of
from qrun.runner.report.changes import regression_text
from qrun.runner.report.render import Report
from qrun.runner.report.tables import cell_of
from qrun.runner.report.templating import printable

TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def _outcome(row: Row, complaints: list[str]) -> tuple[str, str] | None:
    impl = row.impl
    if impl.status == "ok":
        return ("failure", "; ".join(complaints)) if complaints else None
    if impl.status == "skipped":
        return "skipped", impl.reason
    if not row.is_under_test:
        return "skipped", f"{impl.status}, which does not fail the run: {impl.reason}"
    return "failure" if impl.status == "wrong" else "error", impl.reason


def _add_test(
    suite: Element, group: str, name: str, outcome: tuple[str, str] | None, detail: str = ""
) -> Element:
    test = SubElement(suite, "testcase", classname=group, name=name)
    if outcome:
        kind, reason = outcome
        # GitLab, for one, shows the body and ignores the message.
        SubElement(test, kind, message=reason).text = f"{reason}\n\n{detail}".strip()
    return test


def render(report: Report) -> str:
    root, name = Element("testsuites"), report.results.name
    suite = SubElement(root, "testsuite", name=name)
    complaints = defaultdict(list)
    for miss in report.misses:
        complaints[miss.row].append(miss.text)
    for change in report.changes.comparison.regressions if report.changes else ():
        complaints[change.row].append(regression_text(change))
    for row in report.analysis.rows:
        group = ".".join(filter(None, [name, row.case.benchmark]))
        test = _add_test(
            suite,
            group,
            f"{row.case.id} {row.label}",
            _outcome(row, complaints[row]),
            row.impl.detail,
        )
        if row.time:
            cell = cell_of(row)
            test.set("time", f"{row.time.value / 1e9:.9f}")
            SubElement(test, "system-out").text = " ".join(
                filter(None, [cell.time, cell.spread, cell.speedup, cell.kind, *caveats_of(row)])
            )
    for miss in (miss for miss in report.misses if not miss.row):
        first = miss.cases[0].record
        title = " ".join(filter(None, [first.benchmark or first.id, miss.label, miss.key]))
        _add_test(suite, name, title, ("failure", miss.text))
    if trouble := report.refusal or report.results.missing:
        _add_test(suite, name, "the run as a whole", ("error", trouble))
    counts = Counter(child.tag for test in suite for child in test)
    for element in (root, suite):
        element.attrib |= {
            "tests": str(len(suite)),
            **{total: str(counts[tag]) for total, tag in TOTALS.items()},
        }
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{printable(tostring(root, "unicode"))}\n'

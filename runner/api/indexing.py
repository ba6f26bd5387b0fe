"""What an output folder's index lists."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from qrun.runner.core.errors import QrunError
from qrun.runner.report.ownership import is_foreign
from qrun.runner.report.render import Report
from qrun.runner.results import store
from qrun.runner.results.naming import INDEX, index_of, is_comparison, is_whole, stem_of


def _is_qruns(page: Path) -> bool:
    return page.is_file() and page.stat().st_size > 0 and not is_foreign(page)


def _whole_run(page: Path) -> Report | None:
    with suppress(QrunError):
        if is_whole(results := store.load(page.with_suffix(".json"))):
            return Report(results) if stem_of(results) == page.stem else None
    return None


def index_contents(folder: Path, index: str, written: Sequence[Report]) -> dict[str, object]:
    """What the index's template gets. It has every page in the folder that links back to it.

    `reports` are summed up: those just written, and the whole runs whose results are there. Of the
    `comparisons` and `others` it has only the names.
    """
    reports = {report.stem: report for report in written if report.index == index}
    pages = [
        path
        for path in sorted(folder.glob("*.html"))
        if index_of(path.stem) == index and _is_qruns(path)
    ]
    comparisons = [page.stem for page in pages if is_comparison(page.stem)]
    for page in pages:
        is_unread = index == INDEX and page.stem not in (*reports, *comparisons)
        if is_unread and (report := _whole_run(page)):
            reports[page.stem] = report
    return {
        "reports": [reports[stem] for stem in sorted(reports) if stem not in comparisons],
        "comparisons": comparisons,
        "others": [page.stem for page in pages if page.stem not in (*reports, *comparisons)],
    }

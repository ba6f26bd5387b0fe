"""Links among the pages of a folder, and within a page."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pytest
from made_up_results import case, impl, quantized, results
from suite_tools import write

from qrun.runner.analyse.comparing import compare_runs
from qrun.runner.api.publishing import Destination
from qrun.runner.core.records import Shard
from qrun.runner.report.changes import Changes
from qrun.runner.report.render import Report
from qrun.runner.report.templating import Templates

RUN = results(case(impl("numpy", 2000), impl("mine", 1000)), name="a b")
AGAINST = results(
    case(impl("mine", 1000), impl("mine@main", 1000, compared_with="mine")),
    name="a b",
    against="main",
)
OTHERS = [
    AGAINST,
    replace(AGAINST, partial="run with -k"),
    replace(RUN, partial="run with -k"),
    replace(RUN, shard=Shard(1, 2, "plan")),
    replace(RUN, name="c"),
]


def publish(folder, *runs, with_results=True):
    for run in runs:
        destination = Destination(Path(folder), quiet=True)
        with destination.indexing():
            destination.write(Report(run), with_results)


def linked_files(page):
    link = r'href="([^"#:]+)["#]' if page.suffix == ".html" else r"\]\(([^)#]+)[)#]"
    found = re.findall(link, page.read_text(encoding="utf-8"))
    return {page.with_name(unquote(name)) for name in found}


@pytest.mark.parametrize("with_results", [True, False])
@pytest.mark.parametrize("kind", ["html", "md"])
def test_every_page_links_to_an_index_that_links_back(kind, with_results):
    publish("out", RUN, *OTHERS, with_results=with_results)
    changes = Changes(compare_runs(RUN, RUN, ("old", "new"), 0.05))
    Destination(Path("out"), quiet=True).publish_changes("a b", changes)
    pages = set(Path("out").glob(f"*.{kind}"))
    indexes = {Path(f"out/index.{kind}"), Path(f"out/index.partial.{kind}")}
    assert len(pages - indexes) == 7
    assert all(path.exists() for page in pages for path in linked_files(page))
    for page in pages - indexes:
        (index,) = linked_files(page) & indexes
        assert page in linked_files(index)


def test_a_reports_bytes_do_not_depend_on_its_folder_and_parts_leave_the_index_alone():
    publish("alone", RUN)
    publish("full", *OTHERS, RUN)
    for name in ("a b.html", "a b.md"):
        assert Path("alone", name).read_bytes() == Path("full", name).read_bytes()
    before = Path("alone/index.html").read_bytes()
    publish("alone", *OTHERS[1:4])
    assert Path("alone/index.html").read_bytes() == before


def test_an_interrupted_run_still_gets_the_index_that_it_links_to():
    destination = Destination(Path("out"), quiet=True)
    with pytest.raises(KeyboardInterrupt), destination.indexing():
        destination.publish(replace(RUN, partial="interrupted"))
        raise KeyboardInterrupt
    assert Path("out/a b.partial.html") in linked_files(Path("out/index.partial.html"))


def test_the_index_lists_no_page_of_the_users():
    write("out/mine.html", "mine")
    write("out/empty.html", "")
    publish("out", RUN)
    assert linked_files(Path("out/index.html")) == {Path("out/a b.html")}


def test_the_contents_follow_a_users_template():
    for kind, heading in (("html", '<h2 id="ours">Ours</h2>'), ("md", "\n## Ours\n")):
        block = f"{{% block method %}}\n{heading}{{% endblock %}}"
        write(f"mine/report.{kind}.j2", f'{{% extends "qrun/report.{kind}.j2" %}}{block}')
    files = Report(RUN).files(Templates(Path("mine")))
    for name in ("a b.html", "a b.md"):
        assert [f"#{x}".encode() in files[name] for x in ("ours", "method")] == [True, False]


def test_markdowns_contents_allow_for_a_suite_named_as_a_section():
    run = results(quantized("q8", 8.5, 45), quantized("q4", 4.5, 21), name="formats")
    page = Report(run).files(Templates())["formats.md"].decode()
    assert "[Formats](#formats-1)" in page and "[Results](#results)" in page


def test_a_link_to_a_row_that_markdown_leaves_out_leads_to_the_note_on_those_rows():
    cases = (
        case(impl("numpy", 1000), impl("mine", 300 if size < 1050 else 3000), size=size)
        for size in range(1, 1100)
    )
    page = Templates().render("report.md.j2", report=Report(results(*cases))).decode()
    assert "[rows](#case-1049)" in page
    assert '<a name="case-1049"></a>\n\nThe HTML report has the other 99 rows.' in page

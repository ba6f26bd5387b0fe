"""The HTML report in headless Chromium."""

import shutil
from pathlib import Path

import pytest
from made_up_results import case, impl, results

from qrun.runner.report.render import Report
from qrun.runner.report.templating import Templates

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium")
TIMES = {("exp", 100): 900, ("exp", 2000): 3e6, ("log", 100): 4e4, ("log", 2000): 50}
SMALL = results(
    *(case(impl("numpy", 1000), impl("numba", t), op=op, size=n) for (op, n), t in TIMES.items())
)


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )


@pytest.fixture
def opened(browser):
    """Any page that it opens must log no error and ask for nothing but itself."""
    troubles, path = [], Path("report.html").absolute()

    def open_page(made_up, **options):
        path.write_bytes(Report(made_up).files(Templates())["made up.html"])
        page = browser.new_page(**options)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", troubles.append)
        page.on(
            "request", lambda request: request.url == path.as_uri() or troubles.append(request.url)
        )
        page.goto(path.as_uri())
        return page

    yield open_page
    assert troubles == []


def shown(page):
    return [
        int(row.get_attribute("id")[5:]) for row in page.locator(".timings tbody tr:visible").all()
    ]


def test_a_column_sorts_by_value_across_units_and_then_returns_to_the_plan(opened):
    page = opened(SMALL)
    heading = page.locator(".timings th", has_text="time").last
    for order in ([3, 0, 2, 1], [1, 2, 0, 3], [0, 1, 2, 3]):
        heading.click()
        assert shown(page) == order
    page.locator(".timings th", has_text="speedup").click()
    assert shown(page) == [1, 2, 0, 3]


def test_the_filter_keeps_the_rows_with_every_word(opened):
    page = opened(SMALL)
    for words, rows in {
        "LOG": [2, 3],
        "log slower": [2],
        "float32 -log": [0, 1],
        "nothing": [],
        "": [0, 1, 2, 3],
    }.items():
        page.fill("#filter", words)
        assert shown(page) == rows


def test_a_recommendation_leads_to_its_rows_alone(opened):
    page = opened(SMALL)
    first = Report(SMALL).advice[0]
    page.locator(".advice a").first.click()
    assert shown(page) == sorted(case.number for case in first.cases) != [0, 1, 2, 3]
    page.click("#unpick")
    assert shown(page) == [0, 1, 2, 3]


def test_a_long_table_is_paged_but_filtered_whole_and_complete_without_scripts(opened):
    long = results(*(case(impl("numba", 1000), size=n) for n in range(1000, 1300)))
    page = opened(long)
    assert page.locator(".timings tbody tr:visible").count() == 200
    page.fill("#filter", "1299")
    assert shown(page) == [299]
    page.fill("#filter", "")
    page.get_by_text("Show more of these 300 rows").first.click()
    assert page.locator(".timings tbody tr:visible").count() == 300
    assert (
        opened(long, java_script_enabled=False).locator(".timings tbody tr:visible").count() == 300
    )


def test_the_page_fits_a_phone_and_follows_the_dark_theme(opened):
    page = opened(SMALL, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 28)"

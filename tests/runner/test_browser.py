"""The HTML pages in headless Chromium."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from made_up_results import case, impl, quantized, results
from suite_tools import write

from qrun.runner.analyse.comparing import compare_runs
from qrun.runner.api.publishing import Destination
from qrun.runner.report.changes import Changes
from qrun.runner.report.render import Report
from qrun.runner.report.templating import Templates

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium")
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True}
TIMES = {("exp", 100): 900, ("exp", 2000): 3e6, ("log", 100): 4e4, ("log", 2000): 50}
SMALL = results(
    *(case(impl("numpy", 1000), impl("numba", t), op=op, size=n) for (op, n), t in TIMES.items())
)
LONG = results(*(case(impl("numba", 1000), size=n) for n in range(1000, 1300)))
LONG_NAME = "an_implementation_whose_name_goes_on_and_on_WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW"
KEYED = results(
    *(
        case(impl("numpy", 1000), impl("numba", 500), **keys)
        for keys in (
            {"op": "relu", "dtypes": "int8"},
            {"op": "relu", "dtypes": "uint8", "orders": "C/F"},
            {"op": "add_relu", "dtypes": "int8", "inplace": "true", "size": 10_000},
            {"op": "sigmoid", "dtypes": "int16", "orders": "F"},
        )
    )
)


def three_ways(size, benchmark, **keys):
    rough = impl(LONG_NAME, size, lower_precision="float16", max_abs_error=1e-3)
    rows = impl("numpy", 2 * size), impl("numba", size), rough
    return case(*rows, size=size, benchmark=benchmark, **keys)


# It has every kind of picture.
RICH = results(
    *(three_ways(10**n, f"sizes of {LONG_NAME}") for n in (2, 4, 6)),
    *(three_ways(10**5, "few", op=f"op{n}", flops=n, data=LONG_NAME[:-n]) for n in (1, 4, 16)),
    *(
        three_ways(1000, "grid", op=f"op{n}", data=f"uniform,low=0,high={high}")
        for n in range(11)
        for high in range(100, 110)
    ),
    *(quantized(f"q{n},observer={'x' * n}", 4 + n / 10, 20 + n % 4, 500 + n) for n in range(9)),
)
AGAINST = results(
    *(
        case(impl("mine", time), impl("mine@main", 1000, compared_with="mine"), op=op)
        for op, time in (("exp", 2000), ("log", 1000))
    ),
    against="main",
)
PAGES = {
    "report": (RICH, "made up"),
    "against": (AGAINST, "made up.against"),
    "compare": (KEYED, "made up.compare"),
    "index": (RICH, "index"),
}


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )


@pytest.fixture
def opened(browser):
    """Any page that it opens must log no error, and ask for nothing but its folder's pages."""
    troubles, pages, folder = [], [], Path("reports").absolute()

    def check_request(request):
        if not (request.is_navigation_request() and request.url.startswith(folder.as_uri())):
            troubles.append(request.url)

    def open_page(made_up, stem="made up", *, advice=None, fragment="", **options):
        destination = Destination(folder, quiet=True)
        if advice:
            block = f"{{% block advice %}}{advice}{{% endblock %}}"
            write("mine/report.html.j2", f'{{% extends "qrun/report.html.j2" %}}{block}')
            destination.templates = Templates(Path("mine"))
        if stem.endswith(".compare"):
            changes = Changes(compare_runs(made_up, made_up, ("old", "new"), 0.05))
            destination.publish_changes(made_up.name, changes)
        with destination.indexing():
            destination.write(Report(made_up), with_results=False)
        pages.append(page := browser.new_page(**options))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error.message))
        page.on("request", check_request)
        page.goto((folder / f"{stem}.html").as_uri() + fragment)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert troubles == []


def shown(page, which="tr"):
    rows = page.locator(f".timings tbody {which}:visible")
    return rows.evaluate_all("rows => rows.map(row => +row.id.slice(5))")


def is_on_top(element):
    """Whether its middle is in the window, with nothing over it."""
    return element.evaluate("""element => {
        const {x, y, width, height} = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


def test_a_column_sorts_by_value_across_units_and_then_returns_to_the_plan(opened):
    page = opened(SMALL)
    heading = page.locator(".timings").get_by_role("button", name="time").last
    heading.click()
    assert shown(page) == [3, 0, 2, 1]
    for key, order in (("Enter", [1, 2, 0, 3]), ("Space", [0, 1, 2, 3])):
        heading.press(key)
        assert shown(page) == order
    page.locator(".timings th", has_text="speedup").click()
    assert shown(page) == [1, 2, 0, 3]


@pytest.mark.parametrize("kind", PAGES)
def test_tab_visits_every_control_in_order_and_in_view(opened, kind):
    page = opened(*PAGES[kind])
    count = page.evaluate("""() => {
        window.stops = [...document.querySelectorAll("a, button, input, summary, .picture")]
            .filter(element => element.tabIndex >= 0 && element.checkVisibility());
        return stops.length;
    }""")
    assert page.locator("th > button").count() > 3
    for index in range(count):
        page.keyboard.press("Tab")
        assert page.evaluate("stops.indexOf(document.activeElement)") == index
        focused = page.locator(":focus")
        is_picture = focused.evaluate("element => element.matches('.picture')")
        assert is_picture or is_on_top(focused), focused.evaluate("element => element.outerHTML")
    page.keyboard.press("Shift+Tab")
    assert page.evaluate("stops.indexOf(document.activeElement)") == count - 2


def test_the_filter_keeps_the_rows_with_every_word(opened):
    page = opened(SMALL)
    for words, rows in {
        "LOG": [2, 3],
        "log slower": [2],
        "verdict=slower": [1, 2],
        "-verdict=slower status=ok impl=numpy": [0, 3],
        "status=wrong": [],
        "impl=torch": [],
        "float32 -log": [0, 1],
        "nothing": [],
        "(": [],
        "": [0, 1, 2, 3],
    }.items():
        page.fill("#filter", words)
        assert shown(page) == rows
        assert page.get_by_text("No row matches").is_visible() == (not rows)


@pytest.mark.parametrize("stem", ["made up", "made up.compare"])
def test_the_filter_knows_every_key_and_whole_words(opened, stem):
    page = opened(KEYED, stem)
    for words, cases in {
        "orders=C": {0, 2},
        "order=c/f": {1},
        "-orders=C": {1, 3},
        "inplace=false": {0, 1, 3},
        "cache=warm dtype=int8": {0, 2},
        "threads=2": set(),
        "int8": {0, 2},
        "int": {0, 2, 3},
        "relu": {0, 1},
        "sigm": {3},
        "1000": {0, 1, 3},
        "10,000": {2},
        "impl=numba op=sigmoid": {3},
    }.items():
        page.fill("#filter", words)
        rows = page.locator(".filtered tbody tr:visible")
        found = rows.evaluate_all("rows => rows.map(row => +(row.dataset.case ?? row.id.slice(5)))")
        assert set(found) == cases, words


def test_the_changes_of_a_run_have_a_filter_of_their_own(opened):
    page = opened(*PAGES["against"])
    page.fill("#filter-changes", "verdict=slower")
    assert page.locator(".changes tbody tr:visible td:first-child").all_inner_texts() == [
        "exp:1000"
    ]
    assert shown(page) == [0, 1]


def test_the_filter_survives_back_and_a_reload(opened):
    page = opened(SMALL)
    page.fill("#filter", "op=log slower")
    page.get_by_role("link", name="Method").click()
    page.get_by_role("link", name="All reports").click()
    page.wait_for_url("**/index.html")
    for step in (page.go_back, page.reload, page.go_back):
        step()
        assert (page.input_value("#filter"), shown(page)) == ("op=log slower", [2])


def test_a_claims_link_marks_its_rows_hides_none_and_leaves_an_address(opened):
    page = opened(LONG, advice='<a class="rows" href="#case-250" data-cases="3-4,250">rows</a>')
    page.fill("#filter", "1007")
    page.click("a.rows")
    address = page.url
    for step in (lambda: None, page.reload):
        step()
        assert (shown(page, ".marked"), shown(page)) == ([3, 4, 250], [*range(200), 250])
        page.wait_for_function(
            "document.getElementById('case-250').getBoundingClientRect().y < 700"
        )
        assert is_on_top(page.locator("#case-250"))
    page.go_back()
    expect(page.locator("#filter")).to_have_value("1007", timeout=30_000)
    assert (shown(page, ".marked"), shown(page)) == ([], [7])
    shared = opened(LONG, fragment=address[address.index("#") :])
    assert is_on_top(shared.locator("#case-250"))
    shared.get_by_role("button", name="3 marked").click()
    assert is_on_top(shared.locator("#case-3"))
    shared.click("#unpick")
    assert (shown(shared, ".marked"), "rows" in shared.url.partition("#")[2]) == ([], False)


def test_a_reports_own_first_claim_leads_to_marked_rows(opened):
    page = opened(SMALL)
    page.locator("a[data-cases]").first.click()
    assert shown(page, ".marked") and shown(page) == [0, 1, 2, 3]


def test_back_and_forward_take_the_focus_along(opened):
    page = opened(SMALL)
    link = page.locator("a[data-cases]").first
    link.press("Enter")
    row = page.locator(f"#{page.evaluate('document.activeElement.id')}")
    page.go_back()
    expect(link).to_be_focused(timeout=30_000)
    page.go_forward()
    expect(row).to_be_focused(timeout=30_000)


def test_a_table_says_that_it_scrolls_sideways_just_when_it_does(opened):
    wide = results(case(*(impl(f"variant{n}", 1000 + 500 * n) for n in range(7))))
    page = opened(wide, viewport={"width": 1280, "height": 800})
    hint = page.locator(".sideways:has(+ .scroll > .timings)")
    assert hint.is_visible()
    page.fill("#filter", "nothing")
    assert not hint.is_visible()
    assert opened(SMALL).locator(".sideways:visible").count() == 0


def test_a_table_of_decisions_needs_no_scrolling_sideways_on_a_phone(opened):
    page = opened(RICH, **PHONE)
    frame = page.locator(".scroll:has(table.decisions)")
    assert frame.locator("tbody tr").count() > 5
    assert frame.evaluate("frame => frame.scrollWidth <= frame.clientWidth")


def test_a_long_table_is_paged_but_filtered_whole_and_complete_without_scripts(opened):
    page = opened(LONG)
    assert len(shown(page)) == 200
    page.fill("#filter", "1299")
    assert shown(page) == [299]
    page.fill("#filter", "")
    page.get_by_text("Show more of these 300 rows").first.click()
    assert len(shown(page)) == 300
    plain = opened(LONG, java_script_enabled=False)
    assert plain.locator(".timings tbody tr:visible").count() == 300
    plain.locator("#case-1 button").click()
    assert plain.locator("#rerun-1").is_visible()


def test_a_rerun_command_is_shown_whole_and_can_be_copied_by_keyboard(opened):
    page = opened(replace(SMALL, command=[f"{LONG_NAME}/my suite.yaml"]), **PHONE)
    page.locator("#case-0 button").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Copy", exact=True)).to_be_focused(timeout=30_000)
    command = page.locator("#rerun-1 code")
    expect(command).to_be_in_viewport(ratio=1)
    assert command.evaluate("code => code.scrollWidth <= code.clientWidth")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    page.locator("#filter").press("ControlOrMeta+v")
    assert page.input_value("#filter") == f"qrun '{LONG_NAME}/my suite.yaml' -k exp:2000"


@pytest.mark.parametrize("kind", PAGES)
def test_each_page_fits_a_phone_and_follows_the_dark_theme(opened, kind):
    page = opened(*PAGES[kind], color_scheme="dark", **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 28)"
    cell = page.locator("tbody .key").first
    assert cell.evaluate("cell => getComputedStyle(cell).backgroundColor") == "rgb(18, 22, 28)"


@pytest.mark.parametrize("options", [PHONE, PHONE | {"java_script_enabled": False}, {}])
def test_a_long_table_keeps_its_headings_and_keys_in_view(opened, options):
    labels = ("numpy", "numba", "torch") if options else ("numba",)
    cases = (
        case(*(impl(label, 1000) for label in labels), size=size, op=op)
        for op in ("exp", "log")
        for size in range(1000, 1040)
    )
    page = opened(results(*cases), **options)
    page.locator("#case-50 button").focus()
    key = page.locator("#case-50 .key").first
    assert is_on_top(key) and is_on_top(page.locator(".timings th.key").first)
    stacked = key.evaluate("cell => getComputedStyle(cell, '::after').content")
    assert "1010" in stacked if options else is_on_top(page.locator("#case-50 .key").last)


def test_chart_text_is_whole_apart_and_legible_on_a_phone(opened):
    page = opened(RICH, **PHONE)
    titles = {chart.title.split()[0] for chart in Report(RICH).charts.values()}
    assert titles == {"Time", "Throughput", "Accuracy", "Roofline", "Speedup"}
    assert page.locator("figure.wide").count() == 1
    faults = page.locator("svg").evaluate_all("""charts => charts.flatMap(chart => {
        const frame = chart.getBoundingClientRect(), faults = [];
        const texts = [...chart.querySelectorAll("text")].map(text => [text, text.getBoundingClientRect()]);
        texts.forEach(([text, box], index) => {
            const size = parseFloat(getComputedStyle(text).fontSize) * frame.width / chart.viewBox.baseVal.width;
            if (size < 11) faults.push(`small: ${text.textContent}`);
            if (box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom)
                faults.push(`cut: ${text.textContent}`);
            for (const [other, its] of texts.slice(0, index)) {
                const across = Math.min(box.right, its.right) - Math.max(box.left, its.left);
                const down = Math.min(box.bottom, its.bottom) - Math.max(box.top, its.top);
                if (across > 3 && down > 3) faults.push(`${text.textContent} is on ${other.textContent}`);
            }
        });
        return faults;
    })""")
    assert faults == []
    assert "…" not in "".join(page.locator("svg").all_text_contents())


def test_a_charts_values_need_no_mouse(opened):
    page = opened(SMALL, **PHONE)
    figure = page.locator("figure").first
    values, readout = (
        figure.locator(".mark title").all_text_contents(),
        figure.locator("figcaption"),
    )
    assert len(values) == 4
    for value in values:
        figure.locator(".picture").press("ArrowRight")
        assert readout.inner_text() == value
    dot = figure.locator(".mark").nth(1).bounding_box()
    page.touchscreen.tap(dot["x"] - 12, dot["y"] - 12)
    expect(readout).to_have_text(values[1], timeout=30_000)

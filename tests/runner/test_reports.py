import csv
import io
import os
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made_up_results import case, impl, quantized, results
from suite_tools import one, qrun, write

from qrun.kernels.core.files import write_together
from qrun.runner import QrunError, run
from qrun.runner.api.publishing import Destination
from qrun.runner.core.records import Conditions, ImplResult, Shard
from qrun.runner.core.shown_paths import shown_path
from qrun.runner.core.units import format_time
from qrun.runner.report.ownership import INDEX_MARK, REPORT_MARK
from qrun.runner.report.render import Report
from qrun.runner.report.templating import Templates
from qrun.runner.report.terminal import make_console, print_summary
from qrun.runner.results.naming import file_stem
from qrun.runner.results.store import encode

HOSTILE = "=<b>a|b</b> [red]*x*\x1b[2J"


def sweep(label="mine", **options):
    failed = ImplResult("broken", True, "error", label, f"```\n{label}")
    cases = (
        case(impl("numpy", 2 * n), impl(label, n), failed, size=n, benchmark=label)
        for n in (100, 1000, 10**5)
    )
    return results(*cases, **options)


def rendered(made_up):
    return {
        Path(name).suffix: content.decode()
        for name, content in Report(made_up).files(Templates()).items()
    }


def test_users_text_stays_text_everywhere(capsys):
    made_up = sweep(HOSTILE.removesuffix("\x1b[2J"), name=HOSTILE.removesuffix("\x1b[2J"))
    files = rendered(made_up)
    assert "<b>" not in files[".html"] + files[".svg"]
    assert "&lt;b&gt;a|b" in files[".html"]
    prose = "\n".join(line for line in files[".md"].splitlines() if not line.startswith("    "))
    assert "<b>" not in prose
    assert r"a\|b&lt;/b&gt; \[red\]\*x\*" in prose
    assert not any(
        cell.startswith("=") for row in csv.reader(io.StringIO(files[".csv"])) for cell in row
    )
    print_summary(make_console(), Report(sweep(HOSTILE)))
    printed = capsys.readouterr().out
    assert "[red]*x*" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize("name", ["../../up", "/etc/x", "..", "a\\b", ".hidden", "x" * 500])
def test_a_name_cannot_steer_a_file(name):
    assert re.fullmatch(r"\w[\w .]{0,59}", file_stem(name, False))


def test_the_html_is_one_file_with_a_well_formed_chart_and_working_links():
    page = rendered(sweep())[".html"]
    chart = ElementTree.fromstring(re.search(r"<svg.*?</svg>", page, re.DOTALL)[0])
    assert len(chart.findall(".//{*}circle")) == 6
    assert not re.search(r"src=|url\(|href=\"(?!#|data:|index.html)", page)
    links = re.findall(r'href="#([^"]+)"', page)
    assert links
    assert all(f'id="{link}"' in page for link in links)


def test_what_was_not_measured_is_empty():
    broken = list(csv.DictReader(io.StringIO(rendered(sweep())[".csv"])))[2]
    assert {
        broken[column]
        for column in ("median_ns", "speedup", "verdict", "bytes_per_s", "peak_memory_bytes")
    } == {""}


def test_the_same_results_give_the_same_bytes_anywhere():
    write("r.json", encode(sweep()))
    for seed, locale in (("1", "C"), ("2", "C.UTF-8")):
        qrun(
            "report",
            "r.json",
            "--out",
            seed,
            env=os.environ | {"PYTHONHASHSEED": seed, "LC_ALL": locale, "TZ": f"UTC-{seed}"},
        )
    first, second = (
        {path.name: path.read_bytes() for path in Path(seed).iterdir()} for seed in "12"
    )
    assert first == second != {}


def test_a_busy_or_throttled_machine_is_named():
    files = rendered(sweep(conditions=Conditions(other_cores=1.5, throttled_share=0.2)))
    for kind in (".html", ".md"):
        assert "busy: other programs used 1.5 cores" in files[kind]
        assert "throttled" in files[kind]
    assert "busy" not in rendered(sweep())[".md"]


def test_times_get_a_unit_that_suits_them():
    assert [format_time(t) for t in (0.5, 12.34, 999.7, 4.2e6, 6e10)] == [
        "0.500 ns",
        "12.3 ns",
        "1.00 µs",
        "4.20 ms",
        "60.0 s",
    ]


def charts(*cases):
    files = Report(results(*cases)).files(Templates())
    drawn = [
        ElementTree.fromstring(content) for name, content in files.items() if name.endswith(".svg")
    ]
    assert all(
        f"({name.replace(' ', '%20')})" in files["made up.md"].decode()
        for name in files
        if name.endswith(".svg")
    )
    return {chart.find("{*}text").text: chart for chart in drawn}


def texts(chart, tag="text"):
    return [element.text for element in chart.iterfind(f".//{{*}}{tag}")]


def test_sizes_give_a_throughput_chart_with_caches_and_the_limit():
    chart = charts(
        *(case(impl("numpy", n), impl("numba", n / 2), size=n) for n in (10**3, 10**5, 10**7))
    )["Throughput against size"]
    assert {"L1", "L2", "L3", "limit", "GB/s", "elements"} <= set(texts(chart))
    assert "numba, 100000: 50.0 µs ±3%, 16.0 GB/s" in texts(chart, "title")


def test_a_size_chart_says_which_operand_is_broadcast():
    cases = (
        case(impl("numba", n), size=8 * n, shapes=f"{n}x8/{other.format(n)}")
        for other in ("{}x1", "1x8")
        for n in (10, 100, 1000)
    )
    assert [chart.subtitle for chart in Report(results(*cases)).charts.values()] == [
        "exp, from 10x8/10x1 up",
        "exp, from 10x8/1x8 up",
    ] * 2


def test_two_swept_keys_give_a_heat_map_coloured_by_the_winner():
    cases = [
        case(impl("numpy", 1000), impl("numba", t), op=op, dtypes=dtype)
        for op in "abc"
        for dtype, t in (("int8", 250), ("int16", 2000))
    ]
    chart = charts(*cases)["Speedup of numba over numpy"]
    assert (texts(chart).count("4.0x"), texts(chart).count("0.50x")) == (3, 3)
    assert [tile.get("fill") for tile in chart.iterfind(".//{*}g/{*}rect")] == [
        "#0072B2",
        "#E69F00",
    ] * 3


def test_several_intensities_give_a_roofline_and_formats_their_fronts():
    assert "Roofline" in charts(
        *(case(impl("numba", 1e5), size=10**5, op=f"op{n}", flops=n) for n in (1, 4, 16))
    )
    drawn = charts(
        quantized("q8", 8.5, 45, 900), quantized("q4", 4.5, 21, 500), quantized("poor", 5, 20, 3000)
    )
    for title in ("Accuracy against size", "Accuracy against speed"):
        hollow = [
            dot[0].text.partition(":")[0]
            for dot in drawn[title].iterfind(".//{*}circle[@fill-opacity]")
        ]
        assert hollow == ["poor"]
        assert {"q8", "q4", "poor"} <= set(texts(drawn[title]))


def test_markdown_links_lead_to_rows():
    page = rendered(sweep())[".md"]
    links = re.findall(r"\]\(#(case-[^)]+)\)", page)
    assert links
    assert all(f'<a name="{link}">' in page for link in links)


def test_charts_that_a_report_no_longer_has_are_removed():
    write("reports/made up.chart-7.svg", b"old" + REPORT_MARK)
    write("reports/made up.chart-mine.svg", "mine")
    assert qrun("report", write("r.json", encode(sweep()))).returncode == 0
    assert sorted(path.name for path in Path("reports").glob("*.svg")) == [
        "made up.chart-1.svg",
        "made up.chart-2.svg",
        "made up.chart-mine.svg",
    ]


def test_a_readme_keeps_a_current_summary_and_all_else():
    before, after = (
        "\ufeffCaf\xe9\r\n<!-- qrun: made up -->".encode(),
        b"<!-- /qrun -->\r\n\xff the end",
    )
    readme = Path(write("README.md", before + b"stale" + after))
    readme.chmod(0o640)
    for _ in range(2):
        assert (
            qrun("report", write("r.json", encode(sweep())), "--readme", "README.md").returncode
            == 0
        )
    text = readme.read_bytes()
    assert (text.startswith(before), text.endswith(after), b"stale" in text) == (True, True, False)
    assert text.count(b"**2.00x faster**") == 3
    assert text.count(b"\n") == text.count(b"\r\n")
    assert readme.stat().st_mode & 0o777 == 0o640
    write("r.json", encode(replace(sweep("other"), partial="run with -k")))
    qrun("report", "r.json", "--readme", "README.md")
    assert readme.read_bytes() == text


@pytest.mark.parametrize(
    "text", ["nothing", "<!-- qrun: s -->\nmy text\n<!-- qrun: t -->\n<!-- /qrun -->"]
)
def test_a_readme_without_its_markers_stops_the_run_before_it_starts(text):
    result = qrun(
        write("s.yaml", one("ops: exp, shapes: 4, impls: numpy")),
        "--readme",
        write("README.md", text),
    )
    assert (result.returncode, Path("README.md").read_text(), Path("reports").exists()) == (
        2,
        text,
        False,
    )
    assert "needs the lines <!-- qrun: s --> and <!-- /qrun -->" in result.stderr


def test_a_users_template_overrides_one_block():
    write(
        "mine/report.html.j2",
        '{% extends "qrun/report.html.j2" %}{% block method %}Ours: {{ report.results.name }}{% endblock %}',
    )
    assert (
        qrun("report", write("r.json", encode(sweep(name="<i>"))), "--templates", "mine").returncode
        == 0
    )
    page = Path("reports/_i_.html").read_text()
    assert ("Ours: &lt;i&gt;" in page, "Decisions" in page, ">Method<" in page) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("name", "text", "cause", "is_saved"),
    [
        ("report.md.j2", "\n{% if %}", "report.md.j2:1", False),
        ("report.md", "", "did you mean 'report.md.j2'", False),
        ("report.md.j2", "{{ report.nothing }}", "has no attribute 'nothing'", True),
    ],
)
def test_a_broken_template_is_named_and_costs_no_results(name, text, cause, is_saved):
    write(f"mine/{name}", text)
    result = qrun(write("s.yaml", one("ops: exp, shapes: 4, impls: numpy")), "--templates", "mine")
    assert (result.returncode, cause in result.stderr, Path("reports/s.json").exists()) == (
        2,
        True,
        is_saved,
    )


def test_a_folders_suites_share_an_index_that_never_replaces_someone_elses():
    write("reports/index.md", "mine")
    for name in ("a", "b c"):
        assert qrun(write(f"{name}.yaml", one("ops: exp, shapes: 4, impls: numpy"))).returncode == 0
    assert re.findall(r'<a href="([^"#]+)"', Path("reports/index.html").read_text()) == [
        "a.html",
        "b%20c.html",
    ]
    assert Path("reports/index.md").read_text() == "mine"


def test_a_summary_counts_failures_and_leaves_markers_in_code_alone():
    markers = "<!-- qrun: made up -->\n<!-- /qrun -->\n"
    cases = [
        case(
            impl("numpy", 2),
            impl("mine", 1) if n > 1 else ImplResult("mine", True, "wrong"),
            size=n,
        )
        for n in range(1, 40)
    ]
    qrun(
        "report",
        write("r.json", encode(results(*cases))),
        "--readme",
        write("README.md", f"```\n{markers}```\n{markers}"),
    )
    text = Path("README.md").read_text()
    assert (
        text.startswith(f"```\n{markers}```"),
        "wrong or failed |" in text,
        "| 38 | 0 | 0 | 0 | 1 |" in text,
    ) == (True,) * 3


NOTES = one("ops: exp, shapes: 4, impls: numpy", "settings: {time: 0}\n")


@pytest.mark.parametrize("kind", ["md", "html", "csv", "json"])
def test_a_run_that_would_replace_a_users_file_is_refused_before_it_measures(kind):
    mine = Path(write(f"notes.{kind}", '{"format": "mine"}'))
    result = qrun(write("notes.yaml", NOTES), "--out", ".")
    assert result.returncode == 2
    assert result.stderr.startswith(f"the reports would replace {mine}, which qrun did not write")
    assert {path.name for path in Path().iterdir()} == {mine.name, "notes.yaml"}
    assert mine.read_text() == '{"format": "mine"}'


def test_a_users_file_among_qruns_own_is_kept_by_every_way_of_writing_reports():
    run(write("notes.yaml", NOTES), out=".", quiet=True)
    write("notes.md", "mine")
    with pytest.raises(QrunError, match="did not write"):
        run("notes.yaml", out=".", quiet=True)
    assert qrun("report", "notes.json", "--out", ".").returncode == 2
    assert qrun("notes.yaml", "--quick", "--out", ".").returncode == 0
    assert Path("notes.md").read_text() == "mine"


def test_pages_are_replaced_only_while_they_carry_qruns_mark():
    write("mine/report.md.j2", "All mine")
    results_file = write("r.json", encode(sweep()))
    commands = ["report", results_file], ["compare", results_file, results_file]
    assert qrun(*commands[0], "--templates", "mine").returncode == 0
    assert [qrun(*command).returncode for command in commands] == [0, 0]
    for page in Path("reports").glob("made up.*"):
        assert page.read_bytes().endswith(REPORT_MARK) == (page.suffix != ".csv")
        page.write_bytes(page.read_bytes().removesuffix(REPORT_MARK))
    assert [qrun(*command).returncode for command in commands] == [2, 2]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_an_index_and_a_report_never_replace_each_other(newline):
    destination, page = Destination(Path("reports"), quiet=True), Path("reports/index.md")
    reports = [Report(sweep(name=name)) for name in "ab"]
    for content, is_replaced in ((REPORT_MARK, False), (b"", False), (INDEX_MARK, True)):
        write(str(page), old := content.replace(b"\n", newline))
        destination.write_index(reports)
        assert (page.read_bytes() != old) == is_replaced
    reports[0].stem = "index"
    with pytest.raises(QrunError, match=r"would replace .*index\.md"):
        destination.write(reports[0], with_results=False)


@pytest.mark.parametrize(
    ("name", "status"), [("compare.md", 2), ("chart-1.svg", 2), ("chart-99.svg", 0)]
)
def test_a_users_file_named_like_a_chart_or_a_comparison_is_kept(name, status):
    mine, results_file = write(f"reports/made up.{name}", "mine"), write("r.json", encode(sweep()))
    command = ["compare", results_file] if name == "compare.md" else ["report"]
    assert qrun(*command, results_file).returncode == status
    assert Path(mine).read_text() == "mine"


def test_the_pages_that_stand_in_for_a_failed_template_replace_no_file_of_the_users():
    mine = write("reports/made up.md", "mine")
    write("broken/report.md.j2", "{{ no_such_name.at_all }}")
    shard = write("r.json", encode(replace(sweep(), shard=Shard(1, 1, "plan"))))
    assert qrun("merge", shard, "--templates", "broken").returncode == 2
    assert Path(mine).read_text() == "mine"


def test_a_file_that_cannot_be_written_is_named_and_not_its_draft(tmp_path):
    path = tmp_path / ("x" * 250)
    with pytest.raises(OSError, match=path.name) as raised:
        write_together({path: b""})
    assert raised.value.filename == str(path)


@pytest.mark.parametrize("folder", ["/home/ann", "C:/Users/ann", "//server/share/ann"])
def test_an_absolute_path_of_any_system_is_shown_by_its_last_part(folder):
    assert re.fullmatch(r"[0-9a-f]{8}/k\.py", shown_path(f"{folder}/k.py"))
    assert shown_path("ann/k.py") == "ann/k.py"


def test_a_parameter_that_is_null_reads_none():
    cases = [
        replace(made, params={"group": group}, id=f"{made.id}:{number}")
        for number, group in enumerate(["null", "32"])
        for made in sweep().cases
    ]
    files = Report(results(*cases)).files(Templates())
    assert "| 100 | none |" in files["made up.md"].decode()
    assert "group=none" in files["made up.chart-1.svg"].decode()
    for name, content in files.items():
        if not name.endswith(".csv"):
            assert b"null" not in content.rpartition(b"</head>")[2], name

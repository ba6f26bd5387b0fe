import csv
import io
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made_up_results import case, impl, results
from suite_tools import qrun, write

from qrun.runner.measure.scrub import Scrubber
from qrun.runner.report.render import Report, file_stem
from qrun.runner.report.terminal import make_console, print_summary
from qrun.runner.results.records import Conditions, ImplResult
from qrun.runner.results.store import encode
from qrun.runner.units import format_time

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
        path.suffix: content.decode() for path, content in Report(made_up).files(Path()).items()
    }


def test_users_text_stays_text_everywhere(capsys):
    made_up = sweep(HOSTILE.removesuffix("\x1b[2J"), name=HOSTILE.removesuffix("\x1b[2J"))
    files = rendered(made_up)
    assert "<b>" not in files[".html"]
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
    assert not re.search(r"src=|<link|url\(|href=\"[^#]", page)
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


def test_no_absolute_path_survives_in_a_message():
    scrub = Scrubber(Path("/home/ann/my work"))
    text = (
        'File "/home/ann/my work/k.py", File "/home/ann/lib 2/h.py", no /data/ann/w.bin: 1/2 in C/F'
    )
    assert scrub(text) == 'File "k.py", File "~/lib 2/h.py", no .../w.bin: 1/2 in C/F'
    assert "ann" not in scrub("file:///home/ann/x.bin -I/home/ann/a.h /Users/ann")

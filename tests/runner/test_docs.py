"""The manual quotes the code, and its examples run."""

import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from made_up_results import case, impl, results
from safetensors.numpy import save_file
from suite_tools import plan

from qrun.runner.analyse.advice.rule import RULES
from qrun.runner.cli import main
from qrun.runner.report.catalogue import catalogue
from qrun.runner.suite.load import BUNDLED
from qrun.runner.suite.model import Benchmark
from qrun.runner.suite.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}


def examples(language):
    return [
        pytest.param(code, id=f"{page}-{number}")
        for page, text in sorted(PAGES.items())
        for number, code in enumerate(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))
    ]


@pytest.mark.parametrize("suite", examples("yaml"))
def test_every_suite_in_the_manual_plans(suite):
    shutil.copytree(BUNDLED / "examples", ".", dirs_exist_ok=True)
    save_file({"attention.weight": np.ones((2, 256), np.float32)}, "model.safetensors")
    assert plan(suite)


@pytest.mark.parametrize("code", examples("python"))
def test_every_program_in_the_manual_runs(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "path", sorted((BUNDLED / "examples").glob("*.yaml")), ids=lambda path: path.stem
)
def test_every_example_suite_is_quoted(path):
    suite = path.read_text()
    assert suite[suite.index("benchmarks:") :] in "".join(PAGES.values())


def test_the_table_of_ops_is_the_records():
    assert all(f"| {' | '.join(row)} |" in PAGES["ops"] for row in catalogue())


def test_every_key_setting_column_and_command_is_documented():
    for name in (*Benchmark.model_fields, *(item.name for item in fields(Settings))):
        assert f"`{name}`" in PAGES["suites"]
    for column in results(case(impl("numba", 1))).rows()[0]:
        assert f"`{column}`" in PAGES["reports"]
    for command in set(main.commands) - {"run"}:
        assert f"`qrun {command}" in PAGES["running"]
    for name in {rule.__name__ for rule in RULES} - {"failures", "unmet_expectations"}:
        assert f"`{name}`" in PAGES["reports"]


def test_every_link_leads_somewhere():
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", path.read_text()):
            target = path.parent / file if file else path
            assert target.exists(), (path.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

"""The manual's GitHub Actions workflow, as far as it can run here."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from suite_tools import write

ROOT = Path(__file__).parents[2]
WORKFLOW = (ROOT / "docs/ci.md").read_text(encoding="utf-8").split("```yml")[1].split("```")[0]
STEPS = yaml.safe_load(WORKFLOW)["jobs"]["gate"]["steps"]


def test_it_sets_up_a_python_that_qrun_supports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (version,) = (s["with"]["python-version"] for s in STEPS if "setup-python" in s.get("uses", ""))
    assert project["requires-python"] == f">={version}"


@pytest.mark.skipif(not shutil.which("awk"), reason="awk is not installed")
def test_its_summary_is_whole_lines_without_charts_and_under_githubs_limit():
    row = "| 1 µs ± 2% |\n"
    top = "# s\n[All reports](index.md)\n## Pictures\n![a chart](s.svg)\n"
    write("reports/s.against.md", top + row * 100_000)
    (script,) = (step["run"] for step in STEPS if "GITHUB_STEP_SUMMARY" in step.get("run", ""))
    variables = os.environ | {"GITHUB_STEP_SUMMARY": "summary"}
    subprocess.run(["bash", "-ec", script], env=variables, check=True)
    summary = Path("summary").read_bytes()
    assert 2**19 < len(summary) < 2**20
    assert set(summary.decode().splitlines(keepends=True)) == {"# s\n", row}

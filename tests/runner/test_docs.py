"""The manual quotes the code, and its examples run.

A block whose first line is `# NAME.py` or `# NAME.yaml` is a file for the page's other examples.
"""

import re
import shlex
import shutil
import subprocess
import tomllib
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from made_up_results import case, impl, results
from safetensors.numpy import save_file
from suite_tools import ids, measure, plan, write

from qrun.runner.analyse.ranking import all_rules
from qrun.runner.cli import main
from qrun.runner.core.kernels import FORMATS
from qrun.runner.report.catalogue import catalogue
from qrun.runner.report.exports import EXPORTS
from qrun.runner.suite.load import BUNDLED, bundled_suites
from qrun.runner.suite.model import Benchmark
from qrun.runner.suite.settings import Settings

ROOT = Path(__file__).parents[2]
PATHS = {path.stem: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
PAGES = {page: path.read_text(encoding="utf-8") for page, path in PATHS.items()}
FILE_NAME = re.compile(r"# (\w+\.(?:py|yaml))\n")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [code for kind, code in FENCED.findall(PAGES[page]) if kind == language]


def command_lines(page):
    """The arguments of each call of qrun in the page's shell blocks."""
    calls = re.split(r"\n|&&", "".join(blocks(page, "sh")))
    words = [shlex.split(call, comments=True) for call in calls]
    return [call[1:] for call in words if call and Path(call[0]).name == "qrun"]


def write_files(page):
    """What the page shows, and what it takes the reader to have."""
    shutil.copytree(BUNDLED / "examples", ".", dirs_exist_ok=True)
    weights = np.random.default_rng(0).normal(size=(4, 256)).astype(np.float32)
    save_file({"attention.weight": weights}, "model.safetensors")
    for code in blocks(page, "python") + blocks(page, "yaml"):
        if named := FILE_NAME.match(code):
            write(named[1], code)


def unnamed(page, language):
    """The examples that stand alone. A file is run by the examples that name it."""
    return [code for code in blocks(page, language) if not FILE_NAME.match(code)]


def joined(suites):
    """One suite of all their benchmarks. Nodes keep each value's quotes, which have a meaning."""
    benchmarks = []
    for suite in suites:
        top = {key.value: value.value for key, value in yaml.compose(suite).value}
        for benchmark in top["benchmarks"]:
            pairs = [*top.get("defaults", ()), *benchmark.value]
            benchmark.value = list({key.value: (key, value) for key, value in pairs}.values())
            benchmarks.append(benchmark)
    listed = yaml.SequenceNode("tag:yaml.org,2002:seq", benchmarks)
    return "benchmarks:\n" + yaml.serialize(listed)


def test_every_suite_plans_and_a_case_of_each_of_its_ops_is_right():
    """In one run, since starting the workers is most of the cost."""
    suites, chosen = [], set()
    for page in PAGES:
        write_files(page)
        for suite in unnamed(page, "yaml"):
            firsts = {c.config.ops: c.id for c in reversed(plan(suite)) if c.runnable()}
            suites.append(suite)
            chosen.update(firsts.values())
    rows = measure(joined(suites), select=sorted(chosen), overrides={"time": 0}).rows()
    assert [row["reason"] for row in rows if row["status"] not in ("ok", "skipped")] == []
    assert {row["case"] for row in rows if row["status"] == "ok"} == chosen


@pytest.mark.parametrize("page", [page for page in PAGES if unnamed(page, "python")])
def test_the_programs_of_a_page_run(page):
    write_files(page)
    for code in unnamed(page, "python"):
        exec(compile(code, str(PATHS[page]), "exec"), {"__name__": "__main__"})


def is_gate(arguments):
    return "--against" in arguments or "compare" in arguments


def commit_the_starter():
    for name in ("starter.yaml", "my_kernels.py"):
        shutil.copy(BUNDLED / "examples" / name, name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-b", "main"], ["add", "."], [*author, "commit", "-m", "Start"]):
        subprocess.run(["git", *step], check=True, capture_output=True)


def shortened(arguments, time):
    """A suite here gets this `time`. Of one from the repository, the first case is checked."""
    suite = Path(arguments[0])
    if suite.is_file():
        if "settings:" not in suite.read_text():
            suite.write_text(f"settings: {{time: {time}}}\n" + suite.read_text())
    elif (ROOT / suite).is_file():
        return [*arguments, "-k", ids((ROOT / suite).read_text())[0], "--set", "time=0"]
    return arguments


@pytest.mark.parametrize("page", [page for page in PAGES if command_lines(page)])
def test_the_commands_of_a_page_run_in_order(page):
    has_gates = any(map(is_gate, command_lines(page)))
    if has_gates:
        commit_the_starter()
    elif ["init"] not in command_lines(page):
        write_files(page)
    for line in command_lines(page):
        arguments = [
            str(found)
            for word in shortened(line, "1ms" if has_gates else 0)
            for found in (sorted(Path().glob(word)) if "*" in word else [word])
        ]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        allowed = {0, 3} if is_gate(line) else {0}  # so brief a run may see a regression
        if "too wide to judge" in result.output:  # or be unable to rule one out
            allowed.add(2)
        assert result.exit_code in allowed, (line, result.output)


@pytest.mark.parametrize("page", PAGES)
def test_every_file_is_used(page):
    names = [FILE_NAME.match(code) for _, code in FENCED.findall(PAGES[page])]
    for name in (named[1] for named in names if named):
        in_suites = f"{name}:" in "".join(blocks(page, "yaml"))
        is_bundled = f"`qrun examples/{Path(name).stem}`" in PAGES[page]
        assert in_suites or is_bundled or name in [line[0] for line in command_lines(page)]


def options_of(command):
    return {name for option in command.params for name in option.opts if name.startswith("-")}


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_passing_have_the_options_that_they_are_given(page):
    for call in re.findall(r"(?:`|run: )qrun ([^`\n]+)", PAGES[page]):
        first, *rest = call.split()
        command = main.commands.get(first, main.commands["run"])
        assert {word for word in rest if word.startswith("-")} <= options_of(command), call


@pytest.mark.parametrize(
    "path", sorted((BUNDLED / "examples").glob("*.yaml")), ids=lambda path: path.stem
)
def test_every_example_suite_is_quoted(path):
    suite = path.read_text()
    assert suite[suite.index("benchmarks:") :] in "".join(PAGES.values())


def test_the_table_of_ops_is_the_records():
    rows = [f"| {' | '.join(row)} |" for row in catalogue()]
    missing = [row for row in rows if row not in PAGES["ops"]]
    assert not missing, "docs/ops.md needs these rows:\n" + "\n".join(missing)


def test_every_key_setting_suite_column_command_and_option_is_documented():
    rules = {rule.__name__ for rule in all_rules()} - {"failures", "unmet_expectations"}
    names = {
        "suites": [
            *Benchmark.model_fields,
            *(item.name for item in fields(Settings)),
            *(name.removeprefix("examples/") for name in bundled_suites()),
        ],
        "reports": [*results(case(impl("numba", 1))).rows()[0], *rules],
        "ci": EXPORTS,
    }
    wanted = [(page, f"`{name}`") for page, listed in names.items() for name in listed]
    wanted += [("running", f"`qrun {command}") for command in set(main.commands) - {"run"}]
    wanted += [("running", f"`{option}") for option in options_of(main.commands["run"])]
    wanted += [("quantization", name) for name in FORMATS]
    missing = [f"docs/{page}.md lacks {text}" for page, text in wanted if text not in PAGES[page]]
    assert not missing, "\n".join(missing)


def anchors(path):
    """As GitHub makes them from headings."""
    prose = FENCED.sub("", path.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", PAGES[page]):
        target = PATHS[page].parent / file if file else PATHS[page]
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), (file, anchor)


def test_the_readme_links_every_page():
    assert [page for page in PAGES if f"(docs/{page}.md)" not in PAGES["README"]] == ["README"]


def test_the_architecture_page_names_what_exists():
    paths = re.findall(r"`([a-z_./]+(?:/|\.py))`", PAGES["architecture"])
    sources = [path for top in ("runner", "kernels", "tests") for path in (ROOT / top).rglob("*")]
    missing = [
        name
        for name in set(paths) - {"mine.py"}
        if not ((ROOT / name).exists() or any(path.match(name) for path in sources))
    ]
    assert len(paths) > 50 and missing == []


def test_the_architecture_page_lists_the_runners_folders_in_the_order_that_is_enforced():
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    section = PAGES["architecture"].partition("## The runner")[2].partition("###")[0]
    assert (
        re.findall(r"^\| `(\w+)/`", section, re.MULTILINE) == contract["contracts"][0]["layers"][1:]
    )

"""A run's files, as bytes."""

import re
from functools import partial
from importlib import resources
from pathlib import Path

import jinja2

from qrun.runner.analyse.advice import Advice, recommend
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.report import machine_facts
from qrun.runner.report.charts import charts_of
from qrun.runner.report.columns import render_csv
from qrun.runner.report.tables import faults_of, rerun_command, skips_of, tables_of
from qrun.runner.results.records import Results

LONGEST_STEM = 60
# An underscore inside a word, as in fuse_add_relu, is plain text already.
MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )"
)


def file_stem(name: str, is_partial: bool) -> str:
    """A suite's name cannot steer a file out of the output folder, or hide it."""
    safe = re.sub(r"[^\w .+=-]", "_", name)[:LONGEST_STEM].strip(". ") or "suite"
    return safe + ".partial" * is_partial


def markdown_text(value: object) -> str:
    text = MARKDOWN_SYNTAX.sub(lambda found: "\\" + found[0], " ".join(str(value).split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown_code(text: str) -> str:
    """An indented block, which nothing inside can end."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(str(resources.files("qrun.templates"))),
        autoescape=jinja2.select_autoescape(["html.j2", "svg.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"md": markdown_text, "md_code": markdown_code}
    return environment


class Report:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.analysis = Analysis(results)
        self.advice: list[Advice] = recommend(self.analysis)
        self.tables = tables_of(self.analysis)
        self.faults = faults_of(self.analysis)
        self.skips = skips_of(self.analysis)
        self.stem = file_stem(results.name, bool(results.partial))

    def files(self, folder: Path) -> dict[Path, bytes]:
        results, environment = self.results, _environment()
        context = vars(self) | {
            "charts": charts_of(self.analysis, self.tables),
            "rerun": partial(rerun_command, self.analysis),
            "machine": machine_facts.describe(results.machine, results.versions),
            "bandwidth": machine_facts.bandwidth_table(results.machine),
        }
        texts = {
            kind: environment.get_template(f"report.{kind}.j2").render(context)
            for kind in ("html", "md")
        }
        texts["csv"] = render_csv(self.analysis.rows)
        return {folder / f"{self.stem}.{kind}": text.encode() for kind, text in texts.items()}

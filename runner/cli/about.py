"""The commands that describe qrun and this machine."""

import json
from pathlib import Path

import click

lazy from qrun.runner.execute.local import this_machine
lazy from qrun.runner.execute.workers import Workers
lazy from qrun.runner.machine.inventory import versions
lazy from qrun.runner.report import machine_facts
lazy from qrun.runner.report.catalogue import HEADINGS, catalogue
lazy from qrun.runner.report.terminal import make_console, print_table
lazy from qrun.runner.suite.model import Suite


@click.command()
def ops() -> None:
    """List the built-in ops."""
    print_table(make_console(), HEADINGS, catalogue())


@click.command()
@click.option("--refresh", is_flag=True, help="Measure the limits again.")
def machine(refresh: bool) -> None:
    """Describe this machine and its measured limits."""
    with Workers(Path.cwd()) as workers:
        found = this_machine(workers, make_console(stderr=True).print, refresh)
    print_table(make_console(), ["", ""], machine_facts.describe(found, versions()).items())
    print_table(make_console(), *machine_facts.bandwidth_table(found)[:2])


@click.command()
def schema() -> None:
    """Print the JSON Schema of suites, for editors."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | Suite.model_json_schema(), indent=2))

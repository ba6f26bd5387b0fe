"""`python -m qrun`. This folder is installed as the top of the `qrun` package."""

from qrun.runner.cli import main

main(prog_name="qrun")

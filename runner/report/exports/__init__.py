"""Results in other tools' formats. Each is a function from a report to text, listed here."""

from collections.abc import Callable

from qrun.runner.report.exports.google_benchmark import google_benchmark
from qrun.runner.report.exports.junit import junit
from qrun.runner.report.exports.nd4j import nd4j
from qrun.runner.report.render import Report

EXPORTS: dict[str, Callable[[Report], str]] = {
    "google-benchmark": google_benchmark,
    "gbench": google_benchmark,
    "junit": junit,
    "nd4j": nd4j,
}

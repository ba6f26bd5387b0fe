"""Which of an op's swept parameters only tune it, and which change what it computes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from qrun.runner.analyse.analysis import MeasuredCase, alike_but_for, varying_keys
from qrun.runner.analyse.decisions.accuracy import epsilon_of

SAME_RESULT = 1e-4  # results may differ by this share, or by half of their dtype's digits


class SweptParams(NamedTuple):
    tuning: list[str]  # such as a tile size
    defining: list[str]  # such as an exponent


def _have_same_result(cases: Sequence[MeasuredCase]) -> bool:
    """They are all given the same inputs."""
    works = [work for case in cases if (work := case.record.work)]
    tolerance = max(SAME_RESULT, math.sqrt(epsilon_of(cases[0].rows[0])))
    return all(
        work.result_sketch is not None
        and math.isclose(work.result_sketch, works[0].result_sketch or 0, rel_tol=tolerance)
        and work.shapes == works[0].shapes
        for work in works
    )


def _sweeps_of(key: str, cases: Sequence[MeasuredCase]) -> list[list[MeasuredCase]]:
    return [group for group in alike_but_for([key], cases) if len(group) > 1]


def swept_params(cases: Sequence[MeasuredCase]) -> SweptParams:
    """Those that say how values are quantized are chosen by size and error, in formats.py."""
    fixed = {key for case in cases for key in (*case.record.keys, *case.record.scheme_keys)}
    params = SweptParams([], [])
    for key in varying_keys(cases):
        if key not in {*fixed, "machine"} and (sweeps := _sweeps_of(key, cases)):
            (params.tuning if all(map(_have_same_result, sweeps)) else params.defining).append(key)
    return params

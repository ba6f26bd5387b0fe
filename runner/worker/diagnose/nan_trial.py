"""Trying functions that were compiled to assume no NaN on inputs that have one."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from qrun.runner.worker.check.checked_calls import CheckedCalls
from qrun.runner.worker.check.oracle import Oracle, oracle_for
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.messages import CallProfile
from qrun.runner.worker.operands.buffers import is_plain_array

# Where the NaN goes, as a share of the way through. A running maximum may survive only one of them.
MIDDLE, ENDS = (0.5,), (0.0, 1.0)
ENDS_UP_TO_VALUES = 100_000  # each place takes a call of the reference
# A loop that waits for NaN to converge never ends, so this is waited for in place of the timeout.
PATIENCE_S, PATIENCE_CALLS = 2.0, 100


def _impatient(fixture: Fixture, call_s: float) -> Fixture:
    """A copy, with a timeout that suits a function whose calls usually take this long."""
    draw, settings = copy.copy(fixture), fixture.case.settings
    timeout = min(settings.timeout, PATIENCE_S + PATIENCE_CALLS * call_s)
    draw.case = replace(fixture.case, settings=replace(settings, timeout=timeout))
    return draw


def can_hold_nan(x: Any) -> bool:
    return bool(is_plain_array(x) and x.dtype.kind in "fc" and x.size)


def _oracles(fixture: Fixture, first_only: bool) -> Iterator[Oracle]:
    """For the values with one NaN in each float array, wherever the reference accepts them."""
    varied = fixture.values[:1] if first_only else fixture.values
    floats = [index for index, x in enumerate(varied) if can_hold_nan(x)]
    if not floats:
        return
    is_small = all(fixture.values[index].size <= ENDS_UP_TO_VALUES for index in floats)
    reference_s = oracle_for(fixture).seconds
    for place in MIDDLE + (ENDS if is_small else ()):
        draw = _impatient(fixture, reference_s)
        draw.values = list(fixture.values)
        for index in floats:
            array = draw.values[index] = np.copy(fixture.values[index])
            array.flat[round(place * (array.size - 1))] = np.nan
        with suppress(Exception):
            yield oracle_for(draw)


def _differs(oracle: Oracle, draw: Fixture, impl_index: int) -> bool:
    calls = CheckedCalls(draw, impl_index, draw.allocate())
    try:
        result = calls.call().result
    except Exception:
        return True
    return bool(oracle.judge(result).complaint)


def try_nan(fixture: Fixture, profiles: Mapping[int, CallProfile]) -> dict[int, bool]:
    """Whether each result then differs from the reference's."""
    for index in profiles:  # a first call may import or load, which is not hanging
        CheckedCalls(fixture, index, fixture.allocate()).call()
    differs: dict[int, bool] = {}
    # What `make` returned may have kept the inputs after the first, so those get no NaN.
    for is_made in (False, True):
        indices = [i for i in profiles if fixture.case.impls[i].options.is_made == is_made]
        for oracle in _oracles(fixture, first_only=is_made) if indices else ():
            for index in indices:
                draw = _impatient(fixture, profiles[index].call_s)
                draw.values = oracle.fixture.values
                differs[index] = differs.get(index) or _differs(oracle, draw, index)
    return differs

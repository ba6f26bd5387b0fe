"""How long a built-in op can run in place before its values stop being ordinary."""

from time import perf_counter

import numpy as np

from qrun.runner.core.kernels import Array, arithmetic_type, float_info, is_float
from qrun.runner.worker.binding import BoundCall
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.operands.buffers import Operands

LONGEST_VALID_RUN, VALID_RUN_S = 64, 200e-6


def _unusual_count(array: Array) -> int:
    """NaN, infinite and subnormal values, which take other paths or slower ones."""
    if not is_float(array.dtype):
        return 0
    sizes, info = (
        np.abs(array.astype(arithmetic_type(array.dtype), copy=False)),
        float_info(array.dtype),
    )
    return int(
        array.size
        - np.count_nonzero(((sizes >= float(info.tiny)) & (sizes < np.inf)) | (sizes == 0))
    )


def valid_run(fixture: Fixture, impl_index: int, bound: BoundCall, operands: Operands) -> int:
    """How many calls in a row meet and make no more unusual values than the first one does."""
    operands.restore()
    array, spent = operands.outputs[0], 0.0
    at_first = _unusual_count(array)
    for run in range(1, LONGEST_VALID_RUN):
        fixture.start(impl_index)
        start = perf_counter()
        bound.once()
        spent += perf_counter() - start
        if _unusual_count(array) > at_first:
            return max(1, run - 1)
        if spent > VALID_RUN_S:
            return run
    return LONGEST_VALID_RUN - 1

"""What a plan is likely to cost."""

import math
from collections.abc import Sequence

from qrun.runner.plan.case import Case, item_size

# Rough figures for a current core; the progress bar soon knows better.
START_S, PER_IMPL_S, TYPICAL_SAMPLING_S = 2.0, 0.005, 0.05
PREPARED_BYTES_PER_S, CALLED_BYTES_PER_S = 2e8, 2e10
ROUND_TRIP_BYTES = 24  # for each value that is quantized, decoded and compared


def _output_size(case: Case) -> int:
    shapes = [operand.shape or () for operand in case.inputs]
    if op := case.builtin:
        return math.prod(op.result_shape(shapes, case.arguments))
    return max(operand.size for operand in case.inputs)


def memory_needed(case: Case) -> int:
    """The values, the buffers, and room for the oracle or for temporaries."""
    inputs = sum(operand.bytes + operand.footprint for operand in case.inputs)
    size, dtype = (
        _output_size(case),
        case.out_dtype or max((o.dtype for o in case.inputs), key=item_size),
    )
    output = size * item_size(dtype) * abs(case.out_layout.stride)
    elements = sum(operand.size for operand in case.inputs)
    if case.scheme:
        return inputs + output + ROUND_TRIP_BYTES * elements
    if case.builtin:
        return inputs + output + max(size, elements // len(case.inputs)) * max(4, item_size(dtype))
    return inputs + 2 * output + 8 * (2 * elements + size)


def estimate(cases: Sequence[Case]) -> tuple[float, int]:
    """Seconds without compiling, and the bytes that the largest case needs."""
    seconds, largest = START_S, 0
    for case in cases:
        if impls := len(case.runnable()):
            needed = memory_needed(case)
            call_s, settings = needed / CALLED_BYTES_PER_S, case.settings
            sampling = min(settings.time, max(TYPICAL_SAMPLING_S, 100 * call_s))
            if settings.iterations:
                sampling = settings.iterations * max(call_s, 1e-6)
            seconds += impls * (PER_IMPL_S + sampling) + needed / PREPARED_BYTES_PER_S
            largest = max(largest, needed)
    return seconds, largest

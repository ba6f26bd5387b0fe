"""What a plan is likely to cost."""

import math
from collections.abc import Sequence

from qrun.runner.plan.case import Case, item_size

# Rough figures for a current core; the progress bar corrects them as cases finish.
START_S, PER_IMPL_S, TYPICAL_SAMPLING_S = 2.0, 0.005, 0.05
PREPARED_BYTES_PER_S, CALLED_BYTES_PER_S = 2e8, 2e10
ROUND_TRIP_BYTES = 24  # for each value that is quantized, decoded and compared


def memory_needed(case: Case) -> int:
    """Bytes for the input values, the buffers, and the check's or the op's temporaries."""
    sizes = [operand.size for operand in case.inputs]
    widths = [item_size(operand.dtype) for operand in case.inputs]
    # Each input is held twice: as plain values, and in a buffer with its stride.
    inputs = sum(
        size * width * (1 + abs(operand.layout.stride))
        for size, width, operand in zip(sizes, widths, case.inputs, strict=True)
    )
    if op := case.builtin:
        shapes = [operand.shape or () for operand in case.inputs]
        size = math.prod(op.result_shape(shapes, case.arguments))
    else:
        size = max(sizes)  # a guess
    width = item_size(case.out_dtype) if case.out_dtype else max(widths)
    output, elements = size * width * abs(case.out_layout.stride), sum(sizes)
    if case.op.scheme_params:
        return inputs + output + ROUND_TRIP_BYTES * elements
    if not case.has_users_impl:
        return inputs + output + max(size, elements // len(sizes)) * max(4, width)
    # The user's functions are compared whole, on two sets of values.
    return 2 * inputs + 4 * output + 8 * (2 * elements + 2 * size)


def estimate(cases: Sequence[Case]) -> tuple[float, int]:
    """The seconds that a run takes apart from compiling, and the bytes its largest case needs."""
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

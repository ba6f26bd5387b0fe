"""The compiled front of every element-wise function."""

from qrun.kernels.runtime.layout import (
    COLUMNS,
    LENGTH,
    MOVERS,
    OPERANDS,
    PAST_CACHES,
    POINTERS,
    ROWS,
    STEP_BITS,
    STEPS,
    STRIDES,
    Status,
)
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.axes import (
    DEPTH,
    RUNTIME,
    STAGED,
    append_axis,
    axis_at,
    element_count,
    join_axes,
    move_inwards,
    sort_axes,
)
from qrun.kernels.runtime.native.broadcasting import broadcast, is_unsafe
from qrun.kernels.runtime.native.primitives import Words, jitted, shifted, words

# Many short rows fill vectors badly, so they are gathered into long ones.
SHORT_ROW, MANY_ROWS = 5, 16
LONG_ROW, LARGEST_CACHE_BYTES = 1024, 32 * 2**20
NOT_DENSE = 0o6667  # in a variant: any step but 1 in the output, or but 1 and 0 in an input
FEW_ROWS = 5  # a transposed operand with fewer is read with a step instead


@jitted
def _plan_staging(nest: Words) -> bool:
    """Mark the operands that are faster through a buffer. False if a mover is missing."""
    sizes, movers = driver.item_sizes(nest), shifted(words(nest[RUNTIME]), MOVERS)
    for k in range(1, OPERANDS):
        finest = 0
        for depth in range(1, nest[DEPTH]):
            if 0 < abs(axis_at(nest, depth)[STRIDES + k]) < abs(axis_at(nest, finest)[STRIDES + k]):
                finest = depth
        move_inwards(nest, finest, 1)
    short = nest[COLUMNS + LENGTH] <= SHORT_ROW and nest[ROWS + LENGTH] >= MANY_ROWS
    for k in range(OPERANDS):
        step = nest[COLUMNS + STRIDES + k]
        row_stride = nest[ROWS + STRIDES + k]
        transposed = k > 0 and 0 < abs(row_stride) < abs(step) and nest[ROWS + LENGTH] >= FEW_ROWS
        if transposed or (short and row_stride != step * nest[COLUMNS + LENGTH]):
            nest[STAGED] |= 1 << k
            if not movers[sizes[k]]:
                return False
    return True


@jitted
def _outgrows_caches(nest: Words, arrays: Words) -> bool:
    """Then a new output would only evict itself, after its lines were read for nothing."""
    if nest[COLUMNS + LENGTH] < LONG_ROW or nest[STAGED] or not arrays[0]:
        return False
    moved = 0
    for k in range(OPERANDS):
        if k and nest[POINTERS + k] == nest[POINTERS]:
            return False
        moved += nest[COLUMNS + STRIDES + k]
    return element_count(nest) * moved >= LARGEST_CACHE_BYTES


@jitted
def _variant(nest: Words, arrays: Words) -> int:
    variant = 0
    for k in range(OPERANDS):
        if (arrays[k] or k == 0) and not nest[STAGED] >> k & 1 and nest[COLUMNS + LENGTH] > 1:
            place = 0
            step, size = nest[COLUMNS + STRIDES + k], driver.item_sizes(nest)[k]
            while place < len(STEPS) and STEPS[place] * size != step:
                place += 1
            variant |= place << (k * STEP_BITS)
    return variant | PAST_CACHES * (not variant & NOT_DENSE and _outgrows_caches(nest, arrays))


@jitted
def run_map(table: Words, nest: Words, arrays: Words, threads: int, repeats: int) -> int:
    """For a nest whose axes are in order, and which has its output."""
    if not element_count(nest):
        return Status.DONE.value
    join_axes(nest, 0)
    for k in range(1, OPERANDS):
        if arrays[0] and arrays[k] and is_unsafe(nest, k):
            return Status.OVERLAP.value
    while nest[DEPTH] < 2:
        append_axis(nest, 1)
    if not _plan_staging(nest):
        return Status.NO_MOVER.value
    status = driver.use_variant(table, nest, _variant(nest, arrays))
    if not status:
        driver.run_shared(nest, threads, repeats)
    return status


@driver.front
def map_front(
    table: Words, nest: Words, arrays: Words, values: Words, threads: int, repeats: int
) -> int:
    shape = driver.shape_space()
    rank = broadcast(nest, arrays, shape)
    if rank < 0:
        return Status.SHAPES_DIFFER.value
    if nest[DEPTH] > 1:
        sort_axes(nest, 0 if arrays[0] else 1, 0 if arrays[0] else OPERANDS - 1)
    if not driver.attach_output(nest, arrays[0], rank, shape):
        return Status.NO_MEMORY.value
    return run_map(table, nest, arrays, threads, repeats)

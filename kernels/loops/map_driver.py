"""The compiled front of every element-wise function."""

from typing import Any

from qrun.kernels.jit import python_entry
from qrun.kernels.loops import driver, objects
from qrun.kernels.loops.broadcasting import broadcast, is_unsafe
from qrun.kernels.loops.layout import (
    COLUMNS,
    LENGTH,
    MOVERS,
    OPERANDS,
    PARAMS,
    ROWS,
    STEP_BITS,
    STEPS,
    STRIDES,
    Status,
)
from qrun.kernels.loops.native import Words, address_of, float_bits, jitted, shifted, words
from qrun.kernels.loops.nest import (
    DEPTH,
    HEADER_WORDS,
    RUNTIME,
    STAGED,
    append_axis,
    axis_at,
    element_count,
    join_axes,
    move_inwards,
    nest_space,
    sort_axes,
)

# Many short rows fill vectors badly, so they are gathered into long ones.
SHORT_ROW, MANY_ROWS = 5, 16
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
def _variant(nest: Words, arrays: Words) -> int:
    variant = 0
    for k in range(OPERANDS):
        if (arrays[k] or k == 0) and not nest[STAGED] >> k & 1 and nest[COLUMNS + LENGTH] > 1:
            place = 0
            step, size = nest[COLUMNS + STRIDES + k], driver.item_sizes(nest)[k]
            while place < len(STEPS) and STEPS[place] * size != step:
                place += 1
            variant |= place << (k * STEP_BITS)
    return variant


def map_entry(table: int, arguments: Any, out: Any, params: Any, threads: int, repeats: int) -> Any:
    nest, arrays = shifted(nest_space(), HEADER_WORDS), driver.operand_space()
    status = driver.read_operands(
        words(table), address_of(arguments), address_of(out), nest, arrays
    )
    if status:
        return driver.refuse(status, 0)
    for i in range(objects.tuple_size(params)):
        nest[PARAMS + i] = float_bits(objects.float_value(objects.tuple_item(params, i)))
    shape = driver.shape_space()
    rank = broadcast(nest, arrays, shape)
    if rank < 0:
        return driver.refuse(Status.SHAPES_DIFFER.value, 0)
    if nest[DEPTH] > 1:
        sort_axes(nest, 0 if arrays[0] else 1, 0 if arrays[0] else OPERANDS - 1)
    result = driver.attach_output(nest, arrays[0], rank, shape)
    if not result:
        return driver.refuse(Status.NO_MEMORY.value, 0)
    if element_count(nest):
        join_axes(nest, 0)
        for k in range(1, OPERANDS):
            if arrays[0] and arrays[k] and is_unsafe(nest, k):
                return driver.refuse(Status.OVERLAP.value, result)
        while nest[DEPTH] < 2:
            append_axis(nest, 1)
        if not _plan_staging(nest):
            return driver.refuse(Status.NO_MOVER.value, result)
        status = driver.use_variant(words(table), nest, _variant(nest, arrays))
        if status:
            return driver.refuse(status, result)
        driver.run_shared(nest, threads, repeats)
    return driver.hand_over(nest, result, arrays[0])


enter = python_entry(map_entry, driver.SIGNATURE)

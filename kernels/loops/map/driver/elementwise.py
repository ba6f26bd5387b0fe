"""The driver of every element-wise function."""

from qrun.kernels.loops.map.layout import MapVariant
from qrun.kernels.runtime.layout import ANY_STEP, COLUMNS, ROWS, Nest, Status
from qrun.kernels.runtime.native import objects, outputs, running
from qrun.kernels.runtime.native.axes import (
    element_count,
    join_axes,
    move_inwards,
    pad_to_two_axes,
    sort_axes,
)
from qrun.kernels.runtime.native.objects import new_shape
from qrun.kernels.runtime.native.primitives import jitted

STEPS = (1, 0, -1, 2, 3, 4)  # the steps that have kernels of their own
# Many short rows fill vectors badly, so they are copied into long ones.
SHORT_ROW, MANY_ROWS = 5, 16
LONG_ROW, LARGEST_CACHE_BYTES = 1024, 32 * 2**20
FEW_ROWS = 5  # a transposed operand with fewer is read with a step instead


@jitted
def _plan_staging(nest: Nest) -> bool:
    """Mark the operands that are faster through a buffer. False if a copy kernel is missing."""
    for k in range(1, nest.operand_count if nest.depth > 2 else 0):
        strides, finest = nest.operands[k].strides, 0
        for axis in range(1, nest.depth):
            if 0 < abs(strides[axis]) < abs(strides[finest]):
                finest = axis
        move_inwards(nest, finest, ROWS)
    rows, columns = nest.lengths[ROWS], nest.lengths[COLUMNS]
    are_short = columns <= SHORT_ROW and rows >= MANY_ROWS
    for k in range(nest.operand_count if rows >= FEW_ROWS else 0):
        operand = nest.operands[k]
        row_stride, step = operand.strides[ROWS], operand.strides[COLUMNS]
        is_transposed = k > 0 and 0 < abs(row_stride) < abs(step)
        if is_transposed or (are_short and row_stride != step * columns):
            operand.is_staged = True
            nest.staged_count += 1
            if not nest.addresses.copy_kernels[operand.item_size]:
                return False
    return True


@jitted
def _set_steps(nest: Nest) -> None:
    """An operand keeps the step 1 if it is a Python number, is staged, or has one column."""
    for k in range(nest.operand_count if nest.lengths[COLUMNS] > 1 else 0):
        operand = nest.operands[k]
        if (operand.array or k == 0) and not operand.is_staged:
            operand.step = ANY_STEP
            for step in STEPS:
                if step * operand.item_size == operand.strides[COLUMNS]:
                    operand.step = step
                    break


@jitted
def _should_bypass_caches(nest: Nest) -> bool:
    """An output larger than the caches would only evict itself, after being read for nothing."""
    output = nest.operands[0]
    if nest.lengths[COLUMNS] < LONG_ROW or nest.staged_count or not output.array:
        return False
    moved = output.strides[COLUMNS]
    for k in range(1, nest.operand_count):
        operand = nest.operands[k]
        if operand.data == output.data or not 0 <= operand.step <= 1:
            return False
        moved += operand.strides[COLUMNS]
    return output.step == 1 and element_count(nest) * moved >= LARGEST_CACHE_BYTES


@jitted
def run_map(nest: Nest) -> int:
    """For a nest whose axes are sorted and joined, and which has its output."""
    if not element_count(nest):
        return Status.DONE.value
    if outputs.overlaps_an_input(nest, True):
        return Status.OVERLAP.value
    pad_to_two_axes(nest)
    if not _plan_staging(nest):
        return Status.NO_COPY_KERNEL.value
    _set_steps(nest)
    variant = (
        MapVariant.PAST_CACHES.value if _should_bypass_caches(nest) else MapVariant.PLAIN.value
    )
    return running.run_split_anywhere(nest, variant)


@jitted
def _are_alike(nest: Nest, model: int) -> bool:
    """Whether every array is in C order and has the model's shape."""
    for k in range(nest.operand_count):
        array = nest.operands[k].array
        if array and not objects.is_contiguous(array):
            return False
        if array and not objects.has_shape(array, objects.rank(model), objects.shape(model)):
            return False
    return True


@jitted
def _take_as_one_row(nest: Nest, model: int) -> int:
    """The usual case, which needs no broadcasting and no sorting."""
    nest.depth, nest.lengths[COLUMNS] = 1, objects.size(model)
    for k in range(nest.operand_count):
        operand = nest.operands[k]
        operand.strides[COLUMNS] = operand.item_size  # which is zero for a Python number
    return outputs.take_in_c_order(nest, objects.rank(model), objects.shape(model))


@jitted
def _take_broadcast(nest: Nest) -> int:
    shape = new_shape()
    rank = outputs.broadcast(nest, shape)
    if rank < 0:
        return Status.SHAPES_DIFFER.value
    # The axes follow a given output's order, or else the inputs'.
    first, last = (0, 0) if nest.operands[0].array else (1, nest.operand_count - 1)
    sort_axes(nest, first, last)
    status = outputs.take_in_nest_order(nest, rank, shape)
    if not status:
        join_axes(nest, 0)
    return status


@running.driver
def map_driver(nest: Nest) -> int:
    first = nest.operands[1].array
    is_usual = first != 0 and _are_alike(nest, first)
    status = _take_as_one_row(nest, first) if is_usual else _take_broadcast(nest)
    return status or run_map(nest)

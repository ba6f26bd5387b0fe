"""The driver of the ops that rescale each line along one axis."""

from qrun.kernels.loops.normalize.layout import BUFFERED_LENGTH, NormalizeVariant
from qrun.kernels.runtime.layout import COLUMNS, ROWS, Nest, Status
from qrun.kernels.runtime.native import objects, outputs, running
from qrun.kernels.runtime.native.axes import (
    append_axis,
    axis_to_split,
    copy_axis,
    element_count,
    insert_axis,
    join_axes,
    move_axis,
    new_nest,
    sort_axes,
)
from qrun.kernels.runtime.native.objects import new_shape
from qrun.kernels.runtime.native.primitives import jitted


@jitted
def _set_line_aside(nest: Nest, out_axis: int, aside: Nest) -> None:
    """Move the normalized axis to `aside`. If its length is one, the nest does not have it."""
    aside.operand_count, aside.depth, kept = nest.operand_count, 0, 0
    append_axis(aside, 1)
    for axis in range(nest.depth):
        if nest.out_axes[axis] == out_axis:
            copy_axis(aside, 0, nest, axis)
        else:
            move_axis(nest, kept, axis)
            kept += 1
    nest.depth = kept


@jitted
def _set_steps(nest: Nest) -> bool:
    """An input after the first gets the step 0 if it repeats. Returns whether any is strided."""
    is_strided = False
    for k in range(nest.operand_count):
        operand = nest.operands[k]
        if k > 1 and not operand.strides[COLUMNS]:
            operand.step = 0
        elif operand.strides[COLUMNS] != operand.item_size and nest.lengths[COLUMNS] > 1:
            is_strided = True
    return is_strided


@jitted
def _run(nest: Nest, out_axis: int) -> int:
    parts, aside = running.part_count(nest), new_nest(nest.operand_count)
    _set_line_aside(nest, out_axis, aside)
    join_axes(nest, 0)
    if not nest.depth:
        append_axis(nest, 1)
    split = max(axis_to_split(nest, parts, False), 0)
    parts, length = min(parts, nest.lengths[split]), aside.lengths[0]
    between, along = abs(nest.operands[1].strides[0]), abs(aside.operands[1].strides[0])
    is_down = nest.lengths[0] > 1 and (between < along or length == 1)
    insert_axis(nest, ROWS if is_down else COLUMNS, aside)
    nest.split_axis = split + (split > 0 or not is_down)
    is_strided = _set_steps(nest)
    variant = NormalizeVariant.DOWN.value * is_down | NormalizeVariant.STRIDED.value * is_strided
    is_slow_to_reread = is_strided or nest.operands[0].item_size < 4
    if is_slow_to_reread and not is_down and length <= BUFFERED_LENGTH:
        variant |= NormalizeVariant.BUFFERED.value
    status = running.use_kernel(nest, variant)
    if not status:
        running.run(nest, parts)
    return status


@running.driver
def normalize_driver(nest: Nest) -> int:
    shape = new_shape()
    rank = outputs.broadcast(nest, shape)
    if rank < 0 or not objects.has_shape(nest.operands[1].array, rank, shape):
        return Status.SHAPES_DIFFER.value
    out_axis = objects.axis_number(nest.addresses, nest.arguments.axis, rank)
    if out_axis < 0:
        return Status.UNUSUAL_ARGUMENTS.value
    sort_axes(nest, 1, 1)
    status = outputs.take_in_nest_order(nest, rank, shape)
    if status or not element_count(nest):
        return status
    if outputs.overlaps_an_input(nest, True):
        return Status.OVERLAP.value
    return _run(nest, out_axis)

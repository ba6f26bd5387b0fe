"""The driver of every reduction."""

from qrun.kernels.loops.reduce.layout import INDEX_OPERAND, ReduceJob, ReduceTraits, ReduceVariant
from qrun.kernels.runtime.layout import COLUMNS, ROWS, Addresses, Nest, Status
from qrun.kernels.runtime.native import objects, outputs, running
from qrun.kernels.runtime.native.axes import (
    append_axis,
    axis_to_split,
    copy_axis,
    insert_axis,
    join_axes,
    move_axis,
    move_inwards,
    new_nest,
    reverse_axis,
    sort_axes,
)
from qrun.kernels.runtime.native.objects import new_shape
from qrun.kernels.runtime.native.primitives import address_of, cast_to, jitted, stack_struct
from qrun.kernels.runtime.structs import Words

SHORT_LINE, MANY_LINES = 4, 16  # so many lines, so short, are quicker side by side
as_traits, new_job = cast_to(ReduceTraits), stack_struct(ReduceJob)


@jitted
def _mark_reduced(addresses: Addresses, axes: int, rank: int, reduced: Words) -> bool:
    """False unless `axes` is None, an integer in range, or a tuple of distinct ones."""
    everything = axes == addresses.none
    for i in range(rank):
        reduced[i] = everything
    is_tuple = objects.type_of(axes) == addresses.tuple_type
    for i in range(objects.tuple_size(axes) if is_tuple else int(not everything)):
        given = objects.tuple_item(axes, i) if is_tuple else axes
        axis = objects.axis_number(addresses, given, rank)
        if axis < 0 or reduced[axis]:
            return False
        reduced[axis] = True
    return True


@jitted
def _result_shape(x: int, reduced: Words, keep: bool, shape: Words) -> int:
    rank = 0
    for i in range(objects.rank(x)):
        if keep or not reduced[i]:
            shape[rank] = 1 if reduced[i] else objects.shape(x)[i]
            rank += 1
    return rank


@jitted
def _add_axes(nest: Nest, reduced: Words, keep: bool, rank: int) -> int:
    """Give the nest the input's axes and the index operand. Returns the terms of each result."""
    x, indices, terms = nest.operands[1].array, nest.operands[INDEX_OPERAND], 1
    nest.operand_count, indices.data, indices.array, indices.step = INDEX_OPERAND + 1, 0, 0, 1
    for i in range(objects.rank(x) - 1, -1, -1):
        length = objects.shape(x)[i]
        rank -= keep or not reduced[i]
        if length != 1:
            axis = append_axis(nest, length)
            nest.operands[1].strides[axis] = objects.strides(x)[i]
            nest.out_axes[axis] = outputs.NOT_IN_OUTPUT if reduced[i] else rank
            if reduced[i]:
                indices.strides[axis] = terms * as_traits(nest.overload.traits).uses_indices
                terms *= length
    return terms


@jitted
def _set_reduced_axes_aside(nest: Nest, job: ReduceJob) -> None:
    """Leave the nest its kept axes. The first one aside is the best for the kernel's own loop."""
    aside = job.reduced_axes
    aside.operand_count, aside.depth, kept = nest.operand_count, 0, 0
    for axis in range(nest.depth):
        if nest.operands[INDEX_OPERAND].strides[axis] < 0:
            reverse_axis(nest, axis)
        if nest.out_axes[axis] == outputs.NOT_IN_OUTPUT:
            copy_axis(aside, aside.depth, nest, axis)
            if aside.lengths[0] <= SHORT_LINE and nest.lengths[axis] > aside.lengths[0]:
                move_inwards(aside, aside.depth, 0)
            aside.depth += 1
        else:
            move_axis(nest, kept, axis)
            kept += 1
    nest.depth = kept
    if not job.terms or not aside.depth:
        aside.depth = 0
        append_axis(aside, job.terms)


@jitted
def _arrange(nest: Nest, job: ReduceJob) -> int:
    """Make one reduced axis and one kept axis the kernel's, and say which variant that takes."""
    aside, x = job.reduced_axes, nest.operands[1]
    nest.weight = job.planes = job.terms // aside.lengths[0] if job.terms else 1
    if not nest.depth:
        append_axis(nest, 1)
    lines, between, along = nest.lengths[0], abs(x.strides[0]), abs(aside.operands[1].strides[0])
    is_short = aside.lengths[0] <= SHORT_LINE and lines >= MANY_LINES
    is_down = lines > 1 and (is_short or between < along)
    insert_axis(nest, ROWS if is_down else COLUMNS, aside)
    is_strided = x.strides[COLUMNS] != x.item_size
    return ReduceVariant.DOWN.value * is_down | ReduceVariant.STRIDED.value * is_strided


@jitted
def _attempt(nest: Nest, variant: int) -> int:
    parts = running.part_count(nest)
    if parts > 1:
        split = nest.split_axis = axis_to_split(nest, parts, True)
        length = nest.lengths[split] if split >= 0 else 1
        is_down = variant & ReduceVariant.DOWN.value
        enough = running.COLUMNS_PER_PART if is_down else running.ROWS_PER_PART
        line = nest.lengths[ROWS if is_down else COLUMNS]
        if nest.depth == 2 and length < parts * enough and line >= parts * MANY_LINES:
            return running.run_through_partials(nest, variant, parts)
        parts = min(parts, length)
    status = running.use_kernel(nest, variant)
    if not status:
        running.run(nest, parts)
    return status


@jitted
def _take_output(nest: Nest, job: ReduceJob) -> int:
    """Give the nest its axes in order and its output, and the job its number of terms."""
    x, reduced, shape = nest.operands[1].array, new_shape(), new_shape()
    if not _mark_reduced(nest.addresses, nest.arguments.axis, objects.rank(x), reduced):
        return Status.UNUSUAL_ARGUMENTS.value
    keep = objects.is_true(nest.arguments.keepdims) > 0
    rank = _result_shape(x, reduced, keep, shape)
    job.terms = _add_axes(nest, reduced, keep, rank)
    if not job.terms and as_traits(nest.overload.traits).needs_values:
        return Status.NO_VALUES.value
    if not outputs.out_fits(nest, rank, shape):
        return Status.SHAPES_DIFFER.value
    sort_axes(nest, 1, 1)
    return outputs.take_in_nest_order(nest, rank, shape)


@running.driver
def reduce_driver(nest: Nest) -> int:
    """It calls each step itself, since LLVM optimizes inlined code again at every level."""
    job = new_job()
    nest.job, job.reduced_axes = address_of(job), new_nest(INDEX_OPERAND + 1)
    status = _take_output(nest, job)
    if status or not objects.size(nest.result):
        return status
    if outputs.overlaps_an_input(nest, False):
        return Status.OVERLAP.value
    join_axes(nest, 1)
    _set_reduced_axes_aside(nest, job)
    variant = _arrange(nest, job)
    while True:
        job.is_doubtful = False
        status = _attempt(nest, variant)
        if status or not job.is_doubtful:
            return status
        variant |= ReduceVariant.RESCALED.value  # this kernel has no doubts

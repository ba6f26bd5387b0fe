"""The driver of `gather`. Operand 1 holds the values, and operand 2 the indices."""

from qrun.kernels.loops.gather.layout import GatherJob, GatherVariant
from qrun.kernels.runtime.layout import MAX_AXES, Nest, Status
from qrun.kernels.runtime.native import objects, outputs, running
from qrun.kernels.runtime.native.axes import (
    append_axis,
    join_axes,
    pad_to_two_axes,
    sort_axes,
)
from qrun.kernels.runtime.native.objects import new_shape
from qrun.kernels.runtime.native.primitives import address_of, jitted, stack_struct

new_job = stack_struct(GatherJob)


@jitted
def _source_of(nest: Nest, picked: int, out_axis: int) -> tuple[int, int]:
    """The operand that gives the result this axis, and which of that operand's axes it is."""
    spanned = objects.rank(nest.operands[2].array)
    if picked <= out_axis < picked + spanned:
        return 2, out_axis - picked
    return 1, out_axis if out_axis < picked else out_axis - spanned + 1


@jitted
def _run(nest: Nest, leader: int, variant: int) -> int:
    """Run over the nest's axes, in the order that they have in operand `leader`."""
    sort_axes(nest, leader, leader)
    join_axes(nest, leader)
    pad_to_two_axes(nest)
    return running.run_split_anywhere(nest, variant)


@jitted
def _check_indices(nest: Nest) -> int:
    """The nest has no axes before this, and none after it."""
    indices = nest.operands[2]
    for i in range(objects.rank(indices.array) - 1, -1, -1):
        if objects.shape(indices.array)[i] != 1:
            axis = append_axis(nest, objects.shape(indices.array)[i])
            indices.strides[axis] = objects.strides(indices.array)[i]
    status = _run(nest, 2, GatherVariant.CHECK.value)
    nest.depth, indices.data = 0, objects.data(indices.array)
    return status


@jitted
def _copy(nest: Nest, picked: int) -> int:
    shape = objects.shape(nest.result)
    for i in range(objects.rank(nest.result) - 1, -1, -1):
        if shape[i] != 1:
            k, source_axis = _source_of(nest, picked, i)
            axis, operand = append_axis(nest, shape[i]), nest.operands[k]
            nest.operands[0].strides[axis] = objects.strides(nest.result)[i]
            operand.strides[axis] = objects.strides(operand.array)[source_axis]
    return _run(nest, 0, GatherVariant.COPY.value)


@jitted
def _gather(nest: Nest, picked: int) -> int:
    """Indices are checked as they are used, and all of them before a given `out` is written."""
    job, x = new_job(), nest.operands[1].array
    job.length, job.stride = objects.shape(x)[picked], objects.strides(x)[picked]
    nest.job, job.has_bad_index, status = address_of(job), not job.length, Status.DONE.value
    if nest.operands[0].array and not job.has_bad_index:
        status = _check_indices(nest)
    if not (status or job.has_bad_index):
        status = _copy(nest, picked)
    return Status.BAD_INDEX.value if job.has_bad_index else status


@running.driver
def gather_driver(nest: Nest) -> int:
    x, shape = nest.operands[1].array, new_shape()
    picked = objects.axis_number(nest.addresses, nest.arguments.axis, objects.rank(x))
    if picked < 0:
        return Status.UNUSUAL_ARGUMENTS.value
    rank = objects.rank(x) - 1 + objects.rank(nest.operands[2].array)
    if rank > MAX_AXES:
        return Status.SHAPES_DIFFER.value
    for i in range(rank):
        k, source_axis = _source_of(nest, picked, i)
        shape[i] = objects.shape(nest.operands[k].array)[source_axis]
    status = outputs.take_in_c_order(nest, rank, shape)
    if status or not objects.size(nest.result):
        return status
    if outputs.overlaps_an_input(nest, False):
        return Status.OVERLAP.value
    return _gather(nest, picked)

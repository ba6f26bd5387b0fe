"""The driver of the ops on packed blocks, which lie along the last axis."""

from qrun.kernels.runtime.layout import COLUMNS, ROWS, Nest, Status
from qrun.kernels.runtime.native import objects, outputs, running
from qrun.kernels.runtime.native.axes import set_plane
from qrun.kernels.runtime.native.objects import new_shape
from qrun.kernels.runtime.native.primitives import jitted

ONLY_VARIANT = 0


@jitted
def _block_length(nest: Nest, k: int) -> int:
    """The operand's elements in a block. An output with one value for each row has 0."""
    return nest.overload.operands[k].block_length


@jitted
def _inputs_fit(nest: Nest, blocks: int) -> bool:
    """The first input has whole blocks. A second has as many, in the same rows or in one row."""
    first = nest.operands[1].array
    for k in range(1, nest.operand_count):
        array = nest.operands[k].array
        rank = objects.rank(array)
        if rank != 1 and rank != objects.rank(first):
            return False
        if objects.shape(array)[rank - 1] != blocks * _block_length(nest, k):
            return False
        for i in range(rank - 1):
            if objects.shape(array)[i] != objects.shape(first)[i]:
                return False
    return True


@jitted
def _run(nest: Nest) -> int:
    parts, lengths = running.part_count(nest), nest.lengths
    if nest.operands[0].strides[COLUMNS]:  # the rows follow one another, and blocks are independent
        lengths[COLUMNS], lengths[ROWS] = lengths[COLUMNS] * lengths[ROWS], 1
        nest.split_axis = COLUMNS
    elif parts > 1 and lengths[ROWS] < parts * running.ROWS_PER_PART:
        return running.run_through_partials(nest, ONLY_VARIANT, parts)
    else:
        nest.split_axis = ROWS
    status = running.use_kernel(nest, ONLY_VARIANT)
    if not status:
        running.run(nest, parts)
    return status


@running.driver
def block_driver(nest: Nest) -> int:
    """The nest's columns are blocks."""
    for k in range(nest.operand_count):
        if nest.operands[k].array and not objects.is_contiguous(nest.operands[k].array):
            return Status.NOT_CONTIGUOUS.value
    x, shape, rows = nest.operands[1].array, new_shape(), 1
    last = objects.rank(x) - 1
    blocks = objects.shape(x)[last] // _block_length(nest, 1) if last >= 0 else 0
    if last < 0 or not _inputs_fit(nest, blocks):
        return Status.SHAPES_DIFFER.value
    for i in range(last):
        shape[i] = objects.shape(x)[i]
        rows *= shape[i]
    shape[last] = blocks * _block_length(nest, 0)
    status = outputs.take_in_c_order(nest, last + (_block_length(nest, 0) > 0), shape)
    if status or not rows:
        return status
    if outputs.overlaps_an_input(nest, False):
        return Status.OVERLAP.value
    nest.depth, nest.lengths[COLUMNS], nest.lengths[ROWS] = 2, blocks, rows
    for k in range(nest.operand_count):
        operand = nest.operands[k]
        step = _block_length(nest, k) * operand.item_size
        row_stride = blocks * step if step else operand.item_size
        is_shared_row = k > 1 and objects.rank(operand.array) == 1
        set_plane(operand, operand.data, 0 if is_shared_row else row_stride, step)
    return _run(nest)

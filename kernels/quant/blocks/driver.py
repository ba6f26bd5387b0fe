"""The compiled front of the ops on packed blocks, which lie along the last axis."""

from qrun.kernels.runtime.layout import (
    BLOCK_LENGTHS,
    COLUMNS,
    LENGTH,
    OPERANDS,
    ROWS,
    STRIDES,
    Status,
)
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.axes import (
    ENTRY,
    SPLIT_AXIS,
    append_axis,
    overlaps_output,
)
from qrun.kernels.runtime.native.primitives import Words, jitted, shifted, words


@jitted
def _fits(arrays: Words, lengths: Words, blocks: int) -> bool:
    """The first input has whole blocks. A second has as many, in the same rows or in one."""
    first, second = arrays[1], arrays[2]
    rank = objects.rank(first)
    fits: bool = objects.shape(first)[rank - 1] == blocks * lengths[1]
    if second:
        own = objects.rank(second)
        fits = (
            fits
            and (own == 1 or own == rank)
            and objects.shape(second)[own - 1] == blocks * lengths[2]
        )
        for i in range(own - 1):
            fits = fits and objects.shape(second)[i] == objects.shape(first)[i]
    return fits


@jitted
def _overlaps(nest: Words, k: int, lengths: Words) -> bool:
    block_sizes = driver.operand_space()
    for i in (0, k):
        block_sizes[i] = max(lengths[i], 1) * driver.item_sizes(nest)[i]
    return overlaps_output(nest, k, block_sizes)


@jitted
def _run(table: Words, nest: Words, threads: int, repeats: int) -> int:
    parts = driver.part_count(nest, threads)
    if nest[COLUMNS + STRIDES]:  # the rows follow one another, and blocks are independent
        nest[COLUMNS + LENGTH], nest[ROWS + LENGTH] = (
            nest[COLUMNS + LENGTH] * nest[ROWS + LENGTH],
            1,
        )
        nest[SPLIT_AXIS] = 0
    elif parts > 1 and nest[ROWS + LENGTH] < parts * driver.ROWS_PER_PART:
        return driver.run_through_partials(table, nest, parts, repeats)
    else:
        nest[SPLIT_AXIS] = 1
    driver.run(nest, parts, repeats, nest)
    return Status.DONE.value


@driver.front
def block_front(
    table: Words, nest: Words, arrays: Words, values: Words, threads: int, repeats: int
) -> int:
    """The output has a block for each of the input's, or with a length of 0 one value a row."""
    for k in range(OPERANDS):
        if arrays[k] and not objects.is_contiguous(arrays[k]):
            return Status.NOT_CONTIGUOUS.value
    lengths, sizes = shifted(words(nest[ENTRY]), BLOCK_LENGTHS), driver.item_sizes(nest)
    last = objects.rank(arrays[1]) - 1
    blocks = objects.shape(arrays[1])[last] // lengths[1] if last >= 0 else 0
    shape, rows = driver.shape_space(), 1
    for i in range(last):
        shape[i] = objects.shape(arrays[1])[i]
        rows *= shape[i]
    shape[max(last, 0)], rank = blocks * lengths[0], last + (lengths[0] > 0)
    if last < 0 or not _fits(arrays, lengths, blocks):
        return Status.SHAPES_DIFFER.value
    status = driver.take_c_output(nest, arrays[0], rank, shape)
    if status:
        return status
    along, down = append_axis(nest, blocks), append_axis(nest, rows)
    for k in range(OPERANDS):
        along[STRIDES + k] = lengths[k] * sizes[k]
        down[STRIDES + k] = blocks * along[STRIDES + k] if lengths[k] else sizes[k]
        if k > 1 and arrays[k] and objects.rank(arrays[k]) == 1:
            down[STRIDES + k] = 0
    for k in range(1, OPERANDS):
        if arrays[0] and arrays[k] and rows * blocks and _overlaps(nest, k, lengths):
            return Status.OVERLAP.value
    return _run(table, nest, threads, repeats) if rows else 0

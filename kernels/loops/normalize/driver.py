"""The compiled front of the ops that rescale each line along one axis."""

from qrun.kernels.runtime.layout import (
    ALONG,
    AXIS,
    AXIS_WORDS,
    BUFFERED,
    BUFFERED_LENGTH,
    COLUMNS,
    DOWN,
    INPUTS,
    LENGTH,
    OPERANDS,
    REPEATED,
    SOURCE,
    STRIDED,
    STRIDES,
    Status,
)
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.axes import (
    DEPTH,
    RUNTIME,
    SPLIT_AXIS,
    append_axis,
    axis_at,
    axis_to_split,
    copy_words,
    element_count,
    join_axes,
    move_inwards,
    sort_axes,
)
from qrun.kernels.runtime.native.broadcasting import broadcast, is_unsafe
from qrun.kernels.runtime.native.primitives import Words, jitted, words


@jitted
def _take_out(nest: Words, source: int, line: Words) -> None:
    """Move that axis from the nest to `line`. The nest has none of length one."""
    for i in range(AXIS_WORDS):
        line[i] = i == LENGTH
    kept = 0
    for depth in range(nest[DEPTH]):
        axis = axis_at(nest, depth)
        is_line = axis[SOURCE] == source
        copy_words(line if is_line else axis_at(nest, kept), axis, 0, AXIS_WORDS)
        kept += not is_line
    nest[DEPTH] = kept


@jitted
def _steps(nest: Words, inputs: int) -> int:
    variant = 0
    for k in range(inputs + 1):
        step = nest[COLUMNS + STRIDES + k]
        if k > 1 and not step:
            variant |= REPEATED << k
        elif step != driver.item_sizes(nest)[k] and nest[COLUMNS + LENGTH] > 1:
            variant |= STRIDED
    return variant


@jitted
def _run(table: Words, nest: Words, source: int, threads: int, repeats: int) -> int:
    parts, line = driver.part_count(nest, threads), driver.shape_space()
    _take_out(nest, source, line)
    join_axes(nest, 0)
    if not nest[DEPTH]:
        append_axis(nest, 1)
    split = max(axis_to_split(nest, parts, False), 0)
    parts = min(parts, axis_at(nest, split)[LENGTH])
    between, along = abs(nest[COLUMNS + STRIDES + 1]), abs(line[STRIDES + 1])
    is_down = nest[COLUMNS + LENGTH] > 1 and (between < along or line[LENGTH] == 1)
    copy_words(append_axis(nest, 1), line, 0, AXIS_WORDS)
    move_inwards(nest, nest[DEPTH] - 1, 1 if is_down else 0)
    nest[SPLIT_AXIS] = split + (split > 0 or not is_down)
    variant = (DOWN if is_down else ALONG) | _steps(nest, table[INPUTS])
    is_awkward = variant & STRIDED or driver.item_sizes(nest)[0] < 4
    if is_awkward and not is_down and line[LENGTH] <= BUFFERED_LENGTH:
        variant |= BUFFERED
    status = driver.use_variant(table, nest, variant)
    if not status:
        driver.run(nest, parts, repeats, nest)
    return status


@driver.front
def normalize_front(
    table: Words, nest: Words, arrays: Words, values: Words, threads: int, repeats: int
) -> int:
    shape = driver.shape_space()
    rank = broadcast(nest, arrays, shape)
    if rank < 0 or not driver.has_shape(arrays[1], rank, shape):
        return Status.SHAPES_DIFFER.value
    source = driver.axis_number(words(nest[RUNTIME]), values[AXIS], rank)
    if source < 0:
        return Status.UNUSUAL_ARGUMENTS.value
    sort_axes(nest, 1, 1)
    if not driver.attach_output(nest, arrays[0], rank, shape):
        return Status.NO_MEMORY.value
    if element_count(nest):
        for k in range(1, OPERANDS):
            if arrays[0] and arrays[k] and is_unsafe(nest, k):
                return Status.OVERLAP.value
        return _run(table, nest, source, threads, repeats)
    return Status.DONE.value

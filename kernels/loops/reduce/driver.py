"""The compiled front of every reduction."""

from qrun.kernels.runtime import layout
from qrun.kernels.runtime.layout import (
    ALONG,
    AXIS_WORDS,
    COLUMNS,
    DOUBT,
    DOWN,
    LENGTH,
    PLANE_AXES,
    PLANES,
    RESCALED,
    ROWS,
    SOURCE,
    STRIDED,
    STRIDES,
    TERMS,
    Status,
)
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.axes import (
    DEPTH,
    ENTRY,
    HEADER_WORDS,
    RUNTIME,
    SPLIT_AXIS,
    WEIGHT,
    append_axis,
    axis_at,
    axis_to_split,
    copy_words,
    join_axes,
    move_inwards,
    nest_space,
    overlaps_output,
    reverse_axis,
    sort_axes,
)
from qrun.kernels.runtime.native.primitives import Words, address_of, jitted, shifted, words
from qrun.kernels.runtime.native.running import NOT_IN_OUTPUT

INDEX_STRIDE = STRIDES + 2  # the terms' indices move through the nest as a second input would
SHORT_LINE, MANY_LINES = 4, 16  # so many lines, so short, are quicker side by side


@jitted
def _mark_reduced(runtime: Words, axes: int, rank: int, reduced: Words) -> bool:
    """False unless `axes` is None, an integer in range, or a tuple of distinct ones."""
    everything = axes == runtime[layout.NONE]
    for i in range(rank):
        reduced[i] = everything
    is_tuple = objects.type_of(axes) == runtime[layout.TUPLE_TYPE]
    for i in range(objects.tuple_size(axes) if is_tuple else int(not everything)):
        axis = driver.axis_number(runtime, objects.tuple_item(axes, i) if is_tuple else axes, rank)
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
def _add_axes(nest: Words, x: int, reduced: Words, keep: bool, rank: int, indexed: bool) -> None:
    nest[TERMS] = 1
    for i in range(objects.rank(x) - 1, -1, -1):
        length = objects.shape(x)[i]
        rank -= keep or not reduced[i]
        if length != 1:
            axis = append_axis(nest, length)
            axis[STRIDES + 1] = objects.strides(x)[i]
            axis[SOURCE] = NOT_IN_OUTPUT if reduced[i] else rank
            if reduced[i]:
                axis[INDEX_STRIDE] = nest[TERMS] * indexed
                nest[TERMS] *= length


@jitted
def _set_reduced_axes_aside(nest: Words, aside: Words) -> None:
    """Leave the nest its kept axes. The first one aside is the best for the kernel's own loop."""
    kept = aside[DEPTH] = 0
    for depth in range(nest[DEPTH]):
        axis = axis_at(nest, depth)
        if axis[INDEX_STRIDE] < 0:
            reverse_axis(nest, axis)
        if axis[SOURCE] == NOT_IN_OUTPUT:
            copy_words(append_axis(aside, 1), axis, 0, AXIS_WORDS)
            first = aside[COLUMNS + LENGTH]
            if first <= SHORT_LINE and axis[LENGTH] > first:
                move_inwards(aside, aside[DEPTH] - 1, 0)
        else:
            copy_words(axis_at(nest, kept), axis, 0, AXIS_WORDS)
            kept += 1
    nest[DEPTH] = kept
    if not nest[TERMS] or not aside[DEPTH]:
        aside[DEPTH] = 0
        append_axis(aside, nest[TERMS])


@jitted
def _arrange(nest: Words, aside: Words) -> int:
    """Make one reduced axis and one kept axis the kernel's, and say which variant that takes."""
    _set_reduced_axes_aside(nest, aside)
    line = axis_at(aside, 0)
    nest[WEIGHT] = nest[PLANES] = nest[TERMS] // line[LENGTH] if nest[TERMS] else 1
    nest[PLANE_AXES] = address_of(axis_at(aside, 1))
    if not nest[DEPTH]:
        append_axis(nest, 1)
    lines, between = nest[COLUMNS + LENGTH], abs(nest[COLUMNS + STRIDES + 1])
    is_short = line[LENGTH] <= SHORT_LINE and lines >= MANY_LINES
    is_down = lines > 1 and (is_short or between < abs(line[STRIDES + 1]))
    copy_words(append_axis(nest, 1), line, 0, AXIS_WORDS)
    move_inwards(nest, nest[DEPTH] - 1, 1 if is_down else 0)
    is_strided = nest[COLUMNS + STRIDES + 1] != driver.item_sizes(nest)[1]
    return (DOWN if is_down else ALONG) | (STRIDED if is_strided else 0)


@jitted
def _attempt(table: Words, nest: Words, variant: int, threads: int, repeats: int) -> int:
    status = driver.use_variant(table, nest, variant)
    if status:
        return status
    parts = driver.part_count(nest, threads)
    if parts > 1:
        split = nest[SPLIT_AXIS] = axis_to_split(nest, parts, True)
        length = axis_at(nest, split)[LENGTH] if split >= 0 else 1
        enough = driver.COLUMNS_PER_PART if variant & DOWN else driver.ROWS_PER_PART
        line = nest[(ROWS if variant & DOWN else COLUMNS) + LENGTH]
        if nest[DEPTH] == 2 and length < parts * enough and line >= parts * MANY_LINES:
            return driver.run_through_partials(table, nest, parts, repeats)
        parts = min(parts, length)
    driver.run(nest, parts, repeats, nest)
    return Status.DONE.value


@jitted
def _reduce(table: Words, nest: Words, into_given_array: bool, threads: int, repeats: int) -> int:
    join_axes(nest, 1)
    if into_given_array and nest[TERMS] and overlaps_output(nest, 1, driver.item_sizes(nest)):
        return Status.OVERLAP.value
    aside, doubt = shifted(nest_space(), HEADER_WORDS), driver.operand_space()
    variant, entry = _arrange(nest, aside), nest[ENTRY]
    while True:
        doubt[0], nest[DOUBT], nest[ENTRY] = 0, address_of(doubt), entry
        status = _attempt(table, nest, variant, threads, repeats)
        if status or not doubt[0]:
            return status
        variant |= RESCALED  # this kernel has no doubts


@driver.front
def reduce_front(
    table: Words, nest: Words, arrays: Words, values: Words, threads: int, repeats: int
) -> int:
    x, reduced, shape = arrays[1], driver.shape_space(), driver.shape_space()
    if not _mark_reduced(words(nest[RUNTIME]), values[layout.AXIS], objects.rank(x), reduced):
        return Status.UNUSUAL_ARGUMENTS.value
    keep = objects.is_true(values[layout.KEEPDIMS]) > 0
    rank = _result_shape(x, reduced, keep, shape)
    _add_axes(nest, x, reduced, keep, rank, table[layout.USES_INDICES] != 0)
    if not nest[TERMS] and table[layout.NEEDS_VALUES]:
        return Status.NO_VALUES.value
    if arrays[0] and not driver.has_shape(arrays[0], rank, shape):
        return Status.SHAPES_DIFFER.value
    sort_axes(nest, 1, 1)
    if not driver.attach_output(nest, arrays[0], rank, shape):
        return Status.NO_MEMORY.value
    outputs = 1
    for i in range(rank):
        outputs *= shape[i]
    return _reduce(table, nest, arrays[0] != 0, threads, repeats) if outputs else 0

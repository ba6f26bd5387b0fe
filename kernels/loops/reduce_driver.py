"""The compiled front of every reduction."""

from typing import Any

from qrun.kernels.jit import python_entry
from qrun.kernels.loops import driver, layout, objects
from qrun.kernels.loops.driver import NOT_IN_OUTPUT
from qrun.kernels.loops.layout import (
    LENGTH,
    SOURCE,
    STRIDES,
    Status,
)
from qrun.kernels.loops.native import Words, address_of, jitted, shifted, words
from qrun.kernels.loops.nest import (
    DEPTH,
    HEADER_WORDS,
    RUNTIME,
    SPLIT_AXIS,
    append_axis,
    axis_at,
    axis_to_split,
    join_axes,
    move_inwards,
    nest_space,
    overlaps_output,
    sort_axes,
)


@jitted
def _mark_reduced(runtime: Words, axes: int, rank: int, reduced: Words) -> bool:
    """False unless `axes` is None or a tuple of distinct integers in range."""
    everything = axes == runtime[layout.NONE]
    for i in range(rank):
        reduced[i] = everything
    for i in range(0 if everything else objects.tuple_size(axes)):
        item = objects.tuple_item(axes, i)
        if objects.type_code(runtime, item) != objects.PYTHON_INT:
            return False
        overflow = driver.operand_space()
        overflow[0] = 0
        axis = objects.int_value(item, overflow)
        if overflow[0] or not -rank <= axis < rank or reduced[axis % rank]:
            return False
        reduced[axis % rank] = True
    return True


@jitted
def _add_axes(nest: Words, x: int, reduced: Words, keep: bool, shape: Words) -> int:
    """Give the nest the input's axes and `shape` the result's, and return the result's rank."""
    rank = 0
    for i in range(objects.rank(x)):
        length = objects.shape(x)[i]
        if length != 1:
            axis = append_axis(nest, length)
            axis[STRIDES + 1] = objects.strides(x)[i]
            axis[SOURCE] = NOT_IN_OUTPUT if reduced[i] else rank
            move_inwards(nest, nest[DEPTH] - 1, 0)
        if keep or not reduced[i]:
            shape[rank] = 1 if reduced[i] else length
            rank += 1
    return rank


@jitted
def _bring_reduced_axis_in(nest: Words) -> bool:
    """Make it one of the kernel's two. False if there are several."""
    found = 0
    for depth in range(nest[DEPTH]):
        if axis_at(nest, depth)[SOURCE] == NOT_IN_OUTPUT:
            found += 1
            move_inwards(nest, depth, 1)
    if not found:
        append_axis(nest, 1)
        move_inwards(nest, nest[DEPTH] - 1, 1)
    if nest[DEPTH] < 2:
        append_axis(nest, 1)
    return found <= 1


@jitted
def _reduce(table: Words, nest: Words, into_given_array: bool, threads: int, repeats: int) -> int:
    join_axes(nest, 1)
    if into_given_array and overlaps_output(nest, 1, driver.item_sizes(nest)):
        return Status.OVERLAP.value
    if not _bring_reduced_axis_in(nest):
        return Status.SEPARATE_AXES.value
    parts = driver.part_count(nest, threads)
    if parts > 1:
        split = nest[SPLIT_AXIS] = axis_to_split(nest, parts, True)
        length = axis_at(nest, split)[LENGTH] if split >= 0 else 1
        if nest[DEPTH] == 2 and length < parts * (
            driver.ROWS_PER_PART if split else driver.COLUMNS_PER_PART
        ):
            return driver.run_through_partials(table, nest, parts, repeats)
        parts = min(parts, length)
    driver.run(nest, parts, repeats, nest)
    return Status.DONE.value


def reduce_entry(
    table: int, arguments: Any, out: Any, options: Any, threads: int, repeats: int
) -> Any:
    """`options` holds the axes, and an integer that is 1 to keep them with length one."""
    nest, arrays = shifted(nest_space(), HEADER_WORDS), driver.operand_space()
    status = driver.read_operands(
        words(table), address_of(arguments), address_of(out), nest, arrays
    )
    if status:
        return driver.refuse(status, 0)
    x, reduced, shape = arrays[1], driver.shape_space(), driver.shape_space()
    axes = objects.tuple_item(options, 0)
    if not _mark_reduced(words(nest[RUNTIME]), axes, objects.rank(x), reduced):
        return driver.refuse(Status.UNUSUAL_ARGUMENTS.value, 0)
    keep = objects.float_value(objects.tuple_item(options, 1)) != 0
    rank = _add_axes(nest, x, reduced, keep, shape)
    if arrays[0] and not driver.has_shape(arrays[0], rank, shape):
        return driver.refuse(Status.SHAPES_DIFFER.value, 0)
    sort_axes(nest, 1, 1)
    result = driver.attach_output(nest, arrays[0], rank, shape)
    if not result:
        return driver.refuse(Status.NO_MEMORY.value, 0)
    outputs = 1
    for i in range(rank):
        outputs *= shape[i]
    status = _reduce(words(table), nest, arrays[0] != 0, threads, repeats) if outputs else 0
    if status:
        return driver.refuse(status, result)
    return driver.hand_over(nest, result, arrays[0])


enter = python_entry(reduce_entry, driver.SIGNATURE)

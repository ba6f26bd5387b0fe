"""The compiled front of `gather`."""

from qrun.kernels.runtime.layout import (
    AXES,
    AXIS,
    AXIS_LENGTH,
    AXIS_STRIDE,
    COMPLAINT,
    MAX_AXES,
    ONLY_CHECKS,
    STRIDES,
    Status,
)
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.axes import (
    DEPTH,
    HEADER_WORDS,
    RESULT,
    RUNTIME,
    append_axis,
    copy_words,
    element_count,
    join_axes,
    nest_space,
    sort_axes,
)
from qrun.kernels.runtime.native.primitives import Words, address_of, jitted, shifted, words


@jitted
def _owner(arrays: Words, picked: int, axis: int) -> tuple[int, int]:
    """The operand that gives the result this axis, and which of its own that is."""
    spanned = objects.rank(arrays[2])
    if picked <= axis < picked + spanned:
        return 2, axis - picked
    return 1, axis if axis < picked else axis - spanned + 1


@jitted
def _arrange(nest: Words, leader: int) -> None:
    sort_axes(nest, leader, leader)
    join_axes(nest, leader)
    while nest[DEPTH] < 2:
        append_axis(nest, 1)


@jitted
def _check_indices(table: Words, nest: Words, indices: int, threads: int, repeats: int) -> int:
    check = shifted(nest_space(), HEADER_WORDS)
    copy_words(check, nest, -HEADER_WORDS, AXES)
    check[DEPTH] = 0
    for i in range(objects.rank(indices) - 1, -1, -1):
        if objects.shape(indices)[i] != 1:
            added = append_axis(check, objects.shape(indices)[i])
            added[STRIDES + 2] = objects.strides(indices)[i]
    _arrange(check, 2)
    status = driver.use_variant(table, check, ONLY_CHECKS)
    if not status:
        driver.run_shared(check, threads, repeats)
    return status


@jitted
def _run(table: Words, nest: Words, arrays: Words, threads: int, repeats: int) -> int:
    if not nest[AXIS_LENGTH]:
        return Status.BAD_INDEX.value
    complaint = driver.operand_space()
    complaint[0], nest[COMPLAINT] = 0, address_of(complaint)
    status = _check_indices(table, nest, arrays[2], threads, repeats) if arrays[0] else 0
    if status:
        return status
    if not complaint[0]:
        _arrange(nest, 0)
        driver.run_shared(nest, threads, repeats)
    return Status.BAD_INDEX.value if complaint[0] else Status.DONE.value


@driver.front
def gather_front(
    table: Words, nest: Words, arrays: Words, values: Words, threads: int, repeats: int
) -> int:
    """Indices are checked as they are used, and all of them before a given `out` is written."""
    x, shape = arrays[1], driver.shape_space()
    picked = driver.axis_number(words(nest[RUNTIME]), values[AXIS], objects.rank(x))
    if picked < 0:
        return Status.UNUSUAL_ARGUMENTS.value
    rank = objects.rank(x) - 1 + objects.rank(arrays[2])
    for i in range(min(rank, MAX_AXES)):
        k, own = _owner(arrays, picked, i)
        shape[i] = objects.shape(arrays[k])[own]
    if rank > MAX_AXES:
        return Status.SHAPES_DIFFER.value
    status = driver.take_c_output(nest, arrays[0], rank, shape)
    if status:
        return status
    if driver.overlaps_given_output(nest, arrays):
        return Status.OVERLAP.value
    for i in range(rank - 1, -1, -1):
        if shape[i] != 1:
            k, own = _owner(arrays, picked, i)
            added = append_axis(nest, shape[i])
            added[STRIDES] = objects.strides(nest[RESULT])[i]
            added[STRIDES + k] = objects.strides(arrays[k])[own]
    nest[AXIS_LENGTH], nest[AXIS_STRIDE] = objects.shape(x)[picked], objects.strides(x)[picked]
    return _run(table, nest, arrays, threads, repeats) if element_count(nest) else 0

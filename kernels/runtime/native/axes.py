"""The axes of a loop nest: adding, ordering, joining and splitting them."""

from qrun.kernels.runtime.layout import COLUMNS, ROWS, Nest, NestOperand
from qrun.kernels.runtime.native.primitives import jitted, stack_struct, words
from qrun.kernels.runtime.structs import WORD_BYTES, Words, offset_of

NEST_HEAD_WORDS = offset_of(Nest, "lengths") // WORD_BYTES
OPERAND_HEAD_WORDS = offset_of(NestOperand, "strides") // WORD_BYTES
new_nest = stack_struct(Nest)  # given the number of operands


@jitted
def copy_words(target: Words, source: Words, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@jitted
def copy_nest(target: Nest, source: Nest) -> None:
    copy_words(words(target), words(source), NEST_HEAD_WORDS)
    for k in range(source.operand_count):
        copy_words(words(target.operands[k]), words(source.operands[k]), OPERAND_HEAD_WORDS)
    for axis in range(source.depth):
        copy_axis(target, axis, source, axis)


@jitted
def copy_axis(target: Nest, target_axis: int, source: Nest, axis: int) -> None:
    target.lengths[target_axis] = source.lengths[axis]
    target.out_axes[target_axis] = source.out_axes[axis]
    for k in range(source.operand_count):
        target.operands[k].strides[target_axis] = source.operands[k].strides[axis]


@jitted
def move_axis(nest: Nest, new_axis: int, axis: int) -> None:
    """It replaces what was there."""
    if new_axis != axis:
        copy_axis(nest, new_axis, nest, axis)


@jitted
def insert_axis(nest: Nest, new_axis: int, source: Nest) -> None:
    """Give the nest the first axis of another."""
    for axis in range(nest.depth, new_axis, -1):
        copy_axis(nest, axis, nest, axis - 1)
    copy_axis(nest, new_axis, source, 0)
    nest.depth += 1


@jitted
def set_plane(operand: NestOperand, data: int, row_stride: int, step: int) -> None:
    """Say where the rows and columns that a kernel loops over lie."""
    operand.data, operand.strides[ROWS], operand.strides[COLUMNS] = data, row_stride, step


@jitted
def append_axis(nest: Nest, length: int) -> int:
    """Add an outermost axis, along which no operand moves yet, and return its number."""
    axis = nest.depth
    nest.depth, nest.lengths[axis] = axis + 1, length
    for k in range(nest.operand_count):
        nest.operands[k].strides[axis] = 0
    return axis


@jitted
def pad_to_two_axes(nest: Nest) -> None:
    while nest.depth < 2:
        append_axis(nest, 1)


@jitted
def _swap_with_previous(values: Words, i: int) -> None:
    values[i], values[i - 1] = values[i - 1], values[i]


@jitted
def move_inwards(nest: Nest, axis: int, new_axis: int) -> None:
    while axis > new_axis:
        _swap_with_previous(nest.lengths, axis)
        _swap_with_previous(nest.out_axes, axis)
        for k in range(nest.operand_count):
            _swap_with_previous(nest.operands[k].strides, axis)
        axis -= 1


@jitted
def sort_axes(nest: Nest, first: int, last: int) -> None:
    """Put small strides inside, where operands `first` to `last` agree, as NumPy's order K does."""
    for axis in range(1, nest.depth):
        new_axis = axis
        for inner in range(axis - 1, -1, -1):
            smaller = larger = False
            for k in range(first, last + 1):
                strides = nest.operands[k].strides
                if strides[axis] and strides[inner]:
                    smaller |= abs(strides[axis]) < abs(strides[inner])
                    larger |= abs(strides[axis]) >= abs(strides[inner])
            if larger:
                break
            if smaller:
                new_axis = inner
        move_inwards(nest, axis, new_axis)


@jitted
def reverse_axis(nest: Nest, axis: int) -> None:
    for k in range(nest.operand_count):
        operand = nest.operands[k]
        operand.data += (nest.lengths[axis] - 1) * operand.strides[axis]
        operand.strides[axis] = -operand.strides[axis]


@jitted
def join_axes(nest: Nest, leader: int) -> None:
    """Run every axis forwards through operand `leader`, and merge those that continue another."""
    kept = 0
    for axis in range(nest.depth):
        if nest.operands[leader].strides[axis] < 0:
            reverse_axis(nest, axis)
        continues = kept > 0
        for k in range(nest.operand_count if kept else 0):
            strides = nest.operands[k].strides
            continues &= strides[axis] == strides[kept - 1] * nest.lengths[kept - 1]
        if continues:
            nest.lengths[kept - 1] *= nest.lengths[axis]
        else:
            move_axis(nest, kept, axis)
            kept += 1
    nest.depth = kept


@jitted
def element_count(nest: Nest) -> int:
    count = 1
    for axis in range(nest.depth):
        count *= nest.lengths[axis]
    return count


@jitted
def axis_to_split(nest: Nest, parts: int, needs_output_stride: bool) -> int:
    """The outermost axis that divides about evenly, or else the longest; -1 if none may be."""
    best, best_length = -1, 1
    for axis in range(nest.depth - 1, -1, -1):
        length = nest.lengths[axis]
        if nest.operands[0].strides[axis] or not needs_output_stride:
            if length >= 8 * parts or length % parts == 0:
                return axis
            if length > best_length:
                best, best_length = axis, length
    return best

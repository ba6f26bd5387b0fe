"""A loop nest: a frame with any number of axes, and how to order, join and split them."""

from qrun.kernels.runtime.layout import (
    AXES,
    AXIS_WORDS,
    LENGTH,
    MAX_AXES,
    OPERANDS,
    POINTERS,
    STRIDES,
)
from qrun.kernels.runtime.native.primitives import Words, jitted, shifted, stack_words

# These fields lie before the frame, at negative indices, so that a nest can be passed as one.
(
    RUNTIME,
    ENTRY,
    KERNEL,
    DEPTH,  # the number of axes
    STAGED,  # a bit for each operand that goes through a contiguous buffer
    SPLIT_AXIS,  # the axis that threads share out
    PART_OFFSET,  # how far each thread's output lies from the one before
    WEIGHT,  # the elements of work behind each one of the nest
    RESULT,  # a new reference, once there is an output
    NUMBERS,  # the values of Python numbers, by operand
) = (*range(-1, -10, -1), -9 - OPERANDS)
HEADER_WORDS = -NUMBERS
nest_space = stack_words(HEADER_WORDS + AXES + (MAX_AXES + 2) * AXIS_WORDS)


@jitted
def axis_at(nest: Words, depth: int) -> Words:
    return shifted(nest, AXES + depth * AXIS_WORDS)


@jitted
def copy_words(target: Words, source: Words, first: int, last: int) -> None:
    for i in range(first, last):
        target[i] = source[i]


@jitted
def append_axis(nest: Words, length: int) -> Words:
    """A new outermost axis, along which no operand moves yet."""
    axis = axis_at(nest, nest[DEPTH])
    nest[DEPTH] += 1
    axis[LENGTH] = length
    for k in range(OPERANDS):
        axis[STRIDES + k] = 0
    return axis


@jitted
def move_inwards(nest: Words, depth: int, new_depth: int) -> None:
    while depth > new_depth:
        outer, inner = axis_at(nest, depth), axis_at(nest, depth - 1)
        for i in range(AXIS_WORDS):
            outer[i], inner[i] = inner[i], outer[i]
        depth -= 1


@jitted
def sort_axes(nest: Words, first: int, last: int) -> None:
    """Put small strides inside, where operands `first` to `last` agree, as NumPy's order K does."""
    for depth in range(1, nest[DEPTH]):
        axis, place = axis_at(nest, depth), depth
        for inner in range(depth - 1, -1, -1):
            smaller = larger = False
            for k in range(STRIDES + first, STRIDES + last + 1):
                mine, theirs = abs(axis[k]), abs(axis_at(nest, inner)[k])
                if mine and theirs:
                    smaller |= mine < theirs
                    larger |= mine >= theirs
            if larger:
                break
            if smaller:
                place = inner
        move_inwards(nest, depth, place)


@jitted
def reverse_axis(nest: Words, axis: Words) -> None:
    for k in range(OPERANDS):
        nest[POINTERS + k] += (axis[LENGTH] - 1) * axis[STRIDES + k]
        axis[STRIDES + k] = -axis[STRIDES + k]


@jitted
def join_axes(nest: Words, leader: int) -> None:
    """Run every axis forwards through operand `leader`, and merge those that continue another."""
    kept = 0
    for depth in range(nest[DEPTH]):
        axis = axis_at(nest, depth)
        if axis[STRIDES + leader] < 0:
            reverse_axis(nest, axis)
        inner = axis_at(nest, kept - 1)
        continues = kept > 0
        for k in range(STRIDES, STRIDES + OPERANDS):
            continues = continues and axis[k] == inner[k] * inner[LENGTH]
        if continues:
            inner[LENGTH] *= axis[LENGTH]
        else:
            copy_words(axis_at(nest, kept), axis, 0, AXIS_WORDS)
            kept += 1
    nest[DEPTH] = kept


@jitted
def element_count(nest: Words) -> int:
    count = 1
    for depth in range(nest[DEPTH]):
        count *= axis_at(nest, depth)[LENGTH]
    return count


@jitted
def byte_range(nest: Words, operand: int, item_size: int) -> tuple[int, int]:
    low = high = nest[POINTERS + operand]
    for depth in range(nest[DEPTH]):
        axis = axis_at(nest, depth)
        reach = (axis[LENGTH] - 1) * axis[STRIDES + operand]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high + item_size


@jitted
def overlaps_output(nest: Words, operand: int, item_sizes: Words) -> bool:
    low, high = byte_range(nest, operand, item_sizes[operand])
    out_low, out_high = byte_range(nest, 0, item_sizes[0])
    return low < out_high and out_low < high


@jitted
def axis_to_split(nest: Words, parts: int, needs_output_stride: bool) -> int:
    """The outermost axis that divides about evenly, or else the longest; -1 if none may be."""
    best, best_length = -1, 1
    for depth in range(nest[DEPTH] - 1, -1, -1):
        axis = axis_at(nest, depth)
        if axis[STRIDES] or not needs_output_stride:
            if axis[LENGTH] >= 8 * parts or axis[LENGTH] % parts == 0:
                return depth
            if axis[LENGTH] > best_length:
                best, best_length = depth, axis[LENGTH]
    return best

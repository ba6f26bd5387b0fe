"""Steps shared by the compiled fronts of the public functions.

A front takes the op's table, a nest, the array operands, all the arguments, threads and repeats.
It leaves the result in the nest, or changes nothing and returns a `Status` for Python to act on.
"""

from collections.abc import Callable

from numba import types

from qrun.kernels.core.thread_limit import MAX_THREADS, PICOSECONDS_PER_PART
from qrun.kernels.runtime import layout
from qrun.kernels.runtime.compiler import native_address
from qrun.kernels.runtime.layout import (
    COLUMNS,
    COST,
    FRAME_WORDS,
    FROM_PARTIALS,
    ITEM_SIZES,
    LENGTH,
    MAX_AXES,
    MOST_TOTALS,
    OPERANDS,
    PARTIAL_BYTES,
    POINTERS,
    POOL,
    ROWS,
    SOURCE,
    STRIDES,
    TO_PARTIALS,
    WALK,
    Status,
)
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native.axes import (
    DEPTH,
    ENTRY,
    HEADER_WORDS,
    KERNEL,
    PART_OFFSET,
    RESULT,
    RUNTIME,
    SPLIT_AXIS,
    STAGED,
    WEIGHT,
    axis_at,
    axis_to_split,
    copy_words,
    element_count,
    nest_space,
)
from qrun.kernels.runtime.native.pool import run_parts
from qrun.kernels.runtime.native.primitives import (
    WORDS,
    Words,
    address_of,
    c_function,
    call,
    int32s,
    jitted,
    shifted,
    stack_words,
    words,
)

NOT_IN_OUTPUT = -1

# With fewer outputs a thread than these, threads share out the reduced axis instead.
ROWS_PER_PART, COLUMNS_PER_PART = 8, 2048
allocate = c_function("PyMem_RawMalloc")
free = c_function("PyMem_RawFree")
operand_space = stack_words(OPERANDS)
shape_space = stack_words(MAX_AXES)
release_interpreter = c_function("PyEval_SaveThread")
regain_interpreter = c_function("PyEval_RestoreThread")


@jitted
def use_variant(table: Words, nest: Words, variant: int) -> int:
    """Its bits join those of any variant already in use."""
    key = words(nest[ENTRY])[layout.KEY] | variant
    entry = objects.find_entry(table, key)
    if not entry:
        return int(-key)
    nest[ENTRY], nest[KERNEL] = entry, words(entry)[layout.KERNEL]
    return Status.DONE.value


@jitted
def whole_number(value: int) -> tuple[int, bool]:
    """A Python integer's value, and whether it fits in 64 bits."""
    overflow = operand_space()
    number = objects.int_value(value, overflow)
    return number, int32s(address_of(overflow))[0] == 0


@jitted
def axis_number(runtime: Words, value: int, rank: int) -> int:
    """Counted from the front, or -1 unless it is a Python integer in range."""
    if objects.type_code(runtime, value) != objects.PYTHON_INT:
        return -1
    axis, fits = whole_number(value)
    return axis + rank * (axis < 0) if fits and -rank <= axis < rank else -1


@jitted
def item_sizes(nest: Words) -> Words:
    return shifted(words(nest[ENTRY]), ITEM_SIZES)


@jitted
def has_shape(array: int, rank: int, shape: Words) -> bool:
    same = objects.rank(array) == rank
    for i in range(rank):
        same = same and objects.shape(array)[i] == shape[i]
    return same


@jitted
def overlaps_given_output(nest: Words, arrays: Words) -> bool:
    """For inputs that are read outside the nest's axes too."""
    for k in range(1, OPERANDS):
        if arrays[0] and arrays[k] and objects.may_overlap_output(arrays, item_sizes(nest), k):
            return True
    return False


@jitted
def take_output(nest: Words, out: int, rank: int, shape: Words, strides: Words) -> int:
    """A new reference to `out` or else to a new array, or zero. Null strides mean C order."""
    if out:
        objects.add_reference(out)
    else:
        out = objects.new_array(words(nest[RUNTIME]), words(nest[ENTRY]), rank, shape, strides)
    if out:
        nest[RESULT], nest[POINTERS] = out, words(out)[objects.DATA]
    return out


@jitted
def take_c_output(nest: Words, out: int, rank: int, shape: Words) -> int:
    """The status of making the result `out`, which must have this shape, or a new C array."""
    if out and not has_shape(out, rank, shape):
        return Status.SHAPES_DIFFER.value
    taken = take_output(nest, out, rank, shape, words(0))
    return Status.DONE.value if taken else Status.NO_MEMORY.value


@jitted
def attach_output(nest: Words, out: int, rank: int, shape: Words) -> int:
    """`take_output`, with a new array laid out in the nest's order, and its strides in the nest."""
    strides, stride = shape_space(), item_sizes(nest)[0]
    if not out:
        for depth in range(nest[DEPTH]):
            axis = axis_at(nest, depth)
            if axis[SOURCE] != NOT_IN_OUTPUT:
                strides[axis[SOURCE]] = stride
                stride *= max(axis[LENGTH], 1)
        stride = item_sizes(nest)[0]
        for i in range(rank - 1, -1, -1):
            if shape[i] == 1:
                strides[i] = stride
            stride = strides[i] * shape[i]
    out = take_output(nest, out, rank, shape, strides)
    if out:
        for depth in range(nest[DEPTH]):
            axis = axis_at(nest, depth)
            if axis[SOURCE] != NOT_IN_OUTPUT:
                axis[STRIDES] = objects.strides(out)[axis[SOURCE]]
    return out


@jitted
def parts_worth_running(nest: Words) -> int:
    elements = element_count(nest) * nest[WEIGHT]
    return int(elements * words(nest[ENTRY])[COST] // PICOSECONDS_PER_PART)


@jitted
def part_count(nest: Words, threads: int) -> int:
    return max(1, min(parts_worth_running(nest), threads, MAX_THREADS))


@jitted
def run(nest: Words, parts: int, repeats: int, last_step: Words) -> None:
    """Walk the nest, and after it `last_step` if that is another one."""
    runtime = words(nest[RUNTIME])
    state = release_interpreter() if parts_worth_running(nest) else 0
    for _ in range(repeats):
        if parts > 1:
            run_parts(words(runtime[POOL]), runtime[WALK], address_of(nest), parts)
        elif nest[DEPTH] > 2 or nest[STAGED]:
            call(runtime[WALK], nest, 0, 1)
        else:
            call(nest[KERNEL], nest)
        if address_of(last_step) != address_of(nest):
            call(last_step[KERNEL], last_step)
    if state:
        regain_interpreter(state)


@jitted
def run_shared(nest: Words, threads: int, repeats: int) -> None:
    """For a nest that threads may share along any axis."""
    parts = part_count(nest, threads)
    if parts > 1:
        nest[SPLIT_AXIS] = max(axis_to_split(nest, parts, False), 0)
        parts = min(parts, axis_at(nest, nest[SPLIT_AXIS])[LENGTH])
    run(nest, parts, repeats, nest)


@jitted
def run_through_partials(table: Words, nest: Words, parts: int, repeats: int) -> int:
    """Each thread reduces a share of the reduced axis, and a last step joins their results."""
    last = shifted(nest_space(), HEADER_WORDS)
    copy_words(last, nest, -HEADER_WORDS, FRAME_WORDS)
    status = use_variant(table, nest, TO_PARTIALS)
    status = status or use_variant(table, last, FROM_PARTIALS)
    if status:
        return status
    nest[SPLIT_AXIS] = 1 if nest[COLUMNS + STRIDES] else 0
    kept = axis_at(nest, 1 - nest[SPLIT_AXIS])
    nest[PART_OFFSET] = (kept[LENGTH] * PARTIAL_BYTES * MOST_TOTALS + 127) & -64
    partials = allocate(parts * nest[PART_OFFSET])
    if not partials:
        return Status.NO_MEMORY.value
    last[POINTERS + 1] = partials
    last[COLUMNS + LENGTH], last[ROWS + LENGTH] = kept[LENGTH], parts
    last[COLUMNS + STRIDES], last[ROWS + STRIDES] = kept[STRIDES] or PARTIAL_BYTES, 0
    last[COLUMNS + STRIDES + 1], last[ROWS + STRIDES + 1] = PARTIAL_BYTES, nest[PART_OFFSET]
    out, out_stride = nest[POINTERS], kept[STRIDES]
    nest[POINTERS], kept[STRIDES] = partials, PARTIAL_BYTES
    run(nest, parts, repeats, last)
    free(partials)
    nest[POINTERS], kept[STRIDES], nest[PART_OFFSET] = out, out_stride, 0
    return Status.DONE.value


def front(function: Callable[..., int]) -> int:
    """The address of the compiled front."""
    return native_address(function, types.int64(*[WORDS] * 4, types.int64, types.int64))

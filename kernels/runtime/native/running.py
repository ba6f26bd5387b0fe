"""The last steps of every driver: finding the kernel, and running it on one thread or several.

A driver takes a nest that has its operands but no axes. It leaves the result there and returns
DONE, or leaves `out` as it was and returns another `Status` for Python to act on.
"""

from collections.abc import Callable

from numba import types

from qrun.kernels.core.thread_limit import MAX_THREADS, PICOSECONDS_PER_PART
from qrun.kernels.runtime.compiler import native_address
from qrun.kernels.runtime.layout import (
    COLUMNS,
    MOST_TOTALS,
    PARTIAL_BYTES,
    ROWS,
    Nest,
    Stage,
    Status,
)
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native.axes import (
    axis_to_split,
    copy_nest,
    element_count,
    new_nest,
    set_plane,
)
from qrun.kernels.runtime.native.pool import run_parts
from qrun.kernels.runtime.native.primitives import (
    StructType,
    address_of,
    c_function,
    call,
    jitted,
)
from qrun.kernels.vector.memory import LINE

# With fewer outputs for each thread than these, threads share out the reduced axis instead.
ROWS_PER_PART, COLUMNS_PER_PART = 8, 2048
allocate = c_function("PyMem_RawMalloc")
free = c_function("PyMem_RawFree")
context_value = c_function("PyContextVar_Get", types.int32)
release_interpreter = c_function("PyEval_SaveThread")
regain_interpreter = c_function("PyEval_RestoreThread")


def driver(function: Callable[[Nest], int]) -> int:
    """Compile a driver. Its name then stands for its address."""
    return native_address(function, types.int64(StructType(Nest)))


@jitted
def use_kernel(nest: Nest, variant: int) -> int:
    """Give the nest the kernel for this variant, its stage and its operands' steps."""
    nest.variant, kernel = variant, nest.overload.first_kernel
    while address_of(kernel):
        fits = kernel.variant == variant and kernel.stage == nest.stage
        for k in range(nest.operand_count if fits else 0):
            if kernel.steps[k] != nest.operands[k].step:
                fits = False
                break
        if fits:
            nest.kernel = kernel.code
            return Status.DONE.value
        kernel = kernel.next
    return Status.NOT_COMPILED.value


@jitted
def part_count(nest: Nest) -> int:
    """How many threads should share the work. It also notes whether the call is a long one."""
    picoseconds = element_count(nest) * nest.weight * nest.overload.cost
    nest.is_long = picoseconds >= PICOSECONDS_PER_PART
    if not nest.is_long:
        return 1
    found = objects.new_word()
    context_value(nest.addresses.thread_limit, 0, found)
    limit: int = objects.size_value(found[0])
    objects.drop_reference(found[0])
    return min(picoseconds // PICOSECONDS_PER_PART, limit, MAX_THREADS)


@jitted
def _run_then(nest: Nest, parts: int, last_step: Nest) -> None:
    """`last_step` is run after each walk of the nest, unless it is that same nest."""
    addresses = nest.addresses
    state = release_interpreter() if nest.is_long else 0
    for _ in range(nest.repeats):
        if parts > 1:
            run_parts(addresses.pool, addresses.walk, address_of(nest), parts)
        elif nest.depth > 2 or nest.staged_count:
            call(addresses.walk, nest, 0, 1)
        else:
            call(nest.kernel, nest)
        if address_of(last_step) != address_of(nest):
            call(last_step.kernel, last_step)
    if state:
        regain_interpreter(state)


@jitted
def run(nest: Nest, parts: int) -> None:
    """Call the nest's kernel at every position of the outer axes. It follows `part_count`."""
    _run_then(nest, parts, nest)


@jitted
def run_split_anywhere(nest: Nest, variant: int) -> int:
    """Find the kernel and run it, for a nest that threads may share along any axis."""
    status = use_kernel(nest, variant)
    if status:
        return status
    parts = part_count(nest)
    if parts > 1:
        nest.split_axis = max(axis_to_split(nest, parts, False), 0)
        parts = min(parts, nest.lengths[nest.split_axis])
    run(nest, parts)
    return Status.DONE.value


@jitted
def run_through_partials(nest: Nest, variant: int, parts: int) -> int:
    """Each thread reduces a share of the reduced axis, and a last step joins their results."""
    last, output = new_nest(nest.operand_count), nest.operands[0]
    nest.stage = Stage.FROM_PARTIALS.value
    if use_kernel(nest, variant):
        return Status.NOT_COMPILED.value
    copy_nest(last, nest)
    nest.stage = Stage.TO_PARTIALS.value
    if use_kernel(nest, variant):
        return Status.NOT_COMPILED.value
    kept, nest.split_axis = (COLUMNS, ROWS) if output.strides[COLUMNS] else (ROWS, COLUMNS)
    out, out_stride, results = output.data, output.strides[kept], nest.lengths[kept]
    nest.part_offset = (results * PARTIAL_BYTES * MOST_TOTALS + 2 * LINE - 1) & -LINE
    partials = allocate(parts * nest.part_offset)
    if not partials:
        return Status.NO_MEMORY.value
    last.lengths[COLUMNS], last.lengths[ROWS] = results, parts
    set_plane(last.operands[0], out, 0, out_stride or PARTIAL_BYTES)
    set_plane(last.operands[1], partials, nest.part_offset, PARTIAL_BYTES)
    output.data, output.strides[kept] = partials, PARTIAL_BYTES
    _run_then(nest, parts, last)
    free(partials)
    output.data, output.strides[kept] = out, out_stride
    nest.part_offset, nest.stage = 0, Stage.DIRECT.value
    return Status.DONE.value

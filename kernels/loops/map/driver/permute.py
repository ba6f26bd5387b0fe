"""The compiled front of `permute`, which is a copy whose input has its axes in another order."""

from qrun.kernels.loops.map.driver.elementwise import run_map
from qrun.kernels.runtime import layout
from qrun.kernels.runtime.layout import AXIS, STRIDES, Status
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.axes import RESULT, RUNTIME, append_axis, sort_axes
from qrun.kernels.runtime.native.primitives import Words, jitted, words


@jitted
def _read_order(runtime: Words, given: int, rank: int, order: Words) -> bool:
    """False unless it is None, or a tuple that names every axis once."""
    is_tuple = objects.type_of(given) == runtime[layout.TUPLE_TYPE]
    if not (objects.tuple_size(given) == rank if is_tuple else given == runtime[layout.NONE]):
        return False
    seen = 0
    for i in range(rank):
        order[i] = rank - 1 - i
        if is_tuple:
            order[i] = driver.axis_number(runtime, objects.tuple_item(given, i), rank)
        if order[i] < 0 or seen >> order[i] & 1:
            return False
        seen |= 1 << order[i]
    return True


@driver.front
def permute_front(
    table: Words, nest: Words, arrays: Words, values: Words, threads: int, repeats: int
) -> int:
    x, order, shape = arrays[1], driver.shape_space(), driver.shape_space()
    rank = objects.rank(x)
    is_scalar = not (rank or arrays[0])  # but a permuted array is an array
    if is_scalar or not _read_order(words(nest[RUNTIME]), values[AXIS], rank, order):
        return Status.UNUSUAL_ARGUMENTS.value
    for i in range(rank):
        shape[i] = objects.shape(x)[order[i]]
    status = driver.take_c_output(nest, arrays[0], rank, shape)
    if status:
        return status
    for i in range(rank - 1, -1, -1):
        if shape[i] != 1:
            axis = append_axis(nest, shape[i])
            axis[STRIDES] = objects.strides(nest[RESULT])[i]
            axis[STRIDES + 1] = objects.strides(x)[order[i]]
    sort_axes(nest, 0, 0)
    return run_map(table, nest, arrays, threads, repeats)

"""The driver of `permute`, which is a copy whose input has its axes in another order."""

from qrun.kernels.loops.map.driver.elementwise import run_map
from qrun.kernels.runtime.layout import Addresses, Nest, Status
from qrun.kernels.runtime.native import objects, outputs, running
from qrun.kernels.runtime.native.axes import append_axis, join_axes, sort_axes
from qrun.kernels.runtime.native.objects import new_shape
from qrun.kernels.runtime.native.primitives import jitted
from qrun.kernels.runtime.structs import Words


@jitted
def _read_order(addresses: Addresses, given: int, rank: int, order: Words) -> bool:
    """False unless `given` is None, or a tuple that names every axis once."""
    is_tuple = objects.type_of(given) == addresses.tuple_type
    if not (objects.tuple_size(given) == rank if is_tuple else given == addresses.none):
        return False
    seen = 0
    for i in range(rank):
        order[i] = rank - 1 - i
        if is_tuple:
            order[i] = objects.axis_number(addresses, objects.tuple_item(given, i), rank)
        if order[i] < 0 or seen >> order[i] & 1:
            return False
        seen |= 1 << order[i]
    return True


@running.driver
def permute_driver(nest: Nest) -> int:
    x, order, shape = nest.operands[1].array, new_shape(), new_shape()
    rank = objects.rank(x)
    would_be_scalar = not (rank or nest.operands[0].array)  # Python keeps it an array
    if would_be_scalar or not _read_order(nest.addresses, nest.arguments.axis, rank, order):
        return Status.UNUSUAL_ARGUMENTS.value
    for i in range(rank):
        shape[i] = objects.shape(x)[order[i]]
    status = outputs.take_in_c_order(nest, rank, shape)
    if status:
        return status
    for i in range(rank - 1, -1, -1):
        if shape[i] != 1:
            axis = append_axis(nest, shape[i])
            nest.operands[0].strides[axis] = objects.strides(nest.result)[i]
            nest.operands[1].strides[axis] = objects.strides(x)[order[i]]
    sort_axes(nest, 0, 0)
    join_axes(nest, 0)
    return run_map(nest)

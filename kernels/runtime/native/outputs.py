"""A call's output: its shape, its memory, and whether writing it would spoil an input."""

from qrun.kernels.runtime.layout import Nest, NestOperand, Status
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native.objects import new_shape
from qrun.kernels.runtime.native.primitives import jitted, words
from qrun.kernels.runtime.structs import Words

NOT_IN_OUTPUT = -1  # in `out_axes`, for a reduced axis


@jitted
def broadcast(nest: Nest, shape: Words) -> int:
    """Give the nest the operands' axes, and `shape` the result's. The rank, or -1 on a mismatch."""
    rank = 0
    for k in range(nest.operand_count):
        if nest.operands[k].array:
            rank = max(rank, objects.rank(nest.operands[k].array))
    for from_end in range(1, rank + 1):
        axis, common = nest.depth, 1
        for k in range(nest.operand_count):
            array, stride = nest.operands[k].array, 0
            i = objects.rank(array) - from_end if array else -1
            length = objects.shape(array)[i] if i >= 0 else 1
            if length != 1:
                if common != 1 and common != length:
                    return -1
                common, stride = length, objects.strides(array)[i]
            nest.operands[k].strides[axis] = stride
        shape[rank - from_end] = nest.lengths[axis] = common
        nest.out_axes[axis] = rank - from_end
        nest.depth += common != 1
    return rank if out_fits(nest, rank, shape) else -1


@jitted
def out_fits(nest: Nest, rank: int, shape: Words) -> bool:
    out = nest.operands[0].array
    return not out or objects.has_shape(out, rank, shape)


@jitted
def _take(nest: Nest, rank: int, shape: Words, strides: Words) -> int:
    """Make the result a new reference to `out`, or else a new array. Null strides mean C order."""
    out = nest.operands[0].array
    if out:
        objects.add_reference(out)
    else:
        out = objects.new_array(nest.addresses, nest.overload.out_dtype, rank, shape, strides)
    if not out:
        return Status.NO_MEMORY.value
    nest.result, nest.operands[0].data = out, objects.data(out)
    return Status.DONE.value


@jitted
def take_in_c_order(nest: Nest, rank: int, shape: Words) -> int:
    """Make the result `out`, which must have this shape, or else a new array in C order."""
    if not out_fits(nest, rank, shape):
        return Status.SHAPES_DIFFER.value
    return _take(nest, rank, shape, words(0))


@jitted
def take_in_nest_order(nest: Nest, rank: int, shape: Words) -> int:
    """Likewise, but a new array follows the nest's order of axes. The nest gets its strides."""
    strides, output = new_shape(), nest.operands[0]
    if not output.array:
        stride = output.item_size
        for axis in range(nest.depth):
            if nest.out_axes[axis] != NOT_IN_OUTPUT:
                strides[nest.out_axes[axis]] = stride
                stride *= max(nest.lengths[axis], 1)
        stride = output.item_size
        for i in range(rank - 1, -1, -1):
            if shape[i] == 1:
                strides[i] = stride
            stride = strides[i] * shape[i]
    status = _take(nest, rank, shape, strides)
    for axis in range(0 if status else nest.depth):
        if nest.out_axes[axis] != NOT_IN_OUTPUT:
            output.strides[axis] = objects.strides(nest.result)[nest.out_axes[axis]]
    return status


@jitted
def _is_the_output(nest: Nest, operand: NestOperand) -> bool:
    output = nest.operands[0]
    same = operand.data == output.data and operand.item_size == output.item_size
    for axis in range(nest.depth if same else 0):
        same &= operand.strides[axis] == output.strides[axis]
    return same


@jitted
def overlaps_an_input(nest: Nest, may_be_in_place: bool) -> bool:
    """Whether a given `out` may share memory with an input.

    With `may_be_in_place`, an input that is the output element for element does not count.
    """
    output = nest.operands[0]
    if not output.array:
        return False
    out_low, out_high = objects.byte_bounds(output.array, output.item_size)
    for k in range(1, nest.operand_count):
        operand = nest.operands[k]
        if operand.array and not (may_be_in_place and _is_the_output(nest, operand)):
            low, high = objects.byte_bounds(operand.array, operand.item_size)
            if low < out_high and out_low < high:
                return True
    return False

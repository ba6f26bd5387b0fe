"""The nest of an op whose output has the shape that its inputs broadcast to."""

from qrun.kernels.runtime.layout import LENGTH, OPERANDS, POINTERS, SOURCE, STRIDES
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.axes import DEPTH, append_axis, axis_at, overlaps_output
from qrun.kernels.runtime.native.primitives import Words, jitted


@jitted
def broadcast(nest: Words, arrays: Words, shape: Words) -> int:
    """Give the nest the inputs' axes and `shape` the result's. The rank, or -1 on a mismatch."""
    rank = 0
    for k in range(OPERANDS):
        if arrays[k]:
            rank = max(rank, objects.rank(arrays[k]))
    for back in range(1, rank + 1):
        axis = append_axis(nest, 1)
        for k in range(OPERANDS):
            own = objects.rank(arrays[k]) - back if arrays[k] else -1
            length = objects.shape(arrays[k])[own] if own >= 0 else 1
            if length != 1:
                if axis[LENGTH] != 1 and axis[LENGTH] != length:
                    return -1
                axis[LENGTH], axis[STRIDES + k] = length, objects.strides(arrays[k])[own]
        shape[rank - back], axis[SOURCE] = axis[LENGTH], rank - back
        nest[DEPTH] -= axis[LENGTH] == 1
    return rank if not arrays[0] or driver.has_shape(arrays[0], rank, shape) else -1


@jitted
def is_unsafe(nest: Words, k: int) -> bool:
    """An input may share memory with the output only element for element."""
    sizes = driver.item_sizes(nest)
    same = nest[POINTERS + k] == nest[POINTERS] and sizes[k] == sizes[0]
    for depth in range(nest[DEPTH]):
        same &= axis_at(nest, depth)[STRIDES + k] == axis_at(nest, depth)[STRIDES]
    return not same and overlaps_output(nest, k, sizes)

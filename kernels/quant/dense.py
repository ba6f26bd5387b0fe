"""For kernels that take only dense arrays. qrun's own copy is several times as quick as NumPy's."""

import numpy as np

from qrun.kernels.core.dtypes import Array
from qrun.kernels.loops.map.plan import map_function
from qrun.kernels.vector.values import Vector


@map_function(flops=0)
def copy(x: Vector) -> Vector:
    return x


def dense(x: Array) -> Array:
    """In C order, without gaps."""
    return x if x.flags.c_contiguous else copy(x, np.empty(x.shape, x.dtype))


def dense_in_any_order(x: Array) -> Array:
    """Without gaps, but perhaps with its axes in another order."""
    return x if x.flags.forc else dense(x.transpose(np.argsort(-np.abs(x.strides))))

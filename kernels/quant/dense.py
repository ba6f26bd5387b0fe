"""For kernels that take only dense arrays. qrun's own copy is several times as quick as NumPy's."""

from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import Array
from qrun.kernels.records.op import OPS


def copy(x: Array, out: Array) -> Any:
    return OPS["copy"].function(x, out)


def dense(x: Array) -> Array:
    """In C order, without gaps."""
    return x if x.flags.c_contiguous else copy(x, np.empty(x.shape, x.dtype))


def dense_in_any_order(x: Array) -> Array:
    """Its axes may be in another order."""
    return x if x.flags.forc else dense(x.transpose(np.argsort(-np.abs(x.strides))))

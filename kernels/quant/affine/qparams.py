"""Arrays of scales and zero points."""

from functools import lru_cache

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, Array, Shape
from qrun.kernels.quant.affine.kernel.qparams import ranges_to_qparams
from qrun.kernels.quant.affine.targets import Scheme, Target


@lru_cache(maxsize=256)
def _middles(target: Target, shape: Shape) -> Array:
    return np.broadcast_to(np.array(target.middle, target.dtype), shape)


def empty_qparams(scheme: Scheme, shape: Shape) -> tuple[Array, Array]:
    """Room for scales and zero points. Symmetric zero points are one constant, already set."""
    target, symmetric = scheme
    zeros = _middles(target, shape) if symmetric else np.empty(shape, target.dtype)
    return np.empty(shape, FLOAT32), zeros


def qparams_for(scheme: Scheme, low: Array, high: Array, shape: Shape) -> tuple[Array, Array]:
    """A scale and a zero point for each range."""
    scales, zeros = empty_qparams(scheme, shape)
    ranges_to_qparams(scheme)(1, (low.size, low, high, scales, zeros))
    return scales, zeros

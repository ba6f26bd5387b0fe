"""From a range of values to its scale and zero point."""

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, INT8, INT32
from qrun.kernels.quant.affine.targets import Scheme
from qrun.kernels.runtime.standalone import ThreadShare, standalone_kernel
from qrun.kernels.vector.control import loop
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.values import (
    ROUNDER,
    Vector,
    at_least,
    at_most,
    constant,
    register_lanes,
    where,
)

SMALLEST_SCALE = float(np.finfo(FLOAT32).tiny)  # the inverse of a smaller one may be infinite


def store_qparams(
    scheme: Scheme, low: Vector, high: Vector, index: Vector, scales: Vector, zeros: Vector
) -> None:
    """Write to the arrays at `scales` and `zeros`, from `index` on."""
    target, symmetric = scheme
    steps = target.highest - (target.middle if symmetric else target.lowest)
    below, above = -at_most(low, 0), at_least(high, 0)
    # Halving rounds nothing, and keeps the widest range finite.
    scale = (
        at_least(below, above) / steps if symmetric else (below * 0.5 + above * 0.5) / (steps / 2)
    )
    scale = where(scale == 0, 1, at_least(scale, SMALLEST_SCALE))
    store(scales + 4 * index, scale)
    if not symmetric:
        zero = at_most(below / scale + ROUNDER - ROUNDER, steps) + target.lowest
        store(zeros + index, convert(convert(zero, INT32), INT8))


@standalone_kernel
def ranges_to_qparams(
    scheme: Scheme,
    /,
    share: ThreadShare,
    size: Vector,
    lows: Vector,
    highs: Vector,
    scales: Vector,
    zeros: Vector,
) -> None:
    wide = register_lanes(FLOAT32)
    for start, end, lanes in ((constant(0), size & -wide, wide), (size & -wide, size, 1)):
        with loop(start, end, lanes) as index:
            low, high = (load(ends + 4 * index, FLOAT32, lanes) for ends in (lows, highs))
            store_qparams(scheme, low, high, index, scales, zeros)

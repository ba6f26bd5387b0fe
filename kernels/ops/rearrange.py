"""Ops that move values and compute nothing."""

import numpy as np

from qrun.kernels.loops.gather.plan import GatherDispatcher
from qrun.kernels.loops.map.plan import PermuteDispatcher
from qrun.kernels.ops.catalogue import register
from qrun.kernels.records.rearranging import Gather, Permute

GATHER = Gather(
    name="gather",
    summary="The slices of x that integer indices pick along an axis, by default the first",
    inputs=2,
    reference=lambda x, indices, axis=0: np.take(x, indices, axis),
    domain=lambda: [None, (0, 2**31 - 1)],
)
register(GATHER, GatherDispatcher(GATHER))

PERMUTE = Permute(
    name="permute",
    summary="A copy of x with its axes in this order, by default reversed",
    inputs=1,
    params={"order": None},
    reference=lambda x, order: x.transpose(order).copy(),
)
register(PERMUTE, PermuteDispatcher(PERMUTE))

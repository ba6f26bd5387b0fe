"""Ops that reduce along axes."""

import numpy as np

from qrun.kernels.dtypes import NUMBERS
from qrun.kernels.loops.sum_kernel import SumKernel
from qrun.kernels.op import register
from qrun.kernels.reduction import Reduction

register(
    Reduction(
        name="sum",
        summary="The sum along an axis, several, or all",
        inputs=1,
        dtypes=NUMBERS,
        reference=np.sum,
        flops=1,
        ulps=16,
        terms=lambda x, axis=None: np.sum(np.abs(x), axis=axis, dtype=np.float64),
        kernel=SumKernel,
    )
)

"""Vectorized, threaded array ops with NumPy's conventions: `k.exp(x, out=z)`, `k.sum(x, axis=0)`.

Every op in `OPS` is a function here under its own name. Kernels compile on first use.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qrun.kernels import ops as ops
from qrun.kernels.core.thread_limit import threads
from qrun.kernels.quant.accuracy import accuracy
from qrun.kernels.quant.affine.encoding import Quantized
from qrun.kernels.quant.affine.histograms import HistogramObserver, MseObserver
from qrun.kernels.quant.affine.observer import MinMaxObserver, MovingAverageObserver
from qrun.kernels.quant.affine.ranks import PercentileObserver, remove_outliers
from qrun.kernels.records.op import BUILT_IN, OPS

BUILT_IN.update(OPS.values())
globals().update({name: op.function for name, op in OPS.items()})
__all__ = [
    "OPS",
    "HistogramObserver",
    "MinMaxObserver",
    "MovingAverageObserver",
    "MseObserver",
    "PercentileObserver",
    "Quantized",
    "accuracy",
    "remove_outliers",
    "threads",
]
__all__ += OPS

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...

"""Vectorized, threaded array ops with NumPy's conventions: `k.exp(x, out=z)`, `k.sum(x, axis=0)`.

Every op is a function here under its name, and `OPS` has its benchmark record. Kernels compile on
first use. Where they cannot, as without numba, a call raises `Unsupported`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qrun.kernels import ops as ops
from qrun.kernels.core.errors import Unsupported
from qrun.kernels.core.thread_limit import threads
from qrun.kernels.ops.catalogue import FUNCTIONS as _FUNCTIONS
from qrun.kernels.ops.catalogue import OPS
from qrun.kernels.quant.accuracy import accuracy
from qrun.kernels.quant.affine.encoding import Quantized
from qrun.kernels.quant.affine.histograms import HistogramObserver, MseObserver
from qrun.kernels.quant.affine.observer import MinMaxObserver, MovingAverageObserver
from qrun.kernels.quant.affine.ranks import PercentileObserver, remove_outliers

globals().update({name: library.function for name, library in _FUNCTIONS.items()})
__all__ = [
    "OPS",
    "HistogramObserver",
    "MinMaxObserver",
    "MovingAverageObserver",
    "MseObserver",
    "PercentileObserver",
    "Quantized",
    "Unsupported",
    "accuracy",
    "remove_outliers",
    "threads",
]
__all__ += OPS

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...

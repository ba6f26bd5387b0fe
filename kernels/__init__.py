"""Vectorized, threaded array ops with NumPy's conventions: `k.exp(x, out=z)`, `k.sum(x, axis=0)`.

Every op in `OPS` is a function here under its own name. Kernels compile on first use.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qrun.kernels import ops as ops
from qrun.kernels.op import OPS
from qrun.kernels.thread_limit import threads

globals().update({name: op.function for name, op in OPS.items()})
__all__ = ["OPS", "threads"]
__all__ += OPS

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...

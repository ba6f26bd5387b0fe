"""An output whose dtype is not the op's own, for calls that cannot write to one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qrun.runner.core.kernels import OPS, Array, Call, DType, is_float

# These keep their totals in the output's dtype, so a wider one suits them.
ACCUMULATING = ("sum", "mean", "prod", "var", "std", "norm1", "norm2")
ROUNDING = ("qrelu", "qabs", "qadd")  # by storing into integers of any width


def result_dtype(op: str, inputs: Sequence[Any]) -> DType:
    return OPS[op].result_dtype([x.dtype if isinstance(x, np.ndarray) else type(x) for x in inputs])


def buffer_for(op: str, inputs: Sequence[Any], out: Array) -> Array:
    """Where the call should write: `out` if that will do, or else a buffer of the op's dtype."""
    own = result_dtype(op, inputs)
    if op in ACCUMULATING:
        will_do = own == out.dtype or out.itemsize >= max(own.itemsize, 4)
    elif op in ROUNDING:
        will_do = not is_float(out.dtype)
    else:
        will_do = own == out.dtype
    return out if will_do else np.empty_like(out, own)


def then_cast(call: Call, cast: Callable[[], object]) -> Call:
    function = call.function

    def both(*args: Any, **kwargs: Any) -> None:
        function(*args, **kwargs)
        cast()

    return Call(both, call.args, call.kwargs)

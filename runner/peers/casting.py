"""For a case whose output has another dtype than the op's result.

A call that cannot write to such an output writes to a buffer, and the cast is timed with it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qrun.runner.core.kernels import OPS, Array, Call, DType, is_float, operand_type

# These keep their totals in the output's dtype, so a wider one suits them.
ACCUMULATING = ("sum", "mean", "prod", "var", "std", "norm1", "norm2")
# These round by storing into integers, so an integer output of any width suits them.
ROUNDING = ("qrelu", "qabs", "qadd")


def result_dtype(op: str, inputs: Sequence[Any]) -> DType:
    return OPS[op].result_dtype([operand_type(x) for x in inputs])


def buffer_for(op: str, inputs: Sequence[Any], out: Array) -> Array:
    """Where the call should write: `out` if that will do, or else a buffer of the op's dtype."""
    natural = result_dtype(op, inputs)
    if op in ACCUMULATING:
        is_suitable = natural == out.dtype or out.itemsize >= max(natural.itemsize, 4)
    elif op in ROUNDING:
        is_suitable = not is_float(out.dtype)
    else:
        is_suitable = natural == out.dtype
    return out if is_suitable else np.empty_like(out, natural)


def then_cast(call: Call, cast: Callable[[], object]) -> Call:
    function = call.function

    def both(*args: Any, **kwargs: Any) -> None:
        function(*args, **kwargs)
        cast()

    return Call(both, call.args, call.kwargs)

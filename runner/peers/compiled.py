"""What the peers share that compile a formula, so that its casts and its store are fused too."""

from collections.abc import Sequence
from typing import Any

from qrun.runner.core.kernels import Array, DType, arithmetic_type
from qrun.runner.peers.casting import ACCUMULATING, result_dtype

# These only move or compare the values of their first input.
SELECTING = ("copy", "min", "max", "argmin", "argmax", "gather", "permute")


def working_dtype(op: str, inputs: Sequence[Any], out: Array) -> DType | None:
    """What the inputs are cast to, since each library promotes by rules of its own."""
    if op in SELECTING:
        return None
    natural = arithmetic_type(result_dtype(op, inputs))
    is_wider = out.dtype.kind == natural.kind and out.itemsize > natural.itemsize
    return out.dtype if op in ACCUMULATING and is_wider else natural

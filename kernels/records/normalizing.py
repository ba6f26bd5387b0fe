"""The record of an op that rescales each line along one axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qrun.kernels.core.arguments import one_axis
from qrun.kernels.core.dtypes import (
    FLOAT64,
    FLOATS,
    DType,
    OperandType,
    Shape,
    is_number,
    promote,
    real_type,
)
from qrun.kernels.core.interface import Params
from qrun.kernels.records.op import BuiltinOp, Exact


@dataclass(frozen=True, kw_only=True, eq=False)
class Normalizing(BuiltinOp):
    """The first input gives the shape, and any others broadcast to it."""

    dtypes: Sequence[str] = FLOATS
    takes_axis = True

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        for kind in inputs:
            if not (isinstance(kind, type) or is_number(kind)):
                raise self.refusal([kind])
        return real_type(promote(inputs))

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        first, *others = shapes
        one_axis(params.get("axis", -1), len(first))
        for other in others:
            pairs = zip(other[::-1], first[::-1], strict=False)
            if len(other) > len(first) or any(given not in (1, length) for given, length in pairs):
                raise ValueError("the other inputs must broadcast to the shape of the first")
        return first

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        return self._evaluate([np.asarray(x).astype(FLOAT64) for x in inputs], params)

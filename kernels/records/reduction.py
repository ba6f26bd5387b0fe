"""The record of a reduction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qrun.kernels.core.arguments import NO_VALUES, reduced_axes, term_count
from qrun.kernels.core.dtypes import FLOAT64, DType, OperandType, Shape, is_float, is_number
from qrun.kernels.core.interface import Params
from qrun.kernels.records.op import BuiltinOp, Exact


@dataclass(frozen=True, kw_only=True, eq=False)
class Reduction(BuiltinOp):
    result: Callable[[DType], DType]  # the result's dtype, from the input's
    needs_values: bool  # whether an empty axis has no result
    takes_axis = reduces = True

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        dtype = np.dtype(inputs[0])
        if not is_number(dtype):
            raise self.refusal([dtype])
        return self.result(dtype)

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        axes = reduced_axes(params.get("axis"), len(shapes[0]))
        if self.needs_values and not term_count(shapes[0], axes):
            raise ValueError(NO_VALUES)
        return tuple(length for axis, length in enumerate(shapes[0]) if axis not in axes)

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        (x,) = inputs
        is_real = is_float(x.dtype) or is_float(self.result(x.dtype))
        return self._evaluate([x.astype(FLOAT64, copy=False) if is_real else x], params)

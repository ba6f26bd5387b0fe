"""The record of the matrix product."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qrun.kernels.core.arguments import operand_type
from qrun.kernels.core.dtypes import (
    FLOAT64,
    INT8,
    INT32,
    INT64,
    Array,
    DType,
    OperandType,
    Shape,
    is_float,
    is_number,
    promote,
)
from qrun.kernels.core.interface import Params
from qrun.kernels.records.op import BuiltinOp, Exact, sample_of


def start_in_suites(shape: Shape) -> Array:
    """What beta multiplies there: small whole numbers, which every dtype holds."""
    return np.resize(np.arange(-3, 4, dtype=INT8), shape)


def matmul_reference(a: Array, b: Array, alpha: float, beta: float) -> Any:
    if is_float(a.dtype) or is_float(b.dtype):
        product = np.matmul(a, b)
    else:
        product, alpha, beta = np.matmul(a, b, dtype=INT32), int(alpha), int(beta)
    scaled = product if alpha == 1 else alpha * product
    return scaled + start_in_suites(product.shape).astype(product.dtype) * beta if beta else scaled


@dataclass(frozen=True, kw_only=True, eq=False)
class Matmul(BuiltinOp):
    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        dtypes = [np.dtype(kind) for kind in inputs]
        if all(map(is_number, dtypes)) and is_float(common := promote(dtypes)):
            return common
        if all(dtype == INT8 for dtype in dtypes):
            return INT32
        raise self.refusal(dtypes, self.dtypes)

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        a, b = shapes
        if not a or not b or a[-1] != b[max(len(b) - 2, 0)]:
            raise ValueError("the inputs must share their inner length, as in MxK/KxN")
        try:
            batches = np.broadcast_shapes(a[:-2], b[:-2])
        except ValueError:
            raise ValueError("the batches do not broadcast") from None
        return *batches, *a[-2:-1], *b[1:][-1:]

    def flop_count(self, shapes: Sequence[Shape], params: Params) -> int:
        return self.flops * shapes[0][-1] * math.prod(self.result_shape(shapes, params))

    def output_start(self, values: Sequence[Any], params: Params) -> Array | None:
        shape = self.result_shape([x.shape for x in values], params)
        return start_in_suites(shape) if params["beta"] else None

    def bytes_read(self, values: Sequence[Any], params: Params) -> int:
        outputs = math.prod(self.result_shape([x.shape for x in values], params))
        size = self.result_dtype([x.dtype for x in values]).itemsize if params["beta"] else 0
        return super().bytes_read(values, params) + outputs * size

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        """float64 also holds any sum of int8 products exactly."""
        a, b = (x.astype(FLOAT64) for x in inputs)
        pick = sample_of(self.result_shape([a.shape, b.shape], params)) if may_sample else ...
        with np.errstate(all="ignore"):
            values = np.asarray(matmul_reference(a, b, **params))[pick]
            if not is_float(self.result_dtype([operand_type(x) for x in inputs])):
                return Exact(values.astype(INT64).astype(INT32), np.zeros(()), pick)
            terms = abs(params["alpha"]) * np.asarray(np.abs(a) @ np.abs(b))[pick]
        return Exact(values, np.fmax(np.abs(values), terms), pick)

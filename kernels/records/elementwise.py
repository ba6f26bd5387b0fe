"""The records of element-wise ops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qrun.kernels.core.arguments import operand_type
from qrun.kernels.core.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    LOADABLE,
    DType,
    OperandType,
    Shape,
    is_float,
    is_number,
    promote,
    storage,
)
from qrun.kernels.core.interface import Params
from qrun.kernels.records.op import BuiltinOp, Exact, sample_of


def smallest_float(integer: DType) -> DType:
    """What NumPy's float-only functions turn an integer type into."""
    return promote([integer, FLOAT16])


@dataclass(frozen=True, kw_only=True, eq=False)
class Elementwise(BuiltinOp):
    # In an op whose `dtypes` are floats, the float type that integers become. None refuses them.
    integers_become: Callable[[DType], DType] | None = smallest_float

    def common_dtype(self, inputs: Sequence[OperandType]) -> DType:
        keeps_integers = "int32" in self.dtypes
        if all(isinstance(kind, type) or is_number(kind) for kind in inputs):
            common = promote(inputs)
            if is_float(common) or keeps_integers:
                return common
            if self.integers_become:
                return self.integers_become(common)
        raise self.refusal(inputs, LOADABLE if keeps_integers or self.integers_become else FLOATS)

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return self.common_dtype(inputs)

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        if len(set(shapes)) == 1:
            return shapes[0]
        try:
            return np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError("the shapes do not broadcast") from None

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        common = self.common_dtype([operand_type(x) for x in inputs])
        exact = FLOAT64 if is_float(common) else common
        arrays = np.broadcast_arrays(*inputs)
        pick = sample_of(arrays[0].shape) if may_sample else ...
        with np.errstate(all="ignore"):
            picked = [np.asarray(x[pick]).astype(common).astype(exact) for x in arrays]
        return self._evaluate(picked, params)._replace(pick=pick)


@dataclass(frozen=True, kw_only=True, eq=False)
class Requantizing(Elementwise):
    """Integer codes in, int8 codes out, and float32 between."""

    def common_dtype(self, inputs: Sequence[OperandType]) -> DType:
        codes = [storage(name) for name in self.dtypes]
        if not all(kind is int if isinstance(kind, type) else kind in codes for kind in inputs):
            raise self.refusal(inputs, self.dtypes)
        return FLOAT32

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        self.common_dtype(inputs)
        return storage("qint8")

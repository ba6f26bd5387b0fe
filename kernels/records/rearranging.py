"""The records of ops that move values and compute nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from qrun.kernels.core.arguments import one_axis
from qrun.kernels.core.dtypes import NUMBERS, DType, OperandType, Shape, is_number
from qrun.kernels.core.interface import Params
from qrun.kernels.records.op import BuiltinOp, Exact, sample_of


@dataclass(frozen=True, kw_only=True, eq=False)
class Rearranging(BuiltinOp):
    dtypes: Sequence[str] = NUMBERS
    ulps: float = 0
    has_plain_operands = False

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        dtype = np.dtype(inputs[0])
        if not is_number(dtype):
            raise self.refusal([dtype])
        return dtype

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        moved = np.asarray(self.reference(*inputs, **params))
        pick = sample_of(moved.shape) if may_sample else ...
        return Exact(moved[pick], np.zeros(()), pick)


@dataclass(frozen=True, kw_only=True, eq=False)
class Gather(Rearranging):
    """In a suite, the second input's values become indices by wrapping into the axis."""

    takes_axis = True

    def _axis(self, params: Params, rank: int) -> int:
        return one_axis(params.get("axis", 0), rank)

    def operand_dtypes(self, written: Sequence[str]) -> Sequence[str]:
        return *super().operand_dtypes(written[:1]), "int32" if written[1] == "int32" else "int64"

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        x, indices = shapes
        axis = self._axis(params, len(x))
        if not x[axis] and 0 not in indices:
            raise ValueError("no index lies in an empty axis")
        return *x[:axis], *indices, *x[axis + 1 :]

    def prepare(self, values: list[Any], params: Params) -> list[Any]:
        x, indices = values
        return [x, indices % max(x.shape[self._axis(params, x.ndim)], 1)]

    def bytes_read(self, values: Sequence[Any], params: Params) -> int:
        x, indices = values[0], np.asarray(values[1])
        slice_bytes = x.nbytes // max(x.shape[self._axis(params, x.ndim)], 1)
        return int(indices.nbytes + np.unique(indices).size * slice_bytes)


@dataclass(frozen=True, kw_only=True, eq=False)
class Permute(Rearranging):
    def checked_params(self, given: Params) -> dict[str, Any]:
        if (order := given.get("order")) is None:
            return {"order": None}
        is_list = isinstance(order, tuple | list) and all(type(axis) is int for axis in order)
        if not is_list:
            example = "params: {order: [[0, 2, 3, 1]]}"
            raise TypeError(f"{self.name}: order is a list of axes, as in {example}, not {order!r}")
        return {"order": tuple(order)}

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        (shape,), order = shapes, params["order"]
        if order is None:
            return shape[::-1]
        if len(order) != len(shape):
            raise ValueError(f"the order must name all {len(shape)} axes")
        return tuple(shape[axis] for axis in normalize_axis_tuple(order, len(shape)))

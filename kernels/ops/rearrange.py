"""Ops that move values and compute nothing."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from qrun.kernels.core.dtypes import INT64, NUMBERS, Array, DType, OperandType, Shape, is_number
from qrun.kernels.loops.gather.kernel import GatherKernel
from qrun.kernels.ops.unary import copy
from qrun.kernels.records.elementwise import Elementwise, MapDispatch
from qrun.kernels.records.op import BuiltinOp, Exact, Params, Repeater, register, sample_of
from qrun.kernels.runtime.builtin import builtin
from qrun.kernels.runtime.dispatcher import (
    PICOSECONDS_PER_BYTE,
    CallOptions,
    Dispatch,
    Facts,
    native_array,
    one_axis,
)
from qrun.kernels.runtime.layout import ONLY_CHECKS, Status
lazy from qrun.kernels.runtime.compiler import traced_address

SCATTERED_SLOWDOWN = 3  # against moving as many bytes in order


@dataclass(frozen=True, kw_only=True, eq=False)
class Rearranging(BuiltinOp):
    dtypes: Sequence[str] = NUMBERS
    flops: int = 0
    ulps: float = 0
    has_plain_operands = False

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        dtype = np.dtype(inputs[0])
        if not is_number(dtype):
            raise TypeError(f"{self.name} takes {', '.join(self.dtypes)}, not {dtype}")
        return dtype

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        moved = np.asarray(self.reference(*inputs, **params))
        pick = sample_of(moved.shape) if may_sample else ...
        return Exact(moved[pick], np.zeros(()), pick)


@dataclass(frozen=True, kw_only=True, eq=False)
class Gather(Rearranging):
    """In a suite, the second input's values become indices by wrapping into the axis."""

    takes_axis = True
    default_axis = 0

    def _axis(self, params: Params, rank: int) -> int:
        return one_axis(params.get("axis", self.default_axis), rank)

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

    @cached_property
    def _dispatch(self) -> GatherDispatch:
        return GatherDispatch(self)

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        x, indices = map(native_array, inputs)
        indices = indices if indices.size else indices.astype(INT64)  # [] is float64
        return self._dispatch.repeater(
            [x, indices], out, CallOptions(axis=self._axis(params, x.ndim))
        )

    @cached_property
    def function(self) -> Callable[..., Any]:
        def function(x: Any, indices: Any, axis: Any = 0, *, out: Any = None) -> Any:
            return self.repeater([x, indices], out, {"axis": axis})(1)

        return builtin(self, function, inspect.signature(function), self._dispatch.table)


class GatherDispatch(Dispatch):
    front, array_inputs = "gather", 2

    def __init__(self, op: Gather) -> None:
        super().__init__(op.name, op.inputs)
        self.op = op

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> Facts:
        dtype, index_type = self.op.result_dtype(inputs), np.dtype(inputs[1])
        if index_type.kind not in "iu":
            raise TypeError(f"{self.name}: indices must be integers, not {index_type}")
        if out is not None and out != dtype:
            raise TypeError(f"{self.name}: out must be {dtype}, not {out}")
        return Facts(dtype, 2 * dtype.itemsize * PICOSECONDS_PER_BYTE * SCATTERED_SLOWDOWN)

    def compile(self, inputs: Sequence[OperandType], out: DType, variant: int) -> int:
        index_type = np.dtype(inputs[1])
        kernel = GatherKernel(out.itemsize, index_type)
        if variant == ONLY_CHECKS:
            return traced_address(f"check_indices_{index_type.name}", kernel.write_check)
        return traced_address(f"gather_{out.itemsize}_{index_type.name}", kernel.write)

    def remedy(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        x, indices = inputs
        axis, length = options.axis, x.shape[cast(int, options.axis)]
        worst = indices.max() if indices.max() >= length else indices.min()
        raise IndexError(f"{self.name}: index {worst} is outside axis {axis} of length {length}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Permute(Rearranging):
    """`copy` of a transposed view, into a new array in C order."""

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

    @cached_property
    def _dispatch(self) -> PermuteDispatch:
        return PermuteDispatch(cast(Elementwise, copy), self.name)

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        x, order = native_array(inputs[0]), params["order"]
        shape = x.transpose(order).shape
        if isinstance(out, np.ndarray) and out.shape != shape:
            raise ValueError(f"{self.name}: out must have shape {shape}, not {out.shape}")
        out = np.empty_like(x) if out is None and not shape else out
        axes = None if order is None else normalize_axis_tuple(order, x.ndim)
        return self._dispatch.repeater([x], out, CallOptions(axis=axes))

    @cached_property
    def function(self) -> Callable[..., Any]:
        def function(x: Any, order: Any = None, *, out: Any = None) -> Any:
            return self.repeater([x], out, {"order": order})(1)

        return builtin(self, function, inspect.signature(function), self._dispatch.table)


class PermuteDispatch(MapDispatch):
    front, array_inputs = "permute", 1


register(
    Gather(
        name="gather",
        summary="The slices of x that integer indices pick along an axis, by default the first",
        inputs=2,
        reference=lambda x, indices, axis=0: np.take(x, indices, axis),
        domain=lambda: [None, (0, 2**31 - 1)],
    )
)
register(
    Permute(
        name="permute",
        summary="A copy of x with its axes in this order, by default reversed",
        inputs=1,
        params={"order": None},
        reference=lambda x, order: x.transpose(order).copy(),
    )
)

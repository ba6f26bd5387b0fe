"""Reductions: their record and public function."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from qrun.kernels.dispatch import Dispatch, Facts, array_facts, native_array, type_names
from qrun.kernels.dtypes import Array, DType, OperandType, Shape, is_float, is_number
from qrun.kernels.loops.layout import DIRECT, FROM_PARTIALS, TO_PARTIALS, Status
from qrun.kernels.loops.sum_kernel import SumKernel, total_type
from qrun.kernels.op import Exact, Op, Params, Repeater
from qrun.kernels.thread_limit import LIMIT


def _axes(axis: Any, rank: int) -> tuple[int, ...]:
    return tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)


@dataclass(frozen=True, kw_only=True, eq=False)
class Reduction(Op):
    kernel: type[SumKernel]
    takes_axis = reduces = True

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        dtype = np.dtype(inputs[0])
        if not is_number(dtype):
            raise TypeError(f"{self.name} takes {', '.join(self.dtypes)}, not {dtype}")
        return dtype if is_float(dtype) else total_type(dtype)

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        axes = _axes(params.get("axis"), len(shapes[0]))
        return tuple(length for axis, length in enumerate(shapes[0]) if axis not in axes)

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        return self._evaluate(inputs, params, dtype=total_type(inputs[0].dtype))

    @cached_property
    def _dispatch(self) -> "ReduceDispatch":
        return ReduceDispatch(self)

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        x = native_array(inputs[0])
        options = _axes(params.get("axis"), x.ndim), bool(params.get("keepdims"))
        return self._dispatch.repeater([x], out, options)

    @cached_property
    def function(self) -> Callable[..., Any]:
        dispatch, table, threads = self._dispatch, self._dispatch.table, LIMIT.get

        def function(x: Any, axis: Any = None, *, out: Any = None, keepdims: bool = False) -> Any:
            if type(x) is np.ndarray:
                axes = axis if axis is None or type(axis) is tuple else (axis,)
                result = dispatch.enter(
                    table, (x,), out, (axes, 1.0 if keepdims else 0.0), threads(), 1
                )
                if type(result) is not int:
                    return result
            return self.repeater([x], out, {"axis": axis, "keepdims": keepdims})(1)

        return self.published(function, inspect.signature(function))


class ReduceDispatch(Dispatch):
    front = "reduce_driver"

    def __init__(self, op: Reduction) -> None:
        super().__init__(op.name, op.inputs)
        self.op = op

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> Facts:
        return array_facts(self.op, inputs, out, output_share=0)

    def compile(self, inputs: Sequence[OperandType], out: DType, variant: int) -> int:
        from qrun.kernels.jit import traced_address

        source = np.dtype(inputs[0])
        total = total_type(source)
        routes = {DIRECT: (source, out), TO_PARTIALS: (source, total), FROM_PARTIALS: (total, out)}
        types = routes[variant]
        return traced_address(f"{self.op.name}_{type_names(*types)}", self.op.kernel(*types).write)

    def remedy(self, status: Status, inputs: list[Any], out: Array | None, options: Any) -> Any:
        """Axes that do not join into one take a pass each, the longest first."""
        (x,), (axes, keep) = inputs, options
        longest = max(axes, key=lambda axis: x.shape[axis] if x.shape[axis] != 1 else -1)
        shape = [1 if axis == longest else length for axis, length in enumerate(x.shape)]
        partial = np.empty_like(x, total_type(x.dtype), shape=shape)
        self.call([x], partial, ((longest,), True))
        if out is not None:
            return self.call([partial], out, (axes, keep))
        return self.call([partial], None, (axes, keep)).astype(self.op.result_dtype([x.dtype]))

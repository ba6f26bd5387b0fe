"""Reductions: the `reduction` decorator makes a fold and its last step a record and a function."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from qrun.kernels.core.dtypes import (
    FLOAT16,
    FLOAT64,
    NUMBERS,
    Array,
    DType,
    OperandType,
    Shape,
    is_float,
    is_number,
    promote,
)
from qrun.kernels.loops.reduce.kernel.folds import Fold
from qrun.kernels.loops.reduce.kernel.loop import ReduceKernel
from qrun.kernels.loops.reduce.kernel.rescaling import Rescaled, Watched
from qrun.kernels.records.op import BuiltinOp, Exact, Params, Repeater, register
from qrun.kernels.runtime.builtin import builtin
from qrun.kernels.runtime.dispatcher import (
    CallOptions,
    Dispatch,
    Facts,
    array_facts,
    native_array,
    type_names,
)
from qrun.kernels.runtime.layout import (
    ALONG,
    DOWN,
    FROM_PARTIALS,
    NEEDS_VALUES,
    RESCALED,
    STRIDED,
    TO_PARTIALS,
    USES_INDICES,
    Status,
)
from qrun.kernels.vector.values import Vector
lazy from qrun.kernels.runtime.compiler import traced_address

NO_VALUES = "an empty axis has no smallest or largest value"


def reduced_axes(axis: Any, rank: int) -> tuple[int, ...]:
    return tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)


def term_count(shape: Shape, axis: Any) -> int:
    return math.prod(shape[i] for i in reduced_axes(axis, len(shape)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Reduction(BuiltinOp):
    fold: type[Fold]
    finish: Callable[..., Vector]
    result: Callable[[DType], DType]
    degree: int = 1  # of a sum: scaling the terms by s scales the result by s to this power
    takes_axis = reduces = True

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        dtype = np.dtype(inputs[0])
        if not is_number(dtype):
            raise TypeError(f"{self.name} takes {', '.join(self.dtypes)}, not {dtype}")
        return self.result(dtype)

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        axes = reduced_axes(params.get("axis"), len(shapes[0]))
        if self.fold.needs_values and not term_count(shapes[0], axes):
            raise ValueError(NO_VALUES)
        return tuple(length for axis, length in enumerate(shapes[0]) if axis not in axes)

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        (x,) = inputs
        is_real = is_float(x.dtype) or is_float(self.result(x.dtype))
        return self._evaluate([x.astype(FLOAT64, copy=False) if is_real else x], params)

    @cached_property
    def _dispatch(self) -> ReduceDispatch:
        return ReduceDispatch(self)

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        x, own = native_array(inputs[0]), dict(params)
        axes, keep = reduced_axes(own.pop("axis", None), x.ndim), bool(own.pop("keepdims", False))
        options = CallOptions(self.checked_params(own).values(), axes, keep)
        return self._dispatch.repeater([x], out, options)

    @cached_property
    def function(self) -> Callable[..., Any]:
        def function(
            x: Any, axis: Any = None, *, out: Any = None, keepdims: bool = False, **params: float
        ) -> Any:
            return self.repeater([x], out, {"axis": axis, "keepdims": keepdims, **params})(1)

        common = list(inspect.signature(function).parameters.values())[:-1]
        own = [inspect.signature(self.finish).parameters[name] for name in self.params]
        return builtin(self, function, inspect.Signature(common + own), self._dispatch.table)


class ReduceDispatch(Dispatch):
    front, array_inputs = "reduce", 1

    def __init__(self, op: Reduction) -> None:
        super().__init__(op.name, op.inputs)
        self.op = op
        self._table[NEEDS_VALUES] = op.fold.needs_values
        self._table[USES_INDICES] = op.fold.uses_indices

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> Facts:
        return array_facts(self.op, inputs, out, output_share=0)

    def _fold(self, source: DType, out: DType, is_rescaled: bool) -> Fold:
        op, result = self.op, self.op.result(source)
        if is_rescaled:
            return Rescaled(op.fold(FLOAT64), op.degree)
        # As in NumPy, a wider `out` is also the type that the terms are combined in.
        is_wider = is_float(out) and promote([result, out]) != result and not op.fold.uses_indices
        fold = op.fold(promote([result, out]) if is_wider else source)
        can_leave_range = fold.degrees and is_float(source) and source != FLOAT16
        return Watched(fold) if can_leave_range else fold

    def compile(self, inputs: Sequence[OperandType], out: DType, variant: int) -> int:
        if not variant & (ALONG | DOWN):  # the front asks again once it has seen the layout
            return 0
        op, source = self.op, np.dtype(inputs[0])
        flags = bool(variant & TO_PARTIALS), bool(variant & STRIDED)
        fold = self._fold(source, out, bool(variant & RESCALED))
        kernel = ReduceKernel(fold, source, out, op.finish, list(op.params), *flags)
        name = f"{op.name}_{type_names(source, out)}"
        if variant & FROM_PARTIALS:
            return traced_address(
                f"{name}_merge_{variant & RESCALED}", kernel.write_merge, op.is_built_in
            )
        write = kernel.write_down if variant & DOWN else kernel.write_along
        return traced_address(f"{name}_{variant}", write, op.is_built_in)

    def remedy(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        raise ValueError(f"{self.name}: {NO_VALUES}")


def reduction(
    fold: type[Fold], result: Callable[[DType], DType], reference: Callable[..., Any], **facts: Any
) -> Callable[[Callable[..., Vector]], BuiltinOp]:
    """The function takes the fold's outcome, the number of terms, and at most one parameter."""

    def make(finish: Callable[..., Vector]) -> BuiltinOp:
        op = Reduction(
            name=finish.__name__,
            summary=inspect.getdoc(finish) or "",
            inputs=1,
            params=finish.__kwdefaults__ or {},
            dtypes=NUMBERS,
            reference=reference,
            fold=fold,
            finish=finish,
            result=result,
            **facts,
        )
        return register(op)

    return make

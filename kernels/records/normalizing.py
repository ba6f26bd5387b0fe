"""The record of an op that rescales each line along one axis."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import FLOAT64, FLOATS, DType, OperandType, Shape, is_number, promote
from qrun.kernels.loops.normalize.kernel import NormalizeKernel
from qrun.kernels.loops.reduce.kernel.folds import real_type
from qrun.kernels.records.op import BuiltinOp, Exact, Params, Repeater
from qrun.kernels.runtime.builtin import builtin
from qrun.kernels.runtime.dispatcher import (
    CallOptions,
    Dispatch,
    Facts,
    array_facts,
    as_operand,
    native_array,
    one_axis,
    type_names,
)
lazy from qrun.kernels.runtime.compiler import traced_address


@dataclass(frozen=True, kw_only=True, eq=False)
class Normalizing(BuiltinOp):
    """The first input gives the shape, and any others broadcast to it."""

    formula: Callable[..., None]
    public: Callable[..., Any]
    dtypes: Sequence[str] = FLOATS
    takes_axis = True
    default_axis = -1

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        for kind in inputs:
            if not (isinstance(kind, type) or is_number(kind)):
                raise TypeError(f"{self.name} takes {', '.join(self.dtypes)}, not {kind}")
        return real_type(promote(inputs))

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        first, *others = shapes
        one_axis(params.get("axis", self.default_axis), len(first))
        for other in others:
            pairs = zip(other[::-1], first[::-1], strict=False)
            if len(other) > len(first) or any(own not in (1, length) for own, length in pairs):
                raise ValueError("the other inputs must broadcast to the shape of the first")
        return first

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        return self._evaluate([np.asarray(x).astype(FLOAT64) for x in inputs], params)

    @cached_property
    def _dispatch(self) -> NormalizeDispatch:
        return NormalizeDispatch(self)

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        operands, own = [native_array(inputs[0]), *map(as_operand, inputs[1:])], dict(params)
        axis = one_axis(own.pop("axis", self.default_axis), operands[0].ndim)
        return self._dispatch.repeater(
            operands, out, CallOptions(self.checked_params(own).values(), axis)
        )

    @cached_property
    def function(self) -> Callable[..., Any]:
        return builtin(self, self.public, inspect.signature(self.public), self._dispatch.table)


class NormalizeDispatch(Dispatch):
    front, array_inputs = "normalize", 1

    def __init__(self, op: Normalizing) -> None:
        super().__init__(op.name, op.inputs)
        self.op = op

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> Facts:
        return array_facts(self.op, inputs, out, output_share=1)

    def compile(self, inputs: Sequence[OperandType], out: DType, variant: int) -> int:
        if not variant:  # the front asks again once it has seen the layout
            return 0
        op, result = self.op, self.op.result_dtype(inputs)
        kernel = NormalizeKernel(op.formula, list(op.params), inputs, result, out, variant)
        name = f"{op.name}_{type_names(*inputs, out)}_{variant}"
        return traced_address(name, kernel.write, op.is_built_in)

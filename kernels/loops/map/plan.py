"""Element-wise functions: from a formula on vectors to a function on arrays."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from qrun.kernels.core.arguments import (
    as_operand,
    native_array,
)
from qrun.kernels.core.call import Repeater
from qrun.kernels.core.dtypes import (
    DType,
    OperandType,
    promote,
)
from qrun.kernels.core.interface import Interface, Params, described
from qrun.kernels.loops.map.kernel import FormulaSurvey, MapKernel, survey
from qrun.kernels.loops.map.layout import MapVariant
from qrun.kernels.runtime.builtin import builtin
from qrun.kernels.runtime.compiler import traced_address
from qrun.kernels.runtime.dispatcher import (
    CallOptions,
    Dispatcher,
    KernelRequest,
    OverloadFacts,
    array_facts,
    type_names,
)
from qrun.kernels.vector.values import Vector
lazy from qrun.kernels.loops.map.driver.elementwise import map_driver
lazy from qrun.kernels.loops.map.driver.permute import permute_driver

type Formula = Callable[..., Vector]


class MapDispatcher(Dispatcher):
    """The formula takes a vector for each input, and the op's parameters by name."""

    def __init__(self, op: Interface, formula: Formula, is_built_in: bool = False) -> None:
        super().__init__(op.name, op.inputs, len(self._numbers(op)))
        self.op, self.formula, self.is_built_in = op, formula, is_built_in

    def _numbers(self, op: Interface) -> list[str]:
        return list(op.params)

    def _survey(self, inputs: Sequence[OperandType]) -> FormulaSurvey:
        op = self.op
        return survey(self.formula, op.inputs, self._numbers(op), op.common_dtype(inputs), op.flops)

    def driver(self) -> int:
        return map_driver

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> OverloadFacts:
        found = self._survey(inputs)
        facts = array_facts(self.op, inputs, out, found.flops)
        return facts._replace(only_copies=found.is_identity and facts.out == inputs[0])

    def compile(self, request: KernelRequest) -> int:
        op, (inputs, out, variant, _, steps) = self.op, request
        is_identity = self._survey(inputs).is_identity
        kernel = MapKernel(
            self.formula,
            op.flops,
            self._numbers(op),
            inputs,
            op.common_dtype(inputs),
            op.result_dtype(inputs),
            out,
            steps,
            bypasses_caches=variant == MapVariant.PAST_CACHES,
            is_identity=is_identity,
        )
        parts = "copy" if is_identity else op.name, type_names(*inputs, out), variant, *steps
        return traced_address("_".join(map(str, parts)), kernel.write, self.is_built_in)

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        op = self.op
        if len(inputs) == op.inputs + 1 and out is None:
            *inputs, out = inputs
        if op.params and isinstance(out, int | float):
            raise TypeError(f"{op.name}: give {' and '.join(op.params)} by name")
        if len(inputs) != op.inputs:
            raise TypeError(f"{op.name} takes {op.inputs} input(s), not {len(inputs)}")
        if isinstance(out, tuple) and len(out) == 1:
            (out,) = out
        operands = [as_operand(x) for x in inputs]
        return self.bound(operands, out, CallOptions(op.checked_params(params).values()))

    @cached_property
    def function(self) -> Callable[..., Any]:
        def function(*inputs: Any, out: Any = None, **params: float) -> Any:
            return self.repeater(inputs, out, params)(1)

        declared = list(inspect.signature(self.formula).parameters.values())
        inputs = [p.replace(kind=p.POSITIONAL_ONLY) for p in declared[: self.op.inputs]]
        out = inspect.Parameter("out", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
        shown = inspect.Signature([*inputs, out, *declared[self.op.inputs :]])
        return builtin(self.op, function, self.table, shown)


class PermuteDispatcher(MapDispatcher):
    """A copy of a transposed view, into a new array in C order."""

    array_inputs = 1

    def __init__(self, op: Interface) -> None:
        super().__init__(op, lambda x: x, is_built_in=True)

    def _numbers(self, op: Interface) -> list[str]:
        return []

    def driver(self) -> int:
        return permute_driver

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        x, order = native_array(inputs[0]), params["order"]
        shape = x.transpose(order).shape
        if isinstance(out, np.ndarray) and out.shape != shape:
            raise ValueError(f"{self.name}: out must have shape {shape}, not {out.shape}")
        out = np.empty_like(x) if out is None and not shape else out
        axes = None if order is None else normalize_axis_tuple(order, x.ndim)
        return self.bound([x], out, CallOptions(axis=axes))

    @cached_property
    def function(self) -> Callable[..., Any]:
        def function(x: Any, order: Any = None, *, out: Any = None) -> Any:
            return self.repeater([x], out, {"order": order})(1)

        return builtin(self.op, function, self.table)


@dataclass(frozen=True, kw_only=True, eq=False)
class _FixedTypes(Interface):
    common: DType | None
    result: DType | None

    def common_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return promote(inputs) if self.common is None else self.common

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return promote(inputs) if self.result is None else self.result


def map_function(
    common: DType | None = None, result: DType | None = None, *, flops: int
) -> Callable[[Formula], Callable[..., Any]]:
    """Make a formula a function for the kernels' own use: it is no op, and checks no dtype.

    Its inputs are converted to `common`, and its value to `result`, or else both are promoted.
    """

    def make(formula: Formula) -> Callable[..., Any]:
        interface = _FixedTypes(**described(formula), flops=flops, common=common, result=result)
        return MapDispatcher(interface, formula, is_built_in=True).function

    return make

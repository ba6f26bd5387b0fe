"""From a formula that rewrites one line to a function on arrays."""

from collections.abc import Callable, Sequence
from typing import Any

from qrun.kernels.core.arguments import as_operand, native_array, one_axis
from qrun.kernels.core.call import Repeater
from qrun.kernels.core.dtypes import DType, OperandType
from qrun.kernels.core.interface import Interface, Params
from qrun.kernels.loops.normalize.kernel import NormalizeKernel
from qrun.kernels.loops.normalize.layout import NormalizeVariant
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
lazy from qrun.kernels.loops.normalize.driver import normalize_driver


class NormalizeDispatcher(Dispatcher):
    """The formula takes a `Rewriter`. `in_python` gives the signature, and calls `repeater`."""

    array_inputs = 1

    def __init__(
        self, op: Interface, formula: Callable[..., None], in_python: Callable[..., Any]
    ) -> None:
        super().__init__(op.name, op.inputs, len(op.params))
        self.op, self.formula = op, formula
        self.function = builtin(op, in_python, self.table)

    def driver(self) -> int:
        return normalize_driver

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> OverloadFacts:
        return array_facts(self.op, inputs, out, self.op.flops)

    def compile(self, request: KernelRequest) -> int:
        op, (inputs, out, variant, _, steps) = self.op, request
        types = inputs, op.result_dtype(inputs), out
        kernel = NormalizeKernel(
            self.formula, list(op.params), *types, NormalizeVariant(variant), steps
        )
        name = "_".join(map(str, (op.name, type_names(*inputs, out), variant, *steps)))
        return traced_address(name, kernel.write)

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        operands, numbers = [native_array(inputs[0]), *map(as_operand, inputs[1:])], dict(params)
        axis = one_axis(numbers.pop("axis", -1), operands[0].ndim)
        return self.bound(
            operands, out, CallOptions(self.op.checked_params(numbers).values(), axis)
        )

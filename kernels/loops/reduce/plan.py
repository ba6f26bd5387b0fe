"""Reductions: from a fold and its last step to a function on arrays."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qrun.kernels.core.arguments import (
    NO_VALUES,
    native_array,
    reduced_axes,
)
from qrun.kernels.core.call import Repeater
from qrun.kernels.core.dtypes import (
    FLOAT16,
    FLOAT64,
    Array,
    DType,
    OperandType,
    is_float,
    promote,
)
from qrun.kernels.core.interface import Interface, Params
from qrun.kernels.loops.reduce.kernel.folds import Fold
from qrun.kernels.loops.reduce.kernel.loop import ReduceKernel
from qrun.kernels.loops.reduce.kernel.rescaling import Rescaled, Watched
from qrun.kernels.loops.reduce.layout import ReduceTraits, ReduceVariant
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
from qrun.kernels.runtime.layout import Stage, Status
from qrun.kernels.vector.values import Vector
lazy from qrun.kernels.loops.reduce.driver import reduce_driver


class ReduceDispatcher(Dispatcher):
    """`finish` gives a result from the fold's outcome, the number of terms and the parameters."""

    array_inputs = 1

    def __init__(
        self,
        op: Interface,
        fold: type[Fold],
        finish: Callable[..., Vector],
        degree: int,
        is_built_in: bool = False,
    ) -> None:
        super().__init__(op.name, op.inputs, len(op.params))
        self.op, self.fold, self.finish, self.degree = op, fold, finish, degree
        self.is_built_in = is_built_in

    def driver(self) -> int:
        return reduce_driver

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> OverloadFacts:
        fold = self.fold
        traits = ReduceTraits.new(needs_values=fold.needs_values, uses_indices=fold.uses_indices)
        return array_facts(self.op, inputs, out, self.op.flops, writes=0)._replace(traits=traits)

    def _fold_for(self, source: DType, out: DType, is_rescaled: bool) -> Fold:
        if is_rescaled:
            return Rescaled(self.fold(FLOAT64), self.degree)
        # As in NumPy, a wider `out` is also the type that the terms are combined in.
        result = self.op.result_dtype([source])
        is_wider = is_float(out) and promote([result, out]) != result and not self.fold.uses_indices
        fold = self.fold(promote([result, out]) if is_wider else source)
        can_leave_range = fold.degrees and is_float(source) and source != FLOAT16
        return Watched(fold) if can_leave_range else fold

    def compile(self, request: KernelRequest) -> int:
        source, out, variant = (
            np.dtype(request.inputs[0]),
            request.out,
            ReduceVariant(request.variant),
        )
        kernel = ReduceKernel(
            self._fold_for(source, out, ReduceVariant.RESCALED in variant),
            source,
            out,
            self.finish,
            list(self.op.params),
            to_partials=request.stage == Stage.TO_PARTIALS,
            is_strided=ReduceVariant.STRIDED in variant,
        )
        write = kernel.write_down if ReduceVariant.DOWN in variant else kernel.write_along
        if request.stage == Stage.FROM_PARTIALS:  # the partials' layout is always the same
            write, variant = kernel.write_merge, variant & ReduceVariant.RESCALED
        name = f"{self.name}_{type_names(source, out)}_{variant}_{request.stage}"
        return traced_address(name, write, self.is_built_in)

    def remedy(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        raise ValueError(f"{self.name}: {NO_VALUES}")

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        x, numbers = native_array(inputs[0]), dict(params)
        axes = reduced_axes(numbers.pop("axis", None), x.ndim)
        keep = bool(numbers.pop("keepdims", False))
        return self.bound(
            [x], out, CallOptions(self.op.checked_params(numbers).values(), axes, keep)
        )

    @cached_property
    def function(self) -> Callable[..., Any]:
        def function(
            x: Any, axis: Any = None, *, out: Any = None, keepdims: bool = False, **params: float
        ) -> Any:
            return self.repeater([x], out, {"axis": axis, "keepdims": keepdims, **params})(1)

        common = list(inspect.signature(function).parameters.values())[:-1]
        declared = [inspect.signature(self.finish).parameters[name] for name in self.op.params]
        return builtin(self.op, function, self.table, inspect.Signature(common + declared))

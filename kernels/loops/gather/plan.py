"""The function `gather`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from qrun.kernels.core.arguments import native_array, one_axis
from qrun.kernels.core.call import Repeater
from qrun.kernels.core.dtypes import INT64, Array, DType, OperandType
from qrun.kernels.core.interface import Interface, Params
from qrun.kernels.loops.gather.kernel import GatherKernel
from qrun.kernels.loops.gather.layout import GatherVariant
from qrun.kernels.runtime.builtin import builtin
from qrun.kernels.runtime.compiler import traced_address
from qrun.kernels.runtime.dispatcher import (
    PICOSECONDS_PER_BYTE,
    CallOptions,
    Dispatcher,
    KernelRequest,
    OverloadFacts,
)
from qrun.kernels.runtime.layout import Status
lazy from qrun.kernels.loops.gather.driver import gather_driver

SCATTERED_SLOWDOWN = 3  # against moving as many bytes in order


class GatherDispatcher(Dispatcher):
    array_inputs = 2

    def __init__(self, op: Interface) -> None:
        super().__init__(op.name, op.inputs)
        self.op = op

    def driver(self) -> int:
        return gather_driver

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> OverloadFacts:
        dtype, index_type = self.op.result_dtype(inputs), np.dtype(inputs[1])
        if index_type.kind not in "iu":
            raise TypeError(f"{self.name}: indices must be integers, not {index_type}")
        if out is not None and out != dtype:
            raise TypeError(f"{self.name}: out must be {dtype}, not {out}")
        return OverloadFacts(dtype, 2 * dtype.itemsize * PICOSECONDS_PER_BYTE * SCATTERED_SLOWDOWN)

    def compile(self, request: KernelRequest) -> int:
        size, index_type = request.out.itemsize, np.dtype(request.inputs[1])
        kernel = GatherKernel(size, index_type)
        if request.variant == GatherVariant.CHECK:
            return traced_address(f"check_indices_{index_type.name}", kernel.write_check)
        return traced_address(f"gather_{size}_{index_type.name}", kernel.write)

    def remedy(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        x, indices = inputs
        axis, length = options.axis, x.shape[cast(int, options.axis)]
        worst = indices.max() if indices.max() >= length else indices.min()
        raise IndexError(f"{self.name}: index {worst} is outside axis {axis} of length {length}")

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        x, indices = map(native_array, inputs)
        indices = indices if indices.size else indices.astype(INT64)  # [] is float64
        axis = one_axis(params.get("axis", 0), x.ndim)
        return self.bound([x, indices], out, CallOptions(axis=axis))

    @cached_property
    def function(self) -> Callable[..., Any]:
        def function(x: Any, indices: Any, axis: Any = 0, *, out: Any = None) -> Any:
            return self.repeater([x, indices], out, {"axis": axis})(1)

        return builtin(self.op, function, self.table)

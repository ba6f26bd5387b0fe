"""The function `matmul`."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from qrun.kernels.core.arguments import native_array
from qrun.kernels.core.call import Repeater
from qrun.kernels.core.dtypes import Array, DType, OperandType, arithmetic_type, total_type
from qrun.kernels.core.interface import Interface, Params
from qrun.kernels.loops.gemm.kernel import products
from qrun.kernels.loops.gemm.kernel.packing import Packer, group_of
from qrun.kernels.loops.gemm.layout import SWAPPED, GemmTraits, GemmVariant
from qrun.kernels.runtime.builtin import builtin
from qrun.kernels.runtime.compiler import cpu_features, traced_address
from qrun.kernels.runtime.dispatcher import (
    CallOptions,
    Dispatcher,
    KernelRequest,
    OverloadFacts,
    array_facts,
    type_names,
)
from qrun.kernels.runtime.layout import Status
from qrun.kernels.vector.memory import has_masks
from qrun.kernels.vector.trace import tracing
from qrun.kernels.vector.values import register_lanes
lazy from qrun.kernels.loops.gemm.driver.blocking import MULTIPLY
lazy from qrun.kernels.loops.gemm.driver.matmul import gemm_driver

PICOSECONDS_PER_BYTE_MULTIPLIED = 2


def _traits(word: DType, operands: Sequence[OperandType]) -> GemmTraits:
    traits = GemmTraits.new(multiply=MULTIPLY, word_bytes=word.itemsize, group=group_of(word))
    with tracing(None, cpu_features()):  # these only ask about the CPU
        traits.lanes, traits.reads_ragged = register_lanes(word), has_masks(word)
        traits.panel = products.panel_width(word)
    for k, dtype in enumerate(operands):
        traits.holds_words[k] = dtype == word
    return traits


class GemmDispatcher(Dispatcher):
    array_inputs = 2

    def __init__(self, op: Interface) -> None:
        super().__init__(op.name, op.inputs, len(op.params))
        self.op = op

    def _word(self, inputs: Sequence[OperandType]) -> DType:
        return arithmetic_type(self.op.result_dtype(inputs))

    def driver(self) -> int:
        return gemm_driver

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> OverloadFacts:
        word, stored = self._word(inputs), array_facts(self.op, inputs, out, self.op.flops).out
        cost = PICOSECONDS_PER_BYTE_MULTIPLIED * word.itemsize // group_of(word)
        return OverloadFacts(stored, cost, traits=_traits(word, [stored, *inputs]))

    def compile(self, request: KernelRequest) -> int:
        word, out = self._word(request.inputs), request.out
        left, right = (np.dtype(kind) for kind in request.inputs)
        if request.variant & SWAPPED:
            left, right = right, left
        # Each step's writer, and the one dtype besides the word's that its code depends on.
        kernels: dict[GemmVariant, tuple[Callable[..., None], DType]] = {
            GemmVariant.PACK_LEFT: (
                Packer(left, word, is_right=False, to_panels=False).write,
                left,
            ),
            GemmVariant.PACK_PANELS: (
                Packer(right, word, is_right=True, to_panels=True).write,
                right,
            ),
            GemmVariant.PACK_COLUMNS: (
                Packer(right, word, is_right=True, to_panels=False).write,
                right,
            ),
            GemmVariant.TILES: (partial(products.write_tiles, word, word), word),
            GemmVariant.CONVERTING_TILES: (partial(products.write_tiles, word, right), right),
            GemmVariant.DOTS: (partial(products.write_dots, word), word),
            GemmVariant.FINISH: (partial(products.write_finish, word, out), out),
            GemmVariant.CARRY: (partial(products.write_carry, word), word),
            GemmVariant.FINISH_TOTALS: (partial(products.write_finish, total_type(word), out), out),
        }
        step = GemmVariant(request.variant & ~SWAPPED)
        write, other = kernels[step]
        return traced_address(f"gemm_{step.name.lower()}_{type_names(word, other)}", write)

    def remedy(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        alpha, beta = options.numbers
        if beta and out is None:
            raise ValueError(f"{self.name}: beta scales what out holds, so it needs an out")
        given = f"{alpha} and {beta}"
        raise ValueError(
            f"{self.name}: for int8, alpha and beta must fit int32 exactly, not {given}"
        )

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        scales = CallOptions(self.op.checked_params(params).values())
        return self.bound([native_array(x) for x in inputs], out, scales)

    @cached_property
    def function(self) -> Callable[..., Any]:
        def function(a: Any, b: Any, out: Any = None, *, alpha: Any = 1.0, beta: Any = 0.0) -> Any:
            return self.repeater([a, b], out, {"alpha": alpha, "beta": beta})(1)

        return builtin(self.op, function, self.table)

"""The compiled kernels of the matrix product."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import Array, DType, OperandType, arithmetic_type
from qrun.kernels.loops.gemm import layout as gemm
from qrun.kernels.loops.gemm.kernel import products as gemm_kernels
from qrun.kernels.loops.gemm.kernel.packing import Packer, group_of
from qrun.kernels.loops.reduce.kernel.folds import total_type
from qrun.kernels.records.op import BuiltinOp
from qrun.kernels.runtime.dispatcher import CallOptions, Dispatch, Facts, array_facts, type_names
from qrun.kernels.runtime.layout import Status
from qrun.kernels.vector.memory import has_masks
from qrun.kernels.vector.trace import tracing
from qrun.kernels.vector.values import register_lanes
lazy from qrun.kernels.loops.gemm.driver.matmul import BLOCKING_ADDRESS
lazy from qrun.kernels.runtime.compiler import cpu_features, traced_address

PICOSECONDS_PER_BYTE_MULTIPLIED = 2


class GemmDispatch(Dispatch):
    front, array_inputs = "gemm", 2

    def __init__(self, op: BuiltinOp) -> None:
        super().__init__(op.name, op.inputs)
        self.op = op

    def _word(self, inputs: Sequence[OperandType]) -> DType:
        return arithmetic_type(self.op.result_dtype(inputs))

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> Facts:
        word, stored = self._word(inputs), array_facts(self.op, inputs, out, output_share=1).out
        return Facts(stored, PICOSECONDS_PER_BYTE_MULTIPLIED * word.itemsize // group_of(word))

    def compile(self, inputs: Sequence[OperandType], out: DType, variant: int) -> int:
        word, (left, right) = self._word(inputs), (np.dtype(kind) for kind in inputs)
        if not variant:
            return self._traits(word, out, left, right)
        if variant & gemm.SWAPPED:
            left, right = right, left
        # Each with the one dtype besides the word's that shapes its code.
        kernels: dict[int, tuple[Callable[..., None], DType]] = {
            gemm.PACK_LEFT: (Packer(left, word, is_right=False, to_panels=False).write, left),
            gemm.PACK_PANELS: (Packer(right, word, is_right=True, to_panels=True).write, right),
            gemm.PACK_COLUMNS: (Packer(right, word, is_right=True, to_panels=False).write, right),
            gemm.TILES: (partial(gemm_kernels.write_tiles, word, word), word),
            gemm.CONVERTING_TILES: (partial(gemm_kernels.write_tiles, word, right), right),
            gemm.DOTS: (partial(gemm_kernels.write_dots, word), word),
            gemm.FINISH: (partial(gemm_kernels.write_finish, word, out), out),
            gemm.CARRY: (partial(gemm_kernels.write_carry, word), word),
            gemm.FINISH_TOTALS: (partial(gemm_kernels.write_finish, total_type(word), out), out),
        }
        step = variant & ~gemm.SWAPPED
        write, other = kernels[step]
        return traced_address(f"gemm_{step}_{type_names(word, other)}", write)

    def _traits(self, word: DType, *operands: DType) -> int:
        traits = (ctypes.c_int64 * gemm.TRAIT_WORDS)()
        self._alive.append(traits)
        traits[gemm.BLOCKING] = BLOCKING_ADDRESS
        traits[gemm.WORD_BYTES], traits[gemm.GROUP] = word.itemsize, group_of(word)
        with tracing(None, cpu_features()):
            traits[gemm.LANES], traits[gemm.READS_RAGGED] = register_lanes(word), has_masks(word)
            traits[gemm.PANEL] = gemm_kernels.panel_width(word)
        for k, dtype in enumerate(operands):
            traits[gemm.IS_WORDS + k] = dtype == word
        return ctypes.addressof(traits)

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

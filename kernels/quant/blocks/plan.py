"""The compiled kernels of one op on one format."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, FLOAT64, Array, DType, OperandType, is_number
from qrun.kernels.loops.reduce.kernel.loop import write_sum_of_partials
from qrun.kernels.quant.blocks.format import (
    BlockFormat,
    CodeDescent,
    LevelSearch,
    PeakSearch,
    Rounding,
    SpanSearch,
)
from qrun.kernels.quant.blocks.formats import partner_of
from qrun.kernels.quant.dense import copy, dense
from qrun.kernels.runtime.dispatcher import CallOptions, Dispatch, Facts, native_array, type_names
from qrun.kernels.runtime.layout import DIRECT, FROM_PARTIALS, Status
lazy from qrun.kernels.quant.blocks.kernel import convert as kernels
lazy from qrun.kernels.quant.blocks.kernel import dot as dot_kernel
lazy from qrun.kernels.runtime.compiler import traced_address

Kind = Literal["quantize", "dequantize", "vec_dot"]
BYTE = np.dtype(np.uint8)
# Picoseconds a value, roughly.
QUANTIZE_COSTS = {
    Rounding: 30,
    SpanSearch: 2000,
    PeakSearch: 1000,
    CodeDescent: 500,
    LevelSearch: 200,
}
USUAL_COSTS = {"quantize": 60, "dequantize": 25, "vec_dot": 15}


class BlockDispatch(Dispatch):
    front = "block"

    def __init__(self, kind: Kind, format: BlockFormat) -> None:
        self.kind, self.format = kind, format
        plain, packed = (FLOAT32, format.values), (BYTE, format.bytes)
        # Each operand's dtype and elements per block, the output first.
        if kind == "vec_dot":
            self.operands = [(FLOAT32, 0), packed, (BYTE, partner_of(format).bytes)]
        else:
            self.operands = [packed, plain] if kind == "quantize" else [plain, packed]
        super().__init__(kind, len(self.operands) - 1)

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> Facts:
        dtypes, lengths = zip(*self.operands, strict=True)
        is_convertible = self.kind == "quantize" and is_number(np.dtype(inputs[0]))
        if not is_convertible and list(inputs) != list(dtypes[1:]):
            raise TypeError(f"{self.name} takes {dtypes[1]}, not {', '.join(map(str, inputs))}")
        if out is not None and out != dtypes[0]:
            raise TypeError(f"{self.name}: out must be {dtypes[0]}, not {out}")
        cost = USUAL_COSTS[self.kind]
        if self.kind == "quantize":
            cost = QUANTIZE_COSTS.get(type(self.format.rule), cost)
        return Facts(dtypes[0], cost * self.format.values, block_lengths=lengths)

    def compile(self, inputs: Sequence[OperandType], out: DType, variant: int) -> int:
        if variant == FROM_PARTIALS:
            return traced_address("sum_of_partials", write_sum_of_partials)
        writers: dict[str, Callable[..., None]] = {
            "quantize": partial(kernels.write_quantize, self.format, np.dtype(inputs[0])),
            "dequantize": partial(kernels.write_dequantize, self.format),
            "vec_dot": partial(
                dot_kernel.write_dot, self.format, out if variant == DIRECT else FLOAT64
            ),
        }
        name = f"{self.kind}_{self.format.name}_{type_names(*inputs)}_{variant}"
        return traced_address(name, writers[self.kind])

    def remedy(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        inputs[:] = [dense(x) for x in inputs]
        if out is None or out.flags.c_contiguous:
            return None
        return copy(self.repeater(inputs, np.empty(out.shape, out.dtype), options)(1), out)

    def misfit(self, inputs: list[Any], out: Array | None) -> str:
        if not all(x.ndim for x in inputs):
            return "an input must have at least one axis"
        lengths = [x.shape[-1] for x in inputs]
        if self.kind == "quantize":
            self.format.packed_length(lengths[0])
        else:
            values = self.format.unpacked_length(lengths[0])
            if self.kind == "vec_dot":
                partner = partner_of(self.format)
                if lengths[1] != (wanted := partner.packed_length(values)):
                    needs = f"{wanted} bytes of {partner.name} beside them, not {lengths[1]}"
                    return f"{values} values of {self.format.name} need {needs}"
        return super().misfit(inputs, out)

    def as_operand(self, value: Any) -> Array:
        """Packed blocks may be any buffer of bytes."""
        if isinstance(value, bytes | bytearray | memoryview):
            return np.frombuffer(value, BYTE)
        return native_array(value)


dispatch_for = cache(BlockDispatch)

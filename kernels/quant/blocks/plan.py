"""The functions on packed blocks. Each has a dispatcher for each format."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from qrun.kernels.core.arguments import native_array
from qrun.kernels.core.call import Repeater
from qrun.kernels.core.dtypes import FLOAT32, FLOAT64, UINT8, Array, DType, OperandType, is_number
from qrun.kernels.core.interface import Params
from qrun.kernels.loops.reduce.kernel.loop import write_sum_of_partials
from qrun.kernels.quant.blocks.format import (
    BlockFormat,
    CodeDescent,
    LevelSearch,
    PeakSearch,
    Rounding,
    SpanSearch,
)
from qrun.kernels.quant.blocks.formats import find_format, partner_of
from qrun.kernels.quant.dense import copy, dense
from qrun.kernels.runtime.compiler import traced_address
from qrun.kernels.runtime.dispatcher import (
    CallOptions,
    Dispatcher,
    KernelRequest,
    OverloadFacts,
    type_names,
)
from qrun.kernels.runtime.layout import Stage, Status
lazy from qrun.kernels.quant.blocks.driver import block_driver
lazy from qrun.kernels.quant.blocks.kernel.convert import write_dequantize, write_quantize
lazy from qrun.kernels.quant.blocks.kernel.dot import write_dot

type Kind = Literal["quantize", "dequantize", "vec_dot"]
# Picoseconds a value, roughly.
QUANTIZE_COSTS = {
    Rounding: 30,
    SpanSearch: 2000,
    PeakSearch: 1000,
    CodeDescent: 500,
    LevelSearch: 200,
}
USUAL_COSTS = {"quantize": 60, "dequantize": 25, "vec_dot": 15}


class BlockDispatcher(Dispatcher):
    def __init__(self, kind: Kind, format: BlockFormat) -> None:
        self.kind, self.format = kind, format
        plain, packed = (FLOAT32, format.values), (UINT8, format.bytes)
        # Each operand's dtype and elements per block, the output first.
        if kind == "vec_dot":
            self.operands = [(FLOAT32, 0), packed, (UINT8, partner_of(format).bytes)]
        else:
            self.operands = [packed, plain] if kind == "quantize" else [plain, packed]
        super().__init__(kind, len(self.operands) - 1)

    def driver(self) -> int:
        return block_driver

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> OverloadFacts:
        dtypes, lengths = zip(*self.operands, strict=True)
        is_convertible = self.kind == "quantize" and is_number(np.dtype(inputs[0]))
        if not is_convertible and list(inputs) != list(dtypes[1:]):
            raise TypeError(f"{self.name} takes {dtypes[1]}, not {', '.join(map(str, inputs))}")
        if out is not None and out != dtypes[0]:
            raise TypeError(f"{self.name}: out must be {dtypes[0]}, not {out}")
        cost = USUAL_COSTS[self.kind]
        if self.kind == "quantize":
            cost = QUANTIZE_COSTS.get(type(self.format.rule), cost)
        return OverloadFacts(dtypes[0], cost * self.format.values, block_lengths=lengths)

    def compile(self, request: KernelRequest) -> int:
        inputs, out, _, stage, _ = request
        if stage == Stage.FROM_PARTIALS:
            return traced_address("sum_of_partials", write_sum_of_partials)
        writers: dict[str, Callable[..., None]] = {
            "quantize": partial(write_quantize, self.format, np.dtype(inputs[0])),
            "dequantize": partial(write_dequantize, self.format),
            "vec_dot": partial(write_dot, self.format, out if stage == Stage.DIRECT else FLOAT64),
        }
        name = f"{self.kind}_{self.format.name}_{type_names(*inputs)}_{stage}"
        return traced_address(name, writers[self.kind])

    def remedy(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        """Some operand is not contiguous."""
        inputs[:] = [dense(x) for x in inputs]
        if out is None or out.flags.c_contiguous:
            return None
        return copy(self.bound(inputs, np.empty(out.shape, out.dtype), options)(1), out)

    def shape_mismatch(self, inputs: list[Any], out: Array | None) -> str:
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
        return super().shape_mismatch(inputs, out)

    def repeater(self, inputs: Sequence[Any], out: Any) -> Repeater:
        return self.bound([_as_array(x) for x in inputs], out, CallOptions())


def _as_array(value: Any) -> Array:
    """Packed blocks may be any buffer of bytes."""
    if isinstance(value, bytes | bytearray | memoryview):
        return np.frombuffer(value, UINT8)
    return native_array(value)


_dispatcher = cache(BlockDispatcher)


class DispatchersByFormat:
    """Those of one function. With `to_partner`, it works on the partner of the given format."""

    def __init__(self, kind: Kind, to_partner: bool = False) -> None:
        self.kind, self.to_partner = kind, to_partner
        self.tables: dict[str, int] = {}  # for the binder, by each spelling that a caller has used
        self._known: dict[str, BlockDispatcher] = {}

    def __getitem__(self, name: str) -> BlockDispatcher:
        if name not in self._known:
            format = find_format(name)
            self._known[name] = _dispatcher(
                self.kind, partner_of(format) if self.to_partner else format
            )
            self.tables[name] = self._known[name].table.address
        return self._known[name]

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        return self[params["format"]].repeater(inputs, out)

"""The records of ops on ggml's block formats.

In a suite, shapes count values, and operands are packed off the clock.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, FLOATS, UINT8, Array, DType, OperandType, Shape
from qrun.kernels.core.interface import Params
from qrun.kernels.quant.blocks import reference
from qrun.kernels.quant.blocks.format import BlockFormat
from qrun.kernels.quant.blocks.formats import find_format, format_name, partner_of
from qrun.kernels.records.op import HUGE, REQUIRED, BuiltinOp, Exact, RoundTrip

SAMPLE = 2**16  # values; NumPy takes long over the searches


@dataclass(frozen=True, kw_only=True, eq=False)
class BlockOp(BuiltinOp):
    dtypes: Sequence[str] = ("float32",)
    params: Params = field(default_factory=lambda: {"format": REQUIRED})
    # For building and decoding large operands, where the reference would take minutes.
    pack: Callable[[Array, BlockFormat], Array] = reference.quantize
    unpack: Callable[[Array, BlockFormat], Array] = reference.dequantize
    ulps: float = 0
    has_plain_operands = False
    scheme_params: ClassVar[Sequence[str]] = ("format",)

    def checked_params(self, given: Params) -> dict[str, Any]:
        return {"format": format_name(given["format"])}

    def format(self, params: Params) -> BlockFormat:
        return find_format(params["format"])

    def bits_per_value(self, params: Params, shape: Shape = ()) -> float:
        return self.format(params).bits_per_value

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return FLOAT32


def _row_length(shape: Shape, format: BlockFormat) -> int:
    if not shape:
        raise ValueError("an input must have at least one axis")
    return format.packed_length(shape[-1])


def _some_blocks(format: BlockFormat, values: int, may_sample: bool) -> Array | None:
    """In a large array, the numbers of evenly spaced blocks from the first to the last."""
    blocks = np.linspace(0, values // format.values - 1, SAMPLE // format.values).astype(int)
    return blocks if may_sample and values > 2 * SAMPLE else None


def _within(blocks: Array | None, length: int, shape: Shape) -> Any:
    """The indices of these blocks, in an array where each has so many elements."""
    if blocks is None:
        return ...
    return np.unravel_index((blocks[:, None] * length + np.arange(length)).ravel(), shape)


@dataclass(frozen=True, kw_only=True, eq=False)
class Quantizing(BlockOp):
    dtypes: Sequence[str] = FLOATS

    encodes = True

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return UINT8

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        return *shapes[0][:-1], _row_length(shapes[0], self.format(params))

    def bytes_per_value(self, params: Params) -> dict[int, float]:
        return {0: self.bits_per_value(params) / 8}

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> RoundTrip:
        (x,), format = inputs, self.format(params)
        blocks = _some_blocks(format, x.size, may_sample)
        values, shape = (
            _within(blocks, format.values, x.shape),
            self.result_shape([x.shape], params),
        )
        usual = reference.quantize(x[values], format)

        def decode(packed: Any) -> Array:
            if (np.shape(packed), np.asarray(packed).dtype) != (shape, UINT8):
                raise ValueError(f"the result must be uint8 of shape {shape}")
            return self.unpack(np.asarray(packed), format)

        return RoundTrip(
            x,
            decode,
            lambda packed: np.array_equal(packed[_within(blocks, format.bytes, shape)], usual),
            lambda: [reference.dequantize(usual, format)],
            values,
        )


class PartnerQuantizing(Quantizing):
    scheme_params = ()

    def format(self, params: Params) -> BlockFormat:
        return partner_of(super().format(params))


@dataclass(frozen=True, kw_only=True, eq=False)
class Dequantizing(BlockOp):
    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        _row_length(shapes[0], self.format(params))
        return shapes[0]

    def bytes_per_value(self, params: Params) -> dict[int, float]:
        return {1: self.bits_per_value(params) / 8}

    def prepare(self, values: list[Any], params: Params) -> list[Any]:
        return [self.pack(values[0], self.format(params))]

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        (packed,), format = inputs, self.format(params)
        shape = (*packed.shape[:-1], format.unpacked_length(packed.shape[-1]))
        blocks = _some_blocks(format, math.prod(shape), may_sample)
        values = reference.dequantize(packed[_within(blocks, format.bytes, packed.shape)], format)
        return Exact(values, np.abs(values), _within(blocks, format.values, shape))


@dataclass(frozen=True, kw_only=True, eq=False)
class DotProduct(BlockOp):
    packs_vector: bool = False  # whether the function packs its second input itself, on the clock

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        first, second = shapes
        _row_length(first, partner_of(self.format(params)))
        _row_length(first, self.format(params))
        if self.packs_vector and (len(first), second) != (2, first[1:]):
            raise ValueError(f"{self.name} takes a matrix and a vector, as in MxK/K")
        if second not in (first, first[-1:]):
            raise ValueError("the second input must have the first's shape, or be one row")
        return first[:-1]

    def bytes_per_value(self, params: Params) -> dict[int, float]:
        format = self.format(params)
        return {0: 0, 1: format.bits_per_value / 8, 2: partner_of(format).bits_per_value / 8}

    def prepare(self, values: list[Any], params: Params) -> list[Any]:
        (x, y), format = values, self.format(params)
        return [self.pack(x, format), y if self.packs_vector else self.pack(y, partner_of(format))]

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        (packed, other), format = inputs, self.format(params)
        other = reference.quantize(other, partner_of(format)) if self.packs_vector else other
        rows = len(packed) if packed.ndim == 2 and other.ndim == 1 else 0
        count = HUGE // max(1, format.unpacked_length(packed.shape[-1])) + 2
        pick: Any = (
            (np.linspace(0, rows - 1, count).astype(int),) if may_sample and rows > count else ...
        )
        return Exact(*reference.dot(packed[pick], other, format), pick)

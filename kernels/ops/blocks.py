"""Ops on ggml's block formats. In a suite, shapes count values, and packing is off the clock."""

import inspect
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, FLOATS, Array, DType, OperandType, Shape
from qrun.kernels.quant.blocks import reference
from qrun.kernels.quant.blocks.format import BlockFormat
from qrun.kernels.quant.blocks.formats import find_format, format_name, partner_of
from qrun.kernels.quant.blocks.plan import BYTE, BlockDispatch, Kind, dispatch_for
from qrun.kernels.records.op import HUGE, REQUIRED, BuiltinOp, Exact, Params, Repeater, RoundTrip
from qrun.kernels.runtime.builtin import builtin
from qrun.kernels.runtime.dispatcher import CallOptions

SAMPLE = 2**16  # values; NumPy takes long over the searches


# For each kind of kernel, and for the partner's, the tables of the formats as callers spell them.
TABLES: defaultdict[tuple[Kind, bool], dict[str, int]] = defaultdict(dict)


@lru_cache(maxsize=256)
def _dispatch(kind: Kind, name: str, to_partner: bool = False) -> BlockDispatch:
    format = find_format(name)
    dispatch = dispatch_for(kind, partner_of(format) if to_partner else format)
    TABLES[kind, to_partner][name] = dispatch.table
    return dispatch


def _repeater(dispatch: BlockDispatch, inputs: Sequence[Any], out: Any) -> Repeater:
    return dispatch.repeater([dispatch.as_operand(x) for x in inputs], out, CallOptions())


def _function(kind: Kind, to_partner: bool = False) -> Callable[..., Any]:
    def function(x: Any, format: str, out: Any = None) -> Any:
        return _repeater(_dispatch(kind, format, to_partner), [x], out)(1)

    return function


_quantize, _quantize_dot = _function("quantize"), _function("quantize", to_partner=True)
_dequantize = _function("dequantize")


def _vec_dot(packed: Any, other: Any, format: str, out: Any = None) -> Any:
    return _repeater(_dispatch("vec_dot", format), [packed, other], out)(1)


def _matvec(packed: Any, x: Any, format: str, out: Any = None) -> Any:
    vector = QUANTIZE_DOT.function(x, format)
    if vector.ndim != 1:
        raise ValueError(f"matvec: x must be a vector, not of shape {np.shape(x)}")
    return VEC_DOT.function(packed, vector, format, out)


@dataclass(frozen=True, kw_only=True, eq=False)
class BlockOp(BuiltinOp):
    dtypes: Sequence[str] = ("float32",)
    flops: int = 0
    params: Params = field(default_factory=lambda: {"format": REQUIRED})
    public: Callable[..., Any]
    tables: dict[str, int] | None = None  # if `public` is one call of a kernel
    ulps: float = 0
    has_plain_operands = False
    scheme_params: ClassVar[Sequence[str]] = ("format",)

    @cached_property
    def function(self) -> Callable[..., Any]:
        if self.tables is None:
            return self.published(self.public)
        return builtin(self, self.public, inspect.signature(self.public), self.tables)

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
    to_partner = False

    def format(self, params: Params) -> BlockFormat:
        return _dispatch("quantize", params["format"], self.to_partner).format

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return BYTE

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        return *shapes[0][:-1], _row_length(shapes[0], self.format(params))

    def bytes_per_value(self, params: Params) -> dict[int, float]:
        return {0: self.bits_per_value(params) / 8}

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        return _repeater(_dispatch("quantize", params["format"], self.to_partner), inputs, out)

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> RoundTrip:
        (x,), format = inputs, self.format(params)
        blocks = _some_blocks(format, x.size, may_sample)
        values, shape = (
            _within(blocks, format.values, x.shape),
            self.result_shape([x.shape], params),
        )
        usual = reference.quantize(x[values], format)

        def decode(packed: Any) -> Array:
            if (np.shape(packed), np.asarray(packed).dtype) != (shape, BYTE):
                raise ValueError(f"the result must be uint8 of shape {shape}")
            return np.asarray(_dequantize(packed, format.name))

        return RoundTrip(
            x,
            decode,
            lambda packed: np.array_equal(packed[_within(blocks, format.bytes, shape)], usual),
            lambda: [reference.dequantize(usual, format)],
            values,
        )


class PartnerQuantizing(Quantizing):
    to_partner = True
    scheme_params = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Dequantizing(BlockOp):
    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        _row_length(shapes[0], self.format(params))
        return shapes[0]

    def bytes_per_value(self, params: Params) -> dict[int, float]:
        return {1: self.bits_per_value(params) / 8}

    def prepare(self, values: list[Any], params: Params) -> list[Any]:
        return [_quantize(values[0], **params)]

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        return _repeater(_dispatch("dequantize", params["format"]), inputs, out)

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        (packed,), format = inputs, self.format(params)
        shape = (*packed.shape[:-1], format.unpacked_length(packed.shape[-1]))
        blocks = _some_blocks(format, math.prod(shape), may_sample)
        values = reference.dequantize(packed[_within(blocks, format.bytes, packed.shape)], format)
        return Exact(values, np.abs(values), _within(blocks, format.values, shape))


def _dot_reference(packed: Array, other: Array, format: str) -> Array:
    return reference.dot(packed, other, find_format(format))[0].astype(FLOAT32)


@dataclass(frozen=True, kw_only=True, eq=False)
class Dot(BlockOp):
    packs_vector: bool = False  # on the clock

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
        x, y = values
        return [_quantize(x, **params), y if self.packs_vector else _quantize_dot(y, **params)]

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        (packed, other), name = inputs, params["format"]
        if not self.packs_vector:
            return _repeater(_dispatch("vec_dot", name), inputs, out)
        vector = _quantize_dot(other, name)
        pack = _repeater(_dispatch("quantize", name, True), [other], vector)
        multiply = _repeater(_dispatch("vec_dot", name), [packed, vector], out)
        return lambda count: (pack(count), multiply(count))[1]

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        (packed, other), format = inputs, self.format(params)
        other = reference.quantize(other, partner_of(format)) if self.packs_vector else other
        rows = len(packed) if packed.ndim == 2 and other.ndim == 1 else 0
        count = HUGE // max(1, format.unpacked_length(packed.shape[-1])) + 2
        pick: Any = (
            (np.linspace(0, rows - 1, count).astype(int),) if may_sample and rows > count else ...
        )
        return Exact(*reference.dot(packed[pick], other, format), pick)


QUANTIZE = Quantizing(
    name="quantize",
    summary="Rows packed into ggml's blocks, or an affine scheme's codes",
    inputs=1,
    public=_quantize,
    tables=TABLES["quantize", False],
    reference=lambda x, format: reference.quantize(x, find_format(format)),
)
DEQUANTIZE = Dequantizing(
    name="dequantize",
    summary="The float32 values that those stand for",
    inputs=1,
    public=_dequantize,
    tables=TABLES["dequantize", False],
    reference=lambda packed, format: reference.dequantize(packed, find_format(format)),
)
QUANTIZE_DOT = PartnerQuantizing(
    name="quantize_dot",
    summary="quantize, to the partner of the format",
    inputs=1,
    public=_quantize_dot,
    tables=TABLES["quantize", True],
    reference=lambda x, format: reference.quantize(x, partner_of(find_format(format))),
)
VEC_DOT = Dot(
    name="vec_dot",
    summary="The dot product of a packed row and one in its partner format",
    inputs=2,
    public=_vec_dot,
    tables=TABLES["vec_dot", False],
    ulps=16,
    reference=_dot_reference,
)
MATVEC = Dot(
    name="matvec",
    summary="A packed matrix times a float32 vector, which is first packed as its partner",
    inputs=2,
    public=_matvec,
    packs_vector=True,
    ulps=16,
    reference=lambda packed, x, format: _dot_reference(
        packed, reference.quantize(x, partner_of(find_format(format))), format
    ),
)

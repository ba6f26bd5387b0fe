"""`quantize` and `dequantize`, which take both kinds of format, and the other ops on formats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from qrun.kernels.core.dtypes import DType, OperandType, Shape
from qrun.kernels.ops import affine, blocks
from qrun.kernels.quant.affine import quantized, reference
from qrun.kernels.quant.affine.encoding import Quantized
from qrun.kernels.quant.affine.targets import TARGETS
from qrun.kernels.quant.blocks.formats import format_name
from qrun.kernels.records.op import BuiltinOp, Exact, Params, Repeater, RoundTrip, register

_quantize_blocks, _dequantize_blocks = blocks.QUANTIZE.public, blocks.DEQUANTIZE.public


@lru_cache(maxsize=256)
def _is_affine(format: Any) -> bool:
    return format_name(format) in TARGETS


def quantize(x: Any, format: str, out: Any = None, **options: Any) -> Any:
    if _is_affine(format):
        return quantized.quantize(x, format, out, **options)
    if options:
        raise TypeError(f"quantize: {format} takes no {' or '.join(options)}")
    return _quantize_blocks(x, format, out)


def dequantize(packed: Any, format: str | None = None, out: Any = None) -> Any:
    if type(packed) is Quantized:
        if format is not None and format_name(format) != packed.format:
            raise ValueError(f"dequantize: these values are {packed.format}, not {format}")
        return quantized.dequantize(packed, out)
    if format is None or _is_affine(format):
        raise TypeError("dequantize takes a Quantized value, or packed blocks and their format")
    return _dequantize_blocks(packed, format, out)


@dataclass(frozen=True, kw_only=True, eq=False)
class ByFormat(BuiltinOp):
    """One name for two records, of which the format picks one."""

    on_blocks: BuiltinOp
    on_schemes: affine.AffineOp

    takes_axis = True
    has_plain_operands = False
    scheme_params = affine.AffineOp.scheme_params

    def variant(self, params: Params) -> BuiltinOp:
        return self.on_schemes if _is_affine(params.get("format", "int8")) else self.on_blocks

    @cached_property
    def function(self) -> Callable[..., Any]:
        return self.on_blocks.function

    def checked_params(self, given: Params) -> dict[str, Any]:
        return self.variant(given).checked_params(given)

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        return self.variant(params).repeater(inputs, out, params)

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return self.on_blocks.result_dtype(inputs)

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        return self.variant(params).result_shape(shapes, params)

    def oracle(
        self, inputs: Sequence[Any], params: Params, may_sample: bool = False
    ) -> Exact | RoundTrip:
        return self.variant(params).oracle(inputs, params, may_sample)


def _by_format(on_blocks: blocks.BlockOp, on_schemes: affine.AffineOp) -> BuiltinOp:
    return ByFormat(
        name=on_blocks.name,
        summary=on_blocks.summary,
        inputs=1,
        dtypes=on_blocks.dtypes,
        reference=on_blocks.reference,
        flops=0,
        ulps=0,
        params=on_schemes.params,
        on_blocks=replace(on_blocks, public=on_schemes.public),
        on_schemes=on_schemes,
    )


for _op in (
    _by_format(
        blocks.QUANTIZE,
        affine.AffineQuantizing(name="quantize", public=quantize, reference=reference.quantize),
    ),
    _by_format(
        blocks.DEQUANTIZE,
        affine.AffineDequantizing(
            name="dequantize",
            dtypes=("float32",),
            public=dequantize,
            reference=lambda value, **_: reference.dequantize(value),
        ),
    ),
    blocks.QUANTIZE_DOT,
    blocks.VEC_DOT,
    blocks.MATVEC,
    affine.OBSERVE,
):
    register(_op)

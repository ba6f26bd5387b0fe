"""`quantize` and `dequantize`, which take both kinds of format, and the other ops on blocks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qrun.kernels.core.call import Repeater
from qrun.kernels.core.dtypes import FLOAT32, Array
from qrun.kernels.core.interface import Params
from qrun.kernels.ops.catalogue import PlainFunction, no_compiled_loop, register
from qrun.kernels.quant.affine import quantized
from qrun.kernels.quant.affine import reference as affine_reference
from qrun.kernels.quant.affine.encoding import Quantized
from qrun.kernels.quant.blocks import reference
from qrun.kernels.quant.blocks.format import BlockFormat
from qrun.kernels.quant.blocks.formats import find_format, format_name, is_affine, partner_of
from qrun.kernels.quant.blocks.plan import DispatchersByFormat
from qrun.kernels.records.affine import AffineDequantizing, AffineQuantizing
from qrun.kernels.records.blocks import Dequantizing, DotProduct, PartnerQuantizing, Quantizing
from qrun.kernels.records.by_format import by_format
from qrun.kernels.records.op import BuiltinOp
from qrun.kernels.runtime.builtin import builtin, published
from qrun.kernels.runtime.requirements import why_no_kernels

PACKERS = DispatchersByFormat("quantize")
PARTNER_PACKERS = DispatchersByFormat("quantize", to_partner=True)
UNPACKERS = DispatchersByFormat("dequantize")
MULTIPLIERS = DispatchersByFormat("vec_dot")


def quantize(x: Any, format: str, out: Any = None, **options: Any) -> Any:
    if is_affine(format):
        return quantized.quantize(x, format, out, **options)
    if options:
        raise TypeError(f"quantize: {format} takes no {' or '.join(options)}")
    return PACKERS[format].repeater([x], out)(1)


def dequantize(packed: Any, format: str | None = None, out: Any = None) -> Any:
    if type(packed) is Quantized:
        if format is not None and format_name(format) != packed.format:
            raise ValueError(f"dequantize: these values are {packed.format}, not {format}")
        return quantized.dequantize(packed, out)
    if format is None or is_affine(format):
        raise TypeError("dequantize takes a Quantized value, or packed blocks and their format")
    return UNPACKERS[format].repeater([packed], out)(1)


def quantize_dot(x: Any, format: str, out: Any = None) -> Any:
    return PARTNER_PACKERS[format].repeater([x], out)(1)


def vec_dot(packed: Any, other: Any, format: str, out: Any = None) -> Any:
    return MULTIPLIERS[format].repeater([packed, other], out)(1)


def matvec(packed: Any, x: Any, format: str, out: Any = None) -> Any:
    vector = _public_quantize_dot(x, format)
    if vector.ndim != 1:
        raise ValueError(f"matvec: x must be a vector, not of shape {np.shape(x)}")
    return _public_vec_dot(packed, vector, format, out)


def _matvec_repeater(inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
    packed, x = inputs
    vector = quantize_dot(x, params["format"])
    pack = PARTNER_PACKERS.repeater([x], vector, params)
    multiply = MULTIPLIERS.repeater([packed, vector], out, params)
    return lambda count: (pack(count), multiply(count))[1]


def _register(
    record: BuiltinOp, in_python: Callable[..., Any], dispatchers: DispatchersByFormat
) -> Callable[..., Any]:
    def repeater(inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        make = no_compiled_loop if is_affine(params["format"]) else dispatchers.repeater
        return make(inputs, out, params)

    return register(record, PlainFunction(builtin(record, in_python, dispatchers.tables), repeater))


# Suites build and decode operands with the kernels where they can, and else with the references.
def _pack(x: Array, format: BlockFormat) -> Any:
    return reference.quantize(x, format) if why_no_kernels() else quantize(x, format.name)


def _unpack(packed: Array, format: BlockFormat) -> Any:
    if why_no_kernels():
        return reference.dequantize(packed, format)
    return dequantize(packed, format.name)


def _encode(x: Array, **scheme: Any) -> Quantized:
    if why_no_kernels():
        return affine_reference.quantize(x, **scheme)
    return quantized.quantize(x, **scheme)


def _dot_reference(packed: Array, other: Array, format: str) -> Array:
    return reference.dot(packed, other, find_format(format))[0].astype(FLOAT32)


def _partner_reference(x: Array, format: str) -> Array:
    return reference.quantize(x, partner_of(find_format(format)))


QUANTIZE = by_format(
    Quantizing(
        name="quantize",
        summary="Rows packed into ggml's blocks, or an affine scheme's codes",
        inputs=1,
        reference=lambda x, format: reference.quantize(x, find_format(format)),
        unpack=_unpack,
    ),
    AffineQuantizing(name="quantize", reference=affine_reference.quantize),
)
_register(QUANTIZE, quantize, PACKERS)

DEQUANTIZE = by_format(
    Dequantizing(
        name="dequantize",
        summary="The float32 values that those stand for",
        inputs=1,
        reference=lambda packed, format: reference.dequantize(packed, find_format(format)),
        pack=_pack,
    ),
    AffineDequantizing(
        name="dequantize",
        dtypes=("float32",),
        reference=lambda value, **_: affine_reference.dequantize(value),
        quantize=_encode,
    ),
)
_register(DEQUANTIZE, dequantize, UNPACKERS)

QUANTIZE_DOT = PartnerQuantizing(
    name="quantize_dot",
    summary="quantize, to the partner of the format",
    inputs=1,
    reference=_partner_reference,
    unpack=_unpack,
)
_public_quantize_dot = _register(QUANTIZE_DOT, quantize_dot, PARTNER_PACKERS)

VEC_DOT = DotProduct(
    name="vec_dot",
    summary="The dot product of a packed row and one in its partner format",
    inputs=2,
    ulps=16,
    reference=_dot_reference,
    pack=_pack,
)
_public_vec_dot = _register(VEC_DOT, vec_dot, MULTIPLIERS)

MATVEC = DotProduct(
    name="matvec",
    summary="A packed matrix times a float32 vector, which is first packed as its partner",
    inputs=2,
    packs_vector=True,
    ulps=16,
    reference=lambda packed, x, format: _dot_reference(
        packed, _partner_reference(x, format), format
    ),
    pack=_pack,
)
register(MATVEC, PlainFunction(published(MATVEC, matvec), _matvec_repeater))

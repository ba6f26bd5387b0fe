"""The records of `quantize` and `dequantize` for the affine schemes, and of `observe`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, FLOATS, UINT8, Array, DType, OperandType, Shape
from qrun.kernels.core.interface import Params
from qrun.kernels.quant.affine import reference
from qrun.kernels.quant.affine.encoding import Quantized, checked_group, code_shape, granularity
from qrun.kernels.quant.affine.observers import OBSERVER_PARAMS, make_observer, observer_name
from qrun.kernels.quant.affine.targets import find_target
from qrun.kernels.records.op import REQUIRED, BuiltinOp, Exact, RoundTrip

SCHEME_PARAMS = {"format": REQUIRED, "symmetric": False, "observer": "minmax", "group": None}
OBSERVE_PARAMS = {
    "observer": "minmax",
    "target": "int8",
    "symmetric": False,
    "batches": 1,
    "phase": "update",
}
OBSERVER_PARAM_NAMES = tuple(
    dict.fromkeys(name for params in OBSERVER_PARAMS.values() for name in params)
)
PHASES = ("update", "qparams")


def checked_option(name: str, value: Any) -> Any:
    match name:
        case "format" | "target":
            return find_target(value).name
        case "observer":
            return observer_name(value)
        case "group":
            return checked_group(value)
        case "symmetric" if not isinstance(value, bool):
            raise TypeError(f"symmetric must be true or false, not {value!r}")
        case "batches" if type(value) is not int or value < 1:
            raise ValueError(f"batches must be a whole number from 1 up, not {value!r}")
        case "phase" if value not in PHASES:
            raise ValueError(f"phase must be {' or '.join(PHASES)}, not {value!r}")
    for observer, params in OBSERVER_PARAMS.items():
        if name in params:
            return getattr(make_observer(observer, **{name: value}), name)
    return value


@dataclass(frozen=True, kw_only=True, eq=False)
class AffineOp(BuiltinOp):
    inputs: int = 1
    dtypes: Sequence[str] = FLOATS
    ulps: float = 0
    params: Params = field(default_factory=lambda: SCHEME_PARAMS)

    takes_axis = True
    has_plain_operands = False
    scheme_params: ClassVar[Sequence[str]] = tuple(SCHEME_PARAMS)

    def checked_params(self, given: Params) -> dict[str, Any]:
        return {
            **self.params,
            **{name: checked_option(name, value) for name, value in given.items()},
        }

    def scale_shape(self, shape: Shape, params: Params) -> Shape:
        """Raises ValueError where the parameters do not suit the shape or one another."""
        scales = granularity(shape, params.get("axis"), params.get("group")).scales
        make_observer(params["observer"], 0 if scales else None)
        return scales

    def bits_per_value(self, params: Params, shape: Shape = ()) -> float:
        target = find_target(params.get("format") or params["target"])
        if not shape or 0 in shape:
            return target.bits
        per_scale = FLOAT32.itemsize + (not params["symmetric"])
        scales = math.prod(self.scale_shape(shape, params))
        return 8 * (math.prod(code_shape(shape, target)) + per_scale * scales) / math.prod(shape)


def _round_trip(x: Array, usual: Quantized, as_quantized: Callable[[Any], Quantized]) -> RoundTrip:
    def is_same(result: Any) -> bool:
        return all(map(np.array_equal, as_quantized(result)[:3], usual[:3], strict=False))

    def yardsticks() -> list[Array]:
        """Another search for the range may well end nearer to the whole range."""
        plain = reference.quantize(x, usual.format, False, "minmax", usual.group, usual.axis)
        return [reference.dequantize(usual), reference.dequantize(plain)]

    def decode(result: Any) -> Array:
        found = as_quantized(result)
        if (found.codes.shape, found.codes.dtype) != (usual.codes.shape, usual.codes.dtype):
            raise ValueError(f"the codes must be {usual.codes.dtype} of shape {usual.codes.shape}")
        return reference.dequantize(found)

    return RoundTrip(x, decode, is_same, yardsticks, run=max(x.size, 1))


@dataclass(frozen=True, kw_only=True, eq=False)
class AffineQuantizing(AffineOp):
    encodes = True
    takes_out = False

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return UINT8

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        self.scale_shape(shapes[0], params)
        return code_shape(shapes[0], find_target(params["format"]))

    def bytes_per_value(self, params: Params) -> dict[int, float]:
        return {0: self.bits_per_value(params) / 8}

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> RoundTrip:
        usual = reference.quantize(inputs[0], **params)

        def as_quantized(result: Any) -> Quantized:
            if not isinstance(result, tuple) or len(result) < 3:
                raise ValueError("the result must be a tuple of codes, scales and zero points")
            codes, scales, zeros = (np.asarray(part) for part in result[:3])
            if scales.size != usual.scales.size:
                wanted = f"{usual.scales.size} that the case's axes and group call for"
                raise ValueError(f"it gave {scales.size} scales, not the {wanted}")
            scales = scales.reshape(usual.scales.shape)
            zeros = np.broadcast_to(zeros.ravel(), scales.size).reshape(scales.shape)
            return usual._replace(codes=codes, scales=scales, zero_points=zeros)

        return _round_trip(inputs[0], usual, as_quantized)


@dataclass(frozen=True, kw_only=True, eq=False)
class AffineDequantizing(AffineOp):
    quantize: Callable[..., Quantized] = reference.quantize  # for building its operand

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return FLOAT32

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        self.scale_shape(shapes[0], params)
        return shapes[0]

    def bytes_per_value(self, params: Params) -> dict[int, float]:
        return {1: self.bits_per_value(params) / 8}

    def prepare(self, values: list[Any], params: Params) -> list[Any]:
        whole = self.quantize(values[0], **params)
        return [whole.codes, whole]

    def assemble(self, values: Sequence[Any]) -> list[Any]:
        codes, whole = values
        return [whole._replace(codes=codes)]

    def keywords(self, out: Any, params: Params) -> Params:
        return {"out": out}

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        values = reference.dequantize(inputs[0])
        return Exact(values, np.zeros(()))


def batches_of(x: Array, count: int, axis: int | None) -> list[Array]:
    """Cut along the first axis that is not the channels'."""
    if count == 1:
        return [x]
    along = int(axis is not None and axis % x.ndim == 0)
    return [part if part.flags.forc else part.copy() for part in np.array_split(x, count, along)]


def observe_reference(x: Array, axis: int | None = None, **params: Any) -> tuple[Array, Array]:
    taken = {name: params[name] for name in OBSERVER_PARAMS[params["observer"]]}
    rows = [reference.by_channel(part, axis) for part in batches_of(x, params["batches"], axis)]
    target = find_target(params["target"])
    return reference.qparams(rows, params["observer"], target, params["symmetric"], **taken)


@dataclass(frozen=True, kw_only=True, eq=False)
class Observing(AffineOp):
    encodes = True
    takes_out = False
    reduces = True
    scheme_params = ("observer", "target", "symmetric", *OBSERVER_PARAM_NAMES)

    def checked_params(self, given: Params) -> dict[str, Any]:
        params = super().checked_params({n: v for n, v in given.items() if v is not None})
        defaults = OBSERVER_PARAMS[params["observer"]]
        shared = {name: params[name] for name in OBSERVE_PARAMS}
        return shared | {name: params[name] or default for name, default in defaults.items()}

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return FLOAT32

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        scales = self.scale_shape(shapes[0], params)
        if params["batches"] > 1 and len(shapes[0]) == len(scales):
            raise ValueError("there is no axis left to cut into batches")
        return scales

    def bytes_read(self, values: Sequence[Any], params: Params) -> int:
        return super().bytes_read(values, params) if params["phase"] == "update" else 0

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> RoundTrip:
        (x,), target = inputs, find_target(params["target"])
        encode = partial(reference.encode, x, target=target, axis=params.get("axis"), group=None)

        def as_quantized(result: Any) -> Quantized:
            if not isinstance(result, tuple) or len(result) != 2:
                raise ValueError("the result must be a tuple of a scale and a zero point")
            return encode(*(np.asarray(part) for part in result))

        return _round_trip(x, as_quantized(observe_reference(x, **params)), as_quantized)

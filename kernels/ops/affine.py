"""`quantize` and `dequantize` for the affine schemes, and the op `observe`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from qrun.kernels.core.call import Call
from qrun.kernels.core.dtypes import FLOAT32, FLOATS, Array, DType, OperandType, Shape
from qrun.kernels.quant.affine import quantized, reference
from qrun.kernels.quant.affine.encoding import Quantized, checked_group, code_shape, granularity
from qrun.kernels.quant.affine.observers import (
    OBSERVER_PARAMS,
    make_observer,
    observer_name,
)
from qrun.kernels.quant.affine.targets import find_target
from qrun.kernels.quant.blocks.plan import BYTE
from qrun.kernels.records.op import (
    OPS,
    REQUIRED,
    BuiltinOp,
    Exact,
    Params,
    Repeater,
    RoundTrip,
    Unsupported,
)

SCHEME_PARAMS = {"format": REQUIRED, "symmetric": False, "observer": "minmax", "group": None}
OBSERVE_PARAMS = {
    "observer": "minmax",
    "target": "int8",
    "symmetric": False,
    "batches": 1,
    "phase": "update",
}
OBSERVER_PARAM_NAMES = tuple(
    dict.fromkeys(name for own in OBSERVER_PARAMS.values() for name in own)
)
PHASES = ("update", "qparams")


def _checked(name: str, value: Any) -> Any:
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
    for observer, own in OBSERVER_PARAMS.items():
        if name in own:
            return getattr(make_observer(observer, **{name: value}), name)
    return value


@dataclass(frozen=True, kw_only=True, eq=False)
class AffineOp(BuiltinOp):
    inputs: int = 1
    dtypes: Sequence[str] = FLOATS
    flops: int = 0
    ulps: float = 0
    summary: str = ""
    params: Params = field(default_factory=lambda: SCHEME_PARAMS)
    public: Callable[..., Any]

    takes_axis = True
    has_plain_operands = False
    scheme_params: ClassVar[Sequence[str]] = tuple(SCHEME_PARAMS)

    @property
    def function(self) -> Callable[..., Any]:
        return OPS[self.name].function

    def checked_params(self, given: Params) -> dict[str, Any]:
        return {**self.params, **{name: _checked(name, value) for name, value in given.items()}}

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        raise Unsupported("observers and affine schemes cannot be called from a compiled loop")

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
        return quantized.dequantize(as_quantized(result))

    return RoundTrip(x, decode, is_same, yardsticks, run=max(x.size, 1))


@dataclass(frozen=True, kw_only=True, eq=False)
class AffineQuantizing(AffineOp):
    encodes = True
    takes_out = False

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return BYTE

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
    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return FLOAT32

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        self.scale_shape(shapes[0], params)
        return shapes[0]

    def bytes_per_value(self, params: Params) -> dict[int, float]:
        return {1: self.bits_per_value(params) / 8}

    def prepare(self, values: list[Any], params: Params) -> list[Any]:
        whole = quantized.quantize(values[0], **params)
        return [whole.codes, whole]

    def assemble(self, values: Sequence[Any]) -> list[Any]:
        codes, whole = values
        return [whole._replace(codes=codes)]

    def bind(self, inputs: Sequence[Any], out: Any, params: Params) -> Call:
        return Call(self.function, inputs, {"out": out})

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        values = reference.dequantize(inputs[0])
        return Exact(values, np.zeros(()))


def batches_of(x: Array, count: int, axis: int | None) -> list[Array]:
    """Cut along the first axis that is not the channels'."""
    if count == 1:
        return [x]
    along = int(axis is not None and axis % x.ndim == 0)
    return [part if part.flags.forc else part.copy() for part in np.array_split(x, count, along)]


def _feed(update: Callable[[Any], Any], batches: Sequence[Any]) -> None:
    for batch in batches:
        update(batch)


def phase_call(
    phase: str,
    batches: Sequence[Any],
    update: Callable[[Any], Any],
    qparams: Call,
    reset: Callable[[], Any],
) -> Call:
    """One phase of an observer's life. The other is done off the clock."""
    if phase == "qparams":
        _feed(update, batches)
        return qparams
    function, args = (_feed, (update, batches)) if batches[1:] else (update, batches)
    return Call(function, args, reset=reset, result=lambda _: qparams())


def observe(
    x: Any,
    observer: str = "minmax",
    target: str = "int8",
    *,
    symmetric: bool = False,
    batches: int = 1,
    axis: int | None = None,
    **own: Any,
) -> tuple[Any, Any]:
    watcher = make_observer(observer_name(observer), axis, **own)
    _feed(watcher.update, batches_of(np.asanyarray(x), _checked("batches", batches), axis))
    return watcher.qparams(target, symmetric)


def _observe_reference(x: Array, axis: int | None = None, **params: Any) -> tuple[Array, Array]:
    own = {name: params[name] for name in OBSERVER_PARAMS[params["observer"]]}
    rows = [reference.by_channel(part, axis) for part in batches_of(x, params["batches"], axis)]
    target = find_target(params["target"])
    return reference.qparams(rows, params["observer"], target, params["symmetric"], **own)


@dataclass(frozen=True, kw_only=True, eq=False)
class Observing(AffineOp):
    encodes = True
    takes_out = False
    reduces = True
    scheme_params = ("observer", "target", "symmetric", *OBSERVER_PARAM_NAMES)

    @cached_property
    def function(self) -> Callable[..., Any]:
        return self.published(self.public)

    def checked_params(self, given: Params) -> dict[str, Any]:
        params = super().checked_params({n: v for n, v in given.items() if v is not None})
        own = OBSERVER_PARAMS[params["observer"]]
        shared = {name: params[name] for name in OBSERVE_PARAMS}
        return shared | {name: params[name] or default for name, default in own.items()}

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return FLOAT32

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        scales = self.scale_shape(shapes[0], params)
        if params["batches"] > 1 and len(shapes[0]) == len(scales):
            raise ValueError("there is no axis left to cut into batches")
        return scales

    def bytes_read(self, values: Sequence[Any], params: Params) -> int:
        return super().bytes_read(values, params) if params["phase"] == "update" else 0

    def bind(self, inputs: Sequence[Any], out: Any, params: Params) -> Call:
        name, axis = params["observer"], params.get("axis")
        watcher = make_observer(name, axis, **{own: params[own] for own in OBSERVER_PARAMS[name]})
        qparams = Call(watcher.qparams, (params["target"], params["symmetric"]))
        batches = batches_of(inputs[0], params["batches"], axis)
        return phase_call(params["phase"], batches, watcher.update, qparams, watcher.reset)

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> RoundTrip:
        (x,), target = inputs, find_target(params["target"])
        encode = partial(reference.encode, x, target=target, axis=params.get("axis"), group=None)

        def as_quantized(result: Any) -> Quantized:
            if not isinstance(result, tuple) or len(result) != 2:
                raise ValueError("the result must be a tuple of a scale and a zero point")
            return encode(*(np.asarray(part) for part in result))

        return _round_trip(x, as_quantized(_observe_reference(x, **params)), as_quantized)


OBSERVE = Observing(
    name="observe",
    summary="The scale and zero point that an observer finds",
    params=OBSERVE_PARAMS | dict.fromkeys(OBSERVER_PARAM_NAMES),
    public=observe,
    reference=_observe_reference,
)

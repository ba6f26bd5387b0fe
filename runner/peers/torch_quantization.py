"""PyTorch's observers, and its quantized tensors."""

from collections.abc import Callable, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
lazy import torch
lazy from torch.ao.quantization import observer as observers

from qrun.runner.core.kernels import (
    FLOAT32,
    TARGETS,
    Array,
    Call,
    Params,
    Target,
    Unsupported,
    batches_of,
    phase_call,
)
from qrun.runner.peers.tensors import Tensor, as_tensor

OPS = ("quantize", "dequantize", "observe")
# By qrun's name: the class for a whole tensor, and the one for channels.
OBSERVERS = {
    "minmax": ("MinMaxObserver", "PerChannelMinMaxObserver"),
    "moving_average": ("MovingAverageMinMaxObserver", "MovingAveragePerChannelMinMaxObserver"),
    "histogram": ("HistogramObserver",),
    "mse": ("HistogramObserver",),
}
TORCH_OPTION_NAMES = {"bins": "bins", "averaging": "averaging_constant"}
# What each op uses of the quantization that torch has deprecated, and is going to remove.
DEPRECATED = {
    "observe": ("torch.qint8", "torch.ao.quantization.observer"),
    "quantize": ("torch.qint8", "torch.quantize_per_tensor", "torch.quantize_per_channel"),
    "dequantize": (
        "torch._make_per_tensor_quantized_tensor",
        "torch._make_per_channel_quantized_tensor",
    ),
}


def _require(names: Sequence[str]) -> None:
    for name in names:
        try:
            resolve_name(name)
        except ImportError, AttributeError:
            raise Unsupported(f"this version of torch has no {name}") from None


def refusal(op: str, params: Params) -> str:
    if op not in OPS:
        return ""
    if op != "observe" and params["format"] not in ("int8", "uint8"):
        return "torch's quantized tensors are int8 or uint8"
    # torch fills a histogram as qrun does, but only uses it as qrun's `mse` observer does.
    observer = params["observer"]
    if observer == "percentile" or (observer == "histogram" and params.get("phase") != "update"):
        return "torch has no such observer"
    return ""


def _dtype(target: Target) -> Any:
    return torch.qint8 if target.lowest < 0 else torch.quint8


def _observer(params: Params, target: Target) -> Any:
    axis = params.get("axis")
    scheme = f"per_{'tensor' if axis is None else 'channel'}_"
    scheme += "symmetric" if params["symmetric"] else "affine"
    options = {
        TORCH_OPTION_NAMES[name]: params[name] for name in TORCH_OPTION_NAMES if name in params
    }
    if axis is not None:
        options["ch_axis"] = axis
    if target.bits < 8:
        options |= {"quant_min": target.lowest, "quant_max": target.highest}
    kind = getattr(observers, OBSERVERS[params["observer"]][0 if axis is None else 1])
    made = kind(dtype=_dtype(target), qscheme=getattr(torch, scheme), **options)
    made.dst_nbins = 2**target.bits  # or it would assume all the levels of the 8-bit dtype
    return made


def _resetter(observer: Any) -> Callable[[], None]:
    fresh = {name: buffer.clone() for name, buffer in observer.named_buffers()}

    def reset() -> None:
        for name, value in fresh.items():
            getattr(observer, name).resize_(value.shape).copy_(value)

    return reset


def _observe(x: Array, params: Params) -> Call:
    axis = params.get("axis")
    observer = _observer({**params, "axis": axis and axis % x.ndim}, TARGETS[params["target"]])
    batches = [as_tensor(part) for part in batches_of(x, params["batches"], axis)]
    qparams = Call(observer.calculate_qparams, ())
    return phase_call(params["phase"], batches, observer.forward, qparams, _resetter(observer))


def _per_tensor(target: Target, dtype: Any, symmetric: bool, x: Tensor) -> Tensor:
    """Without an observer, whose own arithmetic on tensors would cost several times as much."""
    low, high = torch.aminmax(x)
    low, high = min(low.item(), 0.0), max(high.item(), 0.0)
    if symmetric:
        scale, zero = max(-low, high) / (target.highest - target.middle) or 1.0, target.middle
    else:
        scale = (high - low) / (target.highest - target.lowest) or 1.0
        zero = target.lowest - round(low / scale)
    return torch.quantize_per_tensor(x, scale, zero, dtype)


def _per_channel(target: Target, dtype: Any, symmetric: bool, x: Tensor, axis: int) -> Tensor:
    others = [other for other in range(x.dim()) if other != axis]
    low, high = (x.amin(others), x.amax(others)) if others else (x.clone(), x.clone())
    low, high = low.clamp_max_(0).neg_(), high.clamp_min_(0)
    if symmetric:
        scales = torch.maximum(low, high).div_(target.highest - target.middle).clamp_min_(1e-37)
        zeros = torch.full(scales.shape, target.middle)
    else:
        scales = high.add_(low).div_(target.highest - target.lowest).clamp_min_(1e-37)
        zeros = low.div_(scales).round_().add_(target.lowest).long()
    return torch.quantize_per_channel(x, scales, zeros, axis, dtype)


def _searched(observer: Any, dtype: Any, x: Tensor) -> Tensor:
    observer.forward(x)
    scale, zero = observer.calculate_qparams()
    return torch.quantize_per_tensor(x, scale.item(), zero.item(), dtype)


def _as_arrays(shape: Sequence[int], q: Tensor) -> tuple[Any, ...]:
    codes = q.int_repr().numpy().reshape(shape)
    if "channel" in str(q.qscheme()):
        return codes, q.q_per_channel_scales().float(), q.q_per_channel_zero_points()
    return codes, np.float32(q.q_scale()), q.q_zero_point()


def _channels(x: Array, axis: int | None, group: int | None) -> tuple[Tensor, int | None]:
    if group:
        return as_tensor(x).reshape(-1, group), 0
    return as_tensor(x), axis and axis % x.ndim


def _quantize(x: Array, params: Params) -> Call:
    if x.dtype != FLOAT32 or not x.size:
        raise Unsupported("torch quantizes float32 tensors that are not empty")
    target, result = TARGETS[params["format"]], partial(_as_arrays, x.shape)
    tensor, axis = _channels(x, params.get("axis"), params["group"])
    if params["observer"] == "mse":
        _require(DEPRECATED["observe"])
        observer = _observer(params, target)
        args = observer, _dtype(target), tensor
        return Call(_searched, args, reset=_resetter(observer), result=result)
    shared = target, _dtype(target), params["symmetric"], tensor
    if axis is None:
        return Call(_per_tensor, shared, result=result)
    return Call(_per_channel, (*shared, axis), result=result)


def _dequantize(value: Any) -> Call:
    codes, axis = _channels(value.codes, value.axis, value.group)
    scales, zeros = value.scales.ravel().astype(np.float64), value.zero_points.ravel().astype(int)
    if axis is None:
        make = partial(torch._make_per_tensor_quantized_tensor, codes, scales.item(), zeros.item())
    else:
        tensors = map(as_tensor, (scales, zeros))
        make = partial(torch._make_per_channel_quantized_tensor, codes, *tensors, axis)
    # Making the tensor copies the codes. Where that also closes their gaps, it is part of the work.
    dequantize = make().dequantize if value.codes.flags.forc else lambda: make().dequantize()
    # It cannot write into an array that it is given.
    return Call(dequantize, (), result=lambda values: values.numpy().reshape(value.shape))


def bind(op: str, inputs: Sequence[Any], params: Params) -> Call:
    _require(DEPRECATED[op])
    if op == "dequantize":
        return _dequantize(inputs[0])
    return (_observe if op == "observe" else _quantize)(inputs[0], params)

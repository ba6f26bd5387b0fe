"""PyTorch in eager mode, on tensors that share the case's buffers."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
lazy import torch

from qrun.runner.core.kernels import Array, Call, Params
from qrun.runner.peers import torch_quantization
from qrun.runner.peers.casting import ACCUMULATING, ROUNDING, buffer_for, result_dtype, then_cast
from qrun.runner.peers.numpy_peer import BELOW_HALF
from qrun.runner.peers.peer import Peer
from qrun.runner.peers.tensors import Tensor, as_tensor
from qrun.runner.peers.torch_arrays import BINDERS

# These have faster paths for a Python number. Other ops are given it as a tensor, which saves them
# converting it at each call.
TAKES_NUMBERS = ("pow",)


def fast_tanh(x: Tensor, out: Tensor) -> None:
    square = x * x
    torch.mul(x, (square + 27).div_(square.mul_(9).add_(27)), out=out)


def requantizing(function: Callable[..., Tensor], signed: bool = False) -> Callable[..., None]:
    def apply(*codes: Tensor, out: Tensor, scale_in: float, scale_out: float) -> None:
        values = [q.float().mul_(scale_in) for q in codes]
        result = function(*values).div_(scale_out).clamp_(-128, 127)
        out.copy_(
            result.add_(result.sign(), alpha=BELOW_HALF) if signed else result.add_(BELOW_HALF)
        )

    return apply


# The element-wise ops. A string names a function in torch, which is not imported yet.
CALLS: dict[str, str | Callable[..., Any]] = {
    **{name: name for name in ("neg", "abs", "sqrt", "exp", "log", "tanh", "sigmoid", "erf")},
    **{name: name for name in ("add", "sub", "mul", "div", "pow", "minimum", "maximum")},
    "copy": lambda x, out: out.copy_(x),
    "relu": lambda x, out: torch.clamp_min(x, 0, out=out),
    "leaky_relu": lambda x, out, slope: torch._C._nn.leaky_relu(x, slope, out=out),
    "fast_tanh": fast_tanh,
    "gelu": "_C._nn.gelu",
    "silu": "_C._nn.silu",
    "h_swish": "_C._nn.hardswish",
    "fuse_add_relu": lambda x, y, out: torch.add(x, y, out=out).relu_(),
    "fuse_add_sigmoid": lambda x, y, out: torch.add(x, y, out=out).sigmoid_(),
    "fuse_add_tanh": lambda x, y, out: torch.add(x, y, out=out).tanh_(),
    "fuse_mul_add3": lambda x, y, z, out: torch.addcmul(z, x, y, out=out),
    "qrelu": requantizing(lambda x: x.relu_()),
    "qabs": requantizing(lambda x: x.abs_()),
    "qadd": requantizing(lambda x, y: x + y, signed=True),
}
# Given an output of another dtype, these would raise, or wrap or round before their last step.
MAY_NEED_BUFFER = {
    *("neg", "abs", "relu", "leaky_relu", "gelu", "silu", "h_swish", "fuse_add_relu"),
    *("min", "max", "argmin", "argmax"),
    *ACCUMULATING,
    *ROUNDING,
}


def bind(op: str, inputs: Sequence[Any], out: Array, params: Params) -> Call:
    if op in torch_quantization.OPS:
        return torch_quantization.bind(op, inputs, params)
    buffer = buffer_for(op, inputs, out) if op in MAY_NEED_BUFFER else out
    call = _bind(op, inputs, as_tensor(buffer), params)
    if buffer is out:
        return call
    return then_cast(call, partial(as_tensor(out).copy_, as_tensor(buffer)))


def _bind(op: str, inputs: Sequence[Any], target: Tensor, params: Params) -> Call:
    if op in BINDERS:
        tensors = [as_tensor(x) if isinstance(x, np.ndarray) else x for x in inputs]
        return BINDERS[op](*tensors, out=target, **params)
    number_dtype = getattr(torch, result_dtype(op, inputs).name)

    def operand(x: Any) -> Any:
        if isinstance(x, np.ndarray):
            return as_tensor(x)
        return x if op in TAKES_NUMBERS else torch.tensor(x, dtype=number_dtype)

    function = CALLS[op]
    if isinstance(function, str):
        function = attrgetter(function)(torch)
    return Call(function, [operand(x) for x in inputs], {"out": target, **params})


PEER = Peer(
    name="torch",
    module="torch",
    ops=[*CALLS, *BINDERS, *torch_quantization.OPS],
    bind=bind,
    refusal=torch_quantization.refusal,
    rank=2,
)

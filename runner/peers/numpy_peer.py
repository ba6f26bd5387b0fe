"""NumPy, writing every pass into `out` where the arithmetic allows. erf comes from SciPy."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
lazy from scipy import special

from qrun.runner.core.kernels import OPS, Array, Call, Params
from qrun.runner.peers.casting import ACCUMULATING, ROUNDING, buffer_for, result_dtype, then_cast
from qrun.runner.peers.numpy_arrays import BINDERS
from qrun.runner.peers.peer import Peer

BELOW_HALF = 0.49999997  # adding it and truncating rounds a float32 half away from zero


def relu(x: Array, out: Array) -> None:
    np.maximum(x, 0, out=out)


def leaky_relu(x: Array, out: Array, slope: float) -> None:
    if 0 < slope <= 1:
        np.maximum(x, x * slope, out=out)
    else:
        out[...] = np.where(x < 0, x * slope, x)


def fast_tanh(x: Array, out: Array) -> None:
    square = np.square(x)
    ratio = square + 27
    square *= 9
    square += 27
    ratio /= square
    np.multiply(x, ratio, out=out)


def sigmoid(x: Array, out: Array) -> None:
    np.exp(np.negative(x, out=out), out=out)
    out += 1
    np.divide(1, out, out=out)


def gelu(erf: Callable[..., Array], x: Array, out: Array) -> None:
    share = x * 0.5**0.5
    erf(share, out=share)
    share += 1
    share *= 0.5
    np.multiply(x, share, out=out)


def silu(x: Array, out: Array) -> None:
    divisor = np.negative(x)
    np.exp(divisor, out=divisor)
    divisor += 1
    np.divide(x, divisor, out=out)


def h_swish(x: Array, out: Array) -> None:
    gate = x + 3
    gate.clip(0, 6, out=gate)
    gate *= 1 / 6
    np.multiply(x, gate, out=out)


def fuse_mul_add3(x: Array, y: Array, z: Array, out: Array) -> None:
    np.add(np.multiply(x, y, out=out), z, out=out)


def after_add(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y, out: function(np.add(x, y, out=out), out)


def requantizing(function: Callable[..., Array], signed: bool = False) -> Callable[..., None]:
    def apply(*codes: Array, out: Array, scale_in: float, scale_out: float) -> None:
        values = [np.multiply(q, scale_in, dtype=np.float32) for q in codes]
        result = function(*values)
        result /= scale_out
        result.clip(-128, 127, out=result)
        half = np.copysign(BELOW_HALF, result) if signed else BELOW_HALF
        np.add(result, half, out=out, casting="unsafe")

    return apply


# The element-wise ops. Each is called with its inputs, `out=` and its parameters.
CALLS: dict[str, Callable[..., Any]] = {
    "copy": np.copyto,
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "erf": lambda x, out: special.erf(x, out=out),
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "fuse_add_relu": after_add(relu),
    "fuse_add_sigmoid": after_add(sigmoid),
    "fuse_add_tanh": after_add(np.tanh),
    "qrelu": requantizing(lambda x: np.maximum(x, 0, out=x)),
    "qabs": requantizing(lambda x: np.abs(x, out=x)),
    "qadd": requantizing(np.add, signed=True),
    **{
        f.__name__: f
        for f in (relu, leaky_relu, fast_tanh, sigmoid, gelu, silu, h_swish, fuse_mul_add3)
    },
}


# Given an output of another dtype, these would raise, or wrap or round before their last step.
MAY_NEED_BUFFER = {
    *("fuse_add_relu", "fuse_mul_add3", "min", "max", "argmin", "argmax"),
    *ACCUMULATING,
    *ROUNDING,
}


def _bind_reference(op: str, inputs: Sequence[Any], out: Array, params: Params) -> Call:
    """It returns a new array, which is copied only if the case is in place or casts its result."""
    reference = OPS[op].reference
    if out.dtype == result_dtype(op, inputs) and not np.may_share_memory(out, inputs[0]):
        return Call(reference, inputs, params, result=np.asarray)
    return Call(lambda: np.copyto(out, reference(*inputs, **params), "unsafe"), ())


def bind(op: str, inputs: Sequence[Any], out: Array, params: Params) -> Call:
    if op not in CALLS and op not in BINDERS:
        return _bind_reference(op, inputs, out, params)
    buffer = buffer_for(op, inputs, out) if op in MAY_NEED_BUFFER else out
    call = _bind(op, inputs, buffer, params)
    return call if buffer is out else then_cast(call, partial(np.copyto, out, buffer, "unsafe"))


def _bind(op: str, inputs: Sequence[Any], out: Array, params: Params) -> Call:
    if op in BINDERS:
        return BINDERS[op](*inputs, out=out, **params)
    function = CALLS[op]
    if op == "copy":
        return Call(function, (out, *inputs))
    if op == "relu":
        return Call(np.maximum, (*inputs, 0), {"out": out})
    if op in ("erf", "gelu"):  # SciPy is imported here, and not in the timed call
        function = special.erf if op == "erf" else partial(gelu, special.erf)
    return Call(function, inputs, {"out": out, **params})


# An op on plain arrays that has no tuned call here is timed as its reference.
PLAIN_OPS = [name for name, op in OPS.items() if op.has_plain_operands]
PEER = Peer(name="numpy", module="numpy", ops={*CALLS, *BINDERS, *PLAIN_OPS}, bind=bind, rank=1)

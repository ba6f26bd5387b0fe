"""`torch.compile` of each op's formula, for the case's own shapes, with the store into `out` fused.

It leaves matrix products to the library that eager torch calls, so it has none.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
lazy import torch

from qrun.runner.core.kernels import Array, Call, Params, Unsupported
from qrun.runner.peers.compiled import working_dtype
from qrun.runner.peers.peer import Peer
from qrun.runner.peers.tensors import Tensor, as_tensor


def _prod(x: Tensor, axis: Any = None) -> Tensor:
    axes = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else [axis]
    for each in sorted([i % x.ndim for i in axes], reverse=True):
        x = x.prod(each)
    return x


def _layer_norm(x: Tensor, weight: Any, bias: Any, eps: float, axis: int = -1) -> Tensor:
    plain = torch.nn.functional.layer_norm(x.movedim(axis, -1), [x.shape[axis]], eps=eps)
    return plain.movedim(-1, axis) * weight + bias


def _tensor(x: Any) -> Tensor:
    return torch.as_tensor(x, dtype=torch.float64) if isinstance(x, float) else torch.as_tensor(x)


FORMULAS: dict[str, Callable[..., Tensor]] = {
    "copy": lambda x: x,
    "neg": lambda x: -x,
    "abs": lambda x: x.abs(),
    "relu": lambda x: x.relu(),
    "leaky_relu": lambda x, slope: torch.nn.functional.leaky_relu(x, slope),
    "sqrt": lambda x: x.sqrt(),
    "exp": lambda x: x.exp(),
    "log": lambda x: x.log(),
    "tanh": lambda x: x.tanh(),
    "fast_tanh": lambda x: x * (27 + x * x) / (27 + 9 * x * x),
    "sigmoid": lambda x: x.sigmoid(),
    "erf": lambda x: x.erf(),
    "gelu": lambda x: torch.nn.functional.gelu(x),
    "silu": lambda x: torch.nn.functional.silu(x),
    "h_swish": lambda x: torch.nn.functional.hardswish(x),
    "add": lambda x, y: x + y,
    "sub": lambda x, y: x - y,
    "mul": lambda x, y: x * y,
    "div": lambda x, y: x / y,
    "pow": lambda x, y: x**y,
    "minimum": lambda x, y: torch.minimum(_tensor(x), _tensor(y)),
    "maximum": lambda x, y: torch.maximum(_tensor(x), _tensor(y)),
    "fuse_add_relu": lambda x, y: (x + y).relu(),
    "fuse_add_sigmoid": lambda x, y: (x + y).sigmoid(),
    "fuse_add_tanh": lambda x, y: (x + y).tanh(),
    "fuse_mul_add3": lambda x, y, z: x * y + z,
    "sum": lambda x, axis=None: x.sum(axis),
    "mean": lambda x, axis=None: x.mean(axis),
    "prod": _prod,
    "min": lambda x, axis=(): x.amin(axis),
    "max": lambda x, axis=(): x.amax(axis),
    "argmin": lambda x, axis=None: x.argmin(axis),
    "argmax": lambda x, axis=None: x.argmax(axis),
    "var": lambda x, ddof, axis=None: x.var(axis, correction=ddof),
    "std": lambda x, ddof, axis=None: x.std(axis, correction=ddof),
    "norm1": lambda x, axis=None: x.abs().sum(axis),
    "norm2": lambda x, axis=None: x.square().sum(axis).sqrt(),
    "softmax": lambda x, axis=-1: x.softmax(axis),
    "layer_norm": _layer_norm,
    "gather": lambda x, indices, axis=0: x[(slice(None),) * (axis % x.ndim) + (indices,)],
    "permute": lambda x, order=None: x.permute(order or tuple(reversed(range(x.ndim)))),
}


@lru_cache(maxsize=64)
def _compiled(op: str, dtype: Any, params: tuple[tuple[str, Any], ...]) -> Callable[..., None]:
    formula, keywords = FORMULAS[op], {name: value for name, value in params if value is not None}

    def into(out: Tensor, *inputs: Any) -> None:
        values = [x.to(dtype) if dtype and isinstance(x, torch.Tensor) else x for x in inputs]
        out.copy_(formula(*values, **keywords))

    return torch.compile(into, fullgraph=True, dynamic=False)  # type: ignore[no-any-return]


def bind(op: str, inputs: Sequence[Any], out: Array, params: Params) -> Call:
    if op.startswith("arg") and isinstance(params.get("axis"), tuple):
        raise Unsupported("torch finds an index along one axis or all")
    # torch totals unsigned integers as int64, which has the same bits.
    working = working_dtype(op, inputs, out)
    dtype = None if working is None else getattr(torch, working.name.replace("uint64", "int64"))
    target = as_tensor(out.view(np.int64) if out.dtype == np.uint64 else out)
    # In place, torch must see that the two are one tensor, or it would reorder loads and stores.
    is_in_place = np.may_share_memory(inputs[0], out)
    tensors = [as_tensor(x) if isinstance(x, np.ndarray) else x for x in inputs]
    if is_in_place:
        tensors[0] = target
    return Call(_compiled(op, dtype, tuple(params.items())), [target, *tensors])


PEER = Peer(
    name="torch.compile", module="torch", ops=FORMULAS, bind=bind, is_default=False, compiles=True
)

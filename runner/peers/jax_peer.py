"""`jax.jit` of each op's formula, with the wait for its result.

JAX has no `out`. Each call donates the last one's result instead, so that none allocates: with new
pages for every result, an op on 16 million values took seven times as long.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
lazy import jax
lazy from jax import lax, nn
lazy from jax import numpy as jnp

from qrun.runner.backends.jax_backend import on_cpu
from qrun.runner.core.kernels import Array, Call, DType, Params, Unsupported, is_float
from qrun.runner.peers.compiled import working_dtype
from qrun.runner.peers.peer import Peer


def _layer_norm(x: Any, weight: Any, bias: Any, eps: float, axis: int = -1) -> Any:
    centred = x - x.mean(axis, keepdims=True)
    return centred * lax.rsqrt(jnp.square(centred).mean(axis, keepdims=True) + eps) * weight + bias


# A string names a function in `jax.numpy`, which is not imported yet.
FORMULAS: dict[str, str | Callable[..., Any]] = {
    **{name: name for name in ("copy", "abs", "sqrt", "exp", "log", "tanh", "add", "pow")},
    **{name: name for name in ("minimum", "maximum", "sum", "mean", "prod", "min", "max")},
    **{name: name for name in ("argmin", "argmax", "var", "std")},
    "neg": "negative",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "relu": lambda x: nn.relu(x),
    "leaky_relu": lambda x, slope: nn.leaky_relu(x, slope),
    "fast_tanh": lambda x: x * (27 + x * x) / (27 + 9 * x * x),
    "sigmoid": lambda x: nn.sigmoid(x),
    "erf": lambda x: lax.erf(x),
    "gelu": lambda x: nn.gelu(x, approximate=False),
    "silu": lambda x: nn.silu(x),
    "h_swish": lambda x: nn.hard_swish(x),
    "fuse_add_relu": lambda x, y: nn.relu(x + y),
    "fuse_add_sigmoid": lambda x, y: nn.sigmoid(x + y),
    "fuse_add_tanh": lambda x, y: jnp.tanh(x + y),
    "fuse_mul_add3": lambda x, y, z: x * y + z,
    "norm1": lambda x, axis=None: jnp.abs(x).sum(axis),
    "norm2": lambda x, axis=None: jnp.sqrt(jnp.square(x).sum(axis)),
    "matmul": lambda a, b, alpha, beta: a @ b if alpha == 1 else alpha * (a @ b),
    "softmax": lambda x, axis=-1: nn.softmax(x, axis),
    "layer_norm": _layer_norm,
    "gather": lambda x, indices, axis=0: jnp.take(x, indices, axis, mode="clip"),
    "permute": lambda x, order: jnp.transpose(x, order),
}


@lru_cache(maxsize=64)
def _jitted(
    op: str, dtype: DType | None, params: tuple[tuple[str, Any], ...], numbers: tuple[int, ...]
) -> Callable[..., Any]:
    """`numbers` are the places of its arguments that are Python numbers, and so constants."""
    formula = FORMULAS[op]
    function = getattr(jnp, formula) if isinstance(formula, str) else formula

    def anew(last: Any, *inputs: Any) -> Any:
        values = [x if dtype is None or np.isscalar(x) else x.astype(dtype) for x in inputs]
        return function(*values, **dict(params)).astype(last.dtype)

    return jax.jit(anew, donate_argnums=0, static_argnums=numbers, keep_unused=True)  # type: ignore[no-any-return]


def bind(op: str, inputs: Sequence[Any], out: Array, params: Params) -> Call:
    if np.may_share_memory(inputs[0], out):
        raise Unsupported("JAX's arrays cannot change in place")
    if op.startswith("arg") and isinstance(params.get("axis"), tuple):
        raise Unsupported("JAX finds an index along one axis or all")
    if op == "matmul" and not (is_float(out.dtype) and inputs[0].dtype == inputs[1].dtype):
        raise Unsupported("JAX is timed on matrices of one float type")
    on_cpu(out)  # refuses a layout that its result would not have
    arrays = [on_cpu(x) if isinstance(x, np.ndarray) else x for x in inputs]
    numbers = tuple(i + 1 for i, x in enumerate(inputs) if not isinstance(x, np.ndarray))
    dtype = None if op == "matmul" else working_dtype(op, inputs, out)
    jitted, last = _jitted(op, dtype, tuple(params.items()), numbers), jnp.zeros_like(out)

    def call(*inputs: Any) -> Any:
        nonlocal last
        last = jitted(last, *inputs).block_until_ready()
        return last

    return Call(call, arrays, result=np.array)


def refusal(op: str, params: Params) -> str:
    return "JAX has no out to add a product to" if op == "matmul" and params.get("beta") else ""


PEER = Peer(
    name="jax",
    module="jax",
    ops=FORMULAS,
    bind=bind,
    refusal=refusal,
    is_default=False,
    compiles=True,
    sizes_pool_once=True,
)

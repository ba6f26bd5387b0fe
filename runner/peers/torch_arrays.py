"""PyTorch's calls for reductions, matrix products and named ops, each chosen off the clock."""

from collections.abc import Callable
from functools import partial
from typing import Any

lazy import torch

from qrun.runner.core.kernels import Call, Unsupported, storage
from qrun.runner.peers.tensors import Tensor

# By the inputs' ranks: the plain product, and the one with alpha and beta.
PRODUCTS = {(2, 2): ("mm", "addmm"), (2, 1): ("mv", "addmv"), (3, 3): ("bmm", "baddbmm")}


def _signed(out: Tensor) -> Tensor:
    """torch totals unsigned integers as int64, which has the same bits."""
    return out.view(torch.int64) if out.dtype == torch.uint64 else out


def _in_dtype_of_out(
    function: Callable[..., Any], x: Tensor, *args: Any, out: Tensor, **options: Any
) -> Call:
    """For functions that take only floats, and give the same dtype."""
    options["out"] = out
    if x.dtype == out.dtype:
        return Call(function, (x, *args), options)
    return Call(
        lambda x, *args, **options: function(x.to(out.dtype), *args, **options), (x, *args), options
    )


def _sum(x: Tensor, out: Tensor, axis: Any = None) -> Call:
    return Call(torch.sum, (x, axis), {"out": _signed(out)})


def _mean(x: Tensor, out: Tensor, axis: Any = None) -> Call:
    return Call(torch.mean, (x, axis), {"out": out, "dtype": out.dtype})


def _prod(x: Tensor, out: Tensor, axis: Any = None) -> Call:
    out = _signed(out)
    if isinstance(axis, int):
        return Call(torch.prod, (x, axis), {"out": out, "dtype": out.dtype})
    if axis is None:
        return Call(lambda x, out: out.copy_(x.prod(dtype=out.dtype)), (x, out))
    *inner, last = sorted((i % x.ndim for i in axis), reverse=True)

    def prod(x: Tensor, out: Tensor) -> None:
        for i in inner:
            x = x.prod(i, dtype=out.dtype)
        torch.prod(x, last, out=out)

    return Call(prod, (x, out))


def _extreme(name: str, x: Tensor, out: Tensor, axis: Any = None) -> Call:
    return Call(getattr(torch, name), (x, () if axis is None else axis), {"out": out})


def _arg_extreme(name: str, x: Tensor, out: Tensor, axis: Any = None) -> Call:
    if isinstance(axis, tuple):
        raise Unsupported("torch finds an index along one axis or all")
    if axis is None:
        return Call(getattr(torch, f"arg{name}"), (x,), {"out": out})
    # min and max give the values as well as the indices, and are still quicker than argmin.
    return Call(
        getattr(torch, name), (x, axis), {"out": (torch.empty_like(out, dtype=x.dtype), out)}
    )


def _spread(name: str, x: Tensor, out: Tensor, ddof: float, axis: Any = None) -> Call:
    return _in_dtype_of_out(getattr(torch, name), x, axis, correction=ddof, out=out)


def _norm(order: int, x: Tensor, out: Tensor, axis: Any = None) -> Call:
    return _in_dtype_of_out(torch.linalg.vector_norm, x, order, axis, out=out)


def _matmul(a: Tensor, b: Tensor, out: Tensor, alpha: float, beta: float) -> Call:
    is_integer = not out.is_floating_point()
    if a.dtype != b.dtype or out.dtype != (torch.int32 if is_integer else a.dtype):
        raise Unsupported("torch multiplies matrices of one dtype")
    if is_integer and (a.ndim, b.ndim) != (2, 2):
        raise Unsupported("torch multiplies int8 into int32 for two matrices only")
    if is_integer and not out.is_contiguous():
        raise Unsupported("torch multiplies int8 into a contiguous output only")
    is_paired = a.shape[:-2] == b.shape[:-2]
    plain, scaled = PRODUCTS.get((a.ndim, b.ndim) if is_paired else (0, 0), ("matmul", ""))
    product = torch._int_mm if is_integer else getattr(torch, plain)
    if (alpha, beta) == (1, 0) and (a.ndim > 1 or b.ndim == 1):
        return Call(product, (a, b), {"out": out})
    if scaled and not is_integer:
        return Call(getattr(out, f"{scaled}_"), (a, b), {"alpha": alpha, "beta": beta})
    if (a.ndim, b.ndim) == (1, 2):
        return _matmul(b.T, a, out, alpha, beta)
    if is_integer:
        alpha, beta = int(alpha), int(beta)
    if beta:
        return Call(lambda a, b, out: out.mul_(beta).add_(product(a, b), alpha=alpha), (a, b, out))
    return Call(lambda a, b, out: torch.mul(product(a, b), alpha, out=out), (a, b, out))


def _allocating(function: Callable[..., Tensor], arguments: tuple[Any, ...], out: Tensor) -> Call:
    """For a function that cannot write to this `out`. Converting its result is not timed."""
    dtype = storage(str(out.dtype).removeprefix("torch."))
    return Call(function, arguments, result=lambda made: made.double().numpy().astype(dtype))


def _softmax(x: Tensor, out: Tensor, axis: int = -1) -> Call:
    if out.is_contiguous() and out.dtype == x.dtype:
        return Call(torch.softmax, (x, axis), {"out": out})
    return _allocating(torch.softmax, (x, axis, out.dtype), out)


def _layer_norm(x: Tensor, weight: Any, bias: Any, out: Tensor, eps: float, axis: int = -1) -> Call:
    length = (x.shape[axis],)
    is_last = axis % x.ndim == x.ndim - 1
    weight, bias = (torch.as_tensor(v, dtype=x.dtype) for v in (weight, bias))
    if is_last and {weight.shape, bias.shape} <= {length, ()}:
        vectors = [v.expand(length).contiguous() for v in (weight, bias)]
        return _allocating(torch.layer_norm, (x, length, *vectors, eps), out)

    def layer_norm(x: Tensor, out: Tensor) -> None:
        plain = torch.layer_norm(x.movedim(axis, -1), length, None, None, eps)
        torch.addcmul(bias, plain.movedim(-1, axis), weight, out=out)

    return Call(layer_norm, (x, out))


def _gather(x: Tensor, indices: Any, out: Tensor, axis: int = 0) -> Call:
    indices, axis = torch.as_tensor(indices), axis % x.ndim
    if indices.ndim != 1:
        if not (out.is_contiguous() and indices.is_contiguous()):
            raise Unsupported("torch selects by one row of indices")
        indices, out = indices.view(-1), out.view(*x.shape[:axis], -1, *x.shape[axis + 1 :])
    return Call(torch.index_select, (x, axis, indices), {"out": out})


def _permute(x: Tensor, out: Tensor, order: Any) -> Call:
    order = order or tuple(reversed(range(x.ndim)))
    return Call(lambda x, out: out.copy_(x.permute(order)), (x, out))


# Each makes the `Call` for an op from its inputs, `out=` and its parameters.
BINDERS: dict[str, Callable[..., Call]] = {
    "sum": _sum,
    "mean": _mean,
    "prod": _prod,
    "min": partial(_extreme, "amin"),
    "max": partial(_extreme, "amax"),
    "argmin": partial(_arg_extreme, "min"),
    "argmax": partial(_arg_extreme, "max"),
    "var": partial(_spread, "var"),
    "std": partial(_spread, "std"),
    "norm1": partial(_norm, 1),
    "norm2": partial(_norm, 2),
    "matmul": _matmul,
    "softmax": _softmax,
    "layer_norm": _layer_norm,
    "gather": _gather,
    "permute": _permute,
}

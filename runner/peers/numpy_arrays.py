"""NumPy's calls for reductions, matrix products and named ops, each chosen off the clock."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from qrun.runner.core.kernels import FLOAT32, FLOAT64, Array, Call, Unsupported, is_float, promote

BLAS_TYPES = (FLOAT32, FLOAT64)
EXACT_INT8_DEPTH = 2**10  # so many products of int8 add up exactly in float32


def _reducing(function: Callable[..., Any], x: Array, out: Array, axis: Any = None) -> Call:
    return Call(function, (x, axis), {"out": out})


def _spread(
    method: Callable[..., Any], x: Array, out: Array, ddof: float, axis: Any = None
) -> Call:
    return Call(method, (x, axis), {"out": out, "ddof": ddof})


def _arg_extreme(method: Callable[..., Any], x: Array, out: Array, axis: Any = None) -> Call:
    if isinstance(axis, tuple):
        raise Unsupported("NumPy finds an index along one axis or all")
    return Call(method, (x, axis, out))


def _norm1(x: Array, out: Array, axis: Any = None) -> Call:
    real = None if is_float(x.dtype) else FLOAT64
    return Call(lambda x, out: np.add.reduce(np.abs(x, dtype=real), axis, out=out), (x, out))


def _norm2(x: Array, out: Array, axis: Any = None) -> Call:
    """Dot products need no array of squares, unlike `linalg.norm` along an axis."""
    wide = x.dtype if x.dtype in BLAS_TYPES else FLOAT32 if is_float(x.dtype) else FLOAT64
    every = list(range(x.ndim))
    reduced = np.atleast_1d(every if axis is None else axis) % max(x.ndim, 1)
    kept = [i for i in every if i not in reduced]
    is_long_row = len(reduced) == 1 and x.strides[reduced[0]] == x.itemsize < x.shape[reduced[0]]

    def norm2(x: Array, out: Array) -> None:
        x = x.astype(wide, copy=False)
        if not kept:
            x = x.ravel("K")
            np.sqrt(x.dot(x), out=out)
        elif is_long_row:
            np.sqrt(np.vecdot(x, x, axis=axis), out=out)  # type: ignore[call-overload]
        else:
            np.sqrt(np.einsum(x, every, x, every, kept), out=out)

    return Call(norm2, (x, out))


def _matmul(a: Array, b: Array, out: Array, alpha: float, beta: float) -> Call:
    """A dtype that BLAS lacks is converted to one that it has, which is far quicker."""
    common = promote([a.dtype, b.dtype])
    if common in BLAS_TYPES and (alpha, beta) == (1, 0):
        return Call(np.matmul, (a, b, out))
    is_deep = not is_float(common) and a.shape[-1] > EXACT_INT8_DEPTH
    wide = FLOAT64 if common == FLOAT64 or is_deep else FLOAT32
    if not is_float(common):
        alpha, beta = int(alpha), int(beta)

    def matmul(a: Array, b: Array, out: Array) -> None:
        direct = out if out.dtype == wide and not beta else None
        product = np.matmul(a.astype(wide, copy=False), b.astype(wide, copy=False), direct)
        if not is_float(out.dtype):
            product = product.astype(out.dtype)
        if alpha != 1:
            product *= alpha
        if beta:
            if beta != 1:
                out *= beta
            out += product
        elif direct is None:
            out[...] = product

    return Call(matmul, (a, b, out))


def softmax(x: Array, out: Array, axis: int = -1) -> None:
    np.exp(np.subtract(x, np.maximum.reduce(x, axis, keepdims=True), out=out), out=out)
    out /= np.add.reduce(out, axis, keepdims=True)


def layer_norm(x: Array, weight: Any, bias: Any, out: Array, eps: float, axis: int = -1) -> None:
    np.subtract(x, x.mean(axis, keepdims=True), out=out)
    out /= np.sqrt(np.square(out).mean(axis, keepdims=True) + eps)
    out *= weight
    out += bias


def _gather(x: Array, indices: Any, out: Array, axis: int = 0) -> Call:
    """In its default mode, `take` goes through a buffer."""
    return Call(x.take, (indices, axis, out, "clip"))


def _permute(x: Array, out: Array, order: Any) -> Call:
    return Call(lambda x, out: np.copyto(out, x.transpose(order)), (x, out))


def _plain(function: Callable[..., Any], *inputs: Any, **options: Any) -> Call:
    return Call(function, inputs, options)


# Each makes the `Call` for an op from its inputs, `out=` and its parameters.
BINDERS: dict[str, Callable[..., Call]] = {
    "sum": partial(_reducing, np.add.reduce),
    "mean": partial(_reducing, np.ndarray.mean),
    "prod": partial(_reducing, np.multiply.reduce),
    "min": partial(_reducing, np.minimum.reduce),
    "max": partial(_reducing, np.maximum.reduce),
    "argmin": partial(_arg_extreme, np.ndarray.argmin),
    "argmax": partial(_arg_extreme, np.ndarray.argmax),
    "var": partial(_spread, np.ndarray.var),
    "std": partial(_spread, np.ndarray.std),
    "norm1": _norm1,
    "norm2": _norm2,
    "matmul": _matmul,
    "softmax": partial(_plain, softmax),
    "layer_norm": partial(_plain, layer_norm),
    "gather": _gather,
    "permute": _permute,
}

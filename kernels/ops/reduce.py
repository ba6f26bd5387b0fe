"""Ops that reduce along an axis, several, or all."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from qrun.kernels.core.arguments import reduced_axes, term_count
from qrun.kernels.core.dtypes import INT64, Array, DType, is_float, real_type, total_type
from qrun.kernels.loops.reduce.kernel import folds
from qrun.kernels.loops.reduce.kernel.products import Product
from qrun.kernels.ops.declare import reduction
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.floats import sqrt
from qrun.kernels.vector.values import Vector, VectorLike, at_least


def _sum_type(dtype: DType) -> DType:
    return dtype if is_float(dtype) else total_type(dtype)


def _of_sizes(reference: Callable[..., Any], x: Array, axis: Any = None) -> Any:
    return reference(np.abs(x.astype(real_type(x.dtype), copy=False)), axis=axis)


def _index_of(reference: Callable[..., Any], x: Array, axis: Any = None) -> Any:
    """Over several axes, the index counts through them in C order."""
    axes = sorted(reduced_axes(axis, x.ndim))
    kept = [i for i in range(x.ndim) if i not in axes]
    shape = [*(x.shape[i] for i in kept), term_count(x.shape, axis)]
    return reference(x.transpose(kept + axes).reshape(shape), axis=-1)


def _root_of_squares(x: Array, axis: Any) -> Any:
    return np.sqrt(np.sum(x * x, axis=axis))


def _variance(squares: Vector, count: Vector, ddof: VectorLike) -> Vector:
    return squares / at_least(count - ddof, 0)


@reduction(folds.Sum, _sum_type, np.sum, flops=1, ulps=16, terms=partial(_of_sizes, np.sum))
def sum(total: Vector, count: Vector) -> Vector:
    """The sum"""
    return total


@reduction(
    folds.UnwrappedSum, real_type, np.mean, flops=1, ulps=16, terms=partial(_of_sizes, np.mean)
)
def mean(total: Vector, count: Vector) -> Vector:
    """The arithmetic mean"""
    return convert(total, count.dtype) / count


@reduction(
    Product,
    _sum_type,
    np.prod,
    flops=1,
    ulps=16,
    terms=lambda x, axis=None: np.abs(np.prod(x, axis)) * term_count(x.shape, axis) ** 0.5,
    domain=[(0.999, 1.001)],  # millions of these neither overflow nor vanish
)
def prod(product: Vector, count: Vector) -> Vector:
    """The product"""
    return product


@reduction(folds.Smallest, lambda dtype: dtype, np.min, flops=1)
def min(smallest: Vector, count: Vector) -> Vector:
    """The smallest value, or NaN if any is"""
    return smallest


@reduction(folds.Largest, lambda dtype: dtype, np.max, flops=1)
def max(largest: Vector, count: Vector) -> Vector:
    """The largest value, or NaN if any is"""
    return largest


@reduction(folds.IndexOfSmallest, lambda _: INT64, partial(_index_of, np.argmin), flops=1, ulps=0)
def argmin(index: Vector, count: Vector) -> Vector:
    """The index of the first NaN, or else of the first smallest value"""
    return index


@reduction(folds.IndexOfLargest, lambda _: INT64, partial(_index_of, np.argmax), flops=1, ulps=0)
def argmax(index: Vector, count: Vector) -> Vector:
    """The index of the first NaN, or else of the first largest value"""
    return index


@reduction(folds.Moments, real_type, np.var, flops=5, ulps=16, degree=2)
def var(squares: Vector, count: Vector, *, ddof: VectorLike = 0) -> Vector:
    """The sum of squared distances from the mean, over the count less ddof"""
    return _variance(squares, count, ddof)


@reduction(folds.Moments, real_type, np.std, flops=5, ulps=16)
def std(squares: Vector, count: Vector, *, ddof: VectorLike = 0) -> Vector:
    """The square root of var"""
    return sqrt(_variance(squares, count, ddof))


@reduction(folds.SumOfSizes, real_type, partial(_of_sizes, np.sum), flops=2, ulps=16)
def norm1(total: Vector, count: Vector) -> Vector:
    """The sum of the absolute values"""
    return total


@reduction(folds.SumOfSquares, real_type, partial(_of_sizes, _root_of_squares), flops=2, ulps=16)
def norm2(squares: Vector, count: Vector) -> Vector:
    """The square root of the sum of squares"""
    return sqrt(squares)

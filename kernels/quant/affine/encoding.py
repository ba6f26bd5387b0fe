"""The result of affine quantization, and the shapes of its parts."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from qrun.kernels.core.dtypes import UINT8, Array, DType, Shape
from qrun.kernels.quant.affine.targets import Target


class NotFinite(ValueError):
    def __init__(self, message: str = "the values hold NaN or infinity, as float32") -> None:
        super().__init__(message)


class Quantized(NamedTuple):
    """Each value is `scale * (code - zero_point)`."""

    codes: Array  # int4 has two to a byte along the last axis, the first in the low bits
    scales: Array
    zero_points: Array
    shape: Shape
    format: str = "int8"
    axis: int | None = None
    group: int | None = None
    symmetric: bool = False

    @property
    def nbytes(self) -> int:
        """Symmetric zero points are one constant, and do not count."""
        zeros = 0 if self.symmetric else self.zero_points.nbytes
        return int(self.codes.nbytes + self.scales.nbytes + zeros)


class Granularity(NamedTuple):
    values: Shape  # the values' shape, with each group on an axis of its own
    spread: Shape  # the scales' shape, with axes added so that it broadcasts to that
    scales: Shape


def checked_group(group: Any) -> int | None:
    is_whole = isinstance(group, int | np.integer) and not isinstance(group, bool)
    if group is not None and not (is_whole and group >= 1):
        raise ValueError(f"group must be a whole number of values, not {group!r}")
    return None if group is None else int(group)


def granularity(shape: Shape, axis: Any, group: int | None) -> Granularity:
    if group is not None:
        if axis is not None:
            raise ValueError("give an axis or a group, not both")
        if not shape or shape[-1] % group:
            length = shape[-1] if shape else 1
            raise ValueError(f"a row of {length} values is not whole groups of {group}")
        scales = (*shape[:-1], shape[-1] // group)
        return Granularity((*scales, group), (*scales, 1), scales)
    if axis is None:
        return Granularity(shape, (), ())
    if not isinstance(axis, int | np.integer):
        raise ValueError(f"channels lie along one axis, not {axis!r}")
    axis = normalize_axis_index(int(axis), len(shape))
    return Granularity(shape, (shape[axis], *[1] * (len(shape) - 1 - axis)), (shape[axis],))


def code_shape(shape: Shape, target: Target) -> Shape:
    return shape if target.bits == 8 else (*shape[:-1], (math.prod(shape[-1:]) + 1) // 2)


def code_dtype(target: Target) -> DType:
    return target.dtype if target.bits == 8 else UINT8

"""What all observers share, and the two that keep only a range."""

import operator
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from qrun.kernels.core.dtypes import FLOAT32, FLOAT64, Array
from qrun.kernels.quant.affine.extremes import as_values, extremes
from qrun.kernels.quant.affine.kernel.formulas import approach
from qrun.kernels.quant.affine.qparams import qparams_for
from qrun.kernels.quant.affine.targets import Scheme, Target, find_target
from qrun.kernels.quant.dense import dense_in_any_order


def checked_number(name: str, value: Any, above: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) <= most:
        raise ValueError(f"{name} must be above {above:g} and at most {most:g}, not {value!r}")
    return float(value)


class Observer:
    """Watches batches of values, and gives the scale and zero point that suit them."""

    axis: int | None = None

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget every batch."""
        self._batches = 0
        self._low = self._high = np.empty(0, FLOAT32)

    def update(self, batch: Any) -> None:
        """Take in an array. With NaN or infinity in it, raise ValueError and change nothing."""
        x = as_values(batch)
        if x.size:
            x = dense_in_any_order(x) if self.axis is None else x
            axis = None if self.axis is None else normalize_axis_index(self.axis, x.ndim)
            low, high = extremes(x, axis)
            if self._low.size == low.size:
                low, high = self._merged(low, high)
            elif self._low.size:
                raise ValueError(f"the batch has {low.size} channels, not {self._low.size}")
            self._take(x, low, high)
            self._low, self._high = low, high
        self._batches += 1

    def qparams(self, target: Any = "int8", symmetric: bool = False) -> tuple[Any, Any]:
        """The scale and zero point for int8, uint8 or int4: numbers, or arrays by channel."""
        found, symmetric = find_target(target), bool(symmetric)
        low, high = self.range_for(found, symmetric)
        scales, zeros = qparams_for(Scheme(found, symmetric), low, high, low.shape)
        if self.axis is None:
            return scales.item(), zeros.item()
        return scales, zeros.astype(np.int32)

    def range_for(self, target: Target, symmetric: bool) -> tuple[Array, Array]:
        """The ends that are to be quantized, before they are widened to include zero."""
        if self._low.size:
            return self._range(target, symmetric)
        nothing = np.zeros(1 if self.axis is None else 0, FLOAT32)
        return nothing, nothing

    def statistics(self) -> dict[str, Any]:
        """Before any value has come, min, max and range are None."""
        low, high = self._low.astype(FLOAT64), self._high.astype(FLOAT64)
        ends = {"min": low, "max": high, "range": high - low}
        figures = {
            name: None if not end.size else end.item() if self.axis is None else end
            for name, end in ends.items()
        }
        return figures | {"batches": self._batches}

    def _merged(self, low: Array, high: Array) -> tuple[Array, Array]:
        return np.minimum(low, self._low, out=low), np.maximum(high, self._high, out=high)

    def _take(self, x: Array, low: Array, high: Array) -> None:
        """Record a finite batch, dense unless by channel, given the range of all so far."""

    def _range(self, target: Target, symmetric: bool) -> tuple[Array, Array]:
        return self._low, self._high


class MinMaxObserver(Observer):
    """The least and greatest values seen; with `axis`, for each of its indices."""

    def __init__(self, axis: int | None = None) -> None:
        self.axis = None if axis is None else operator.index(axis)
        super().__init__()


class MovingAverageObserver(MinMaxObserver):
    """The first batch sets the range, and each later one moves it `averaging` of the way."""

    def __init__(self, axis: int | None = None, *, averaging: float = 0.01) -> None:
        self.averaging = checked_number("averaging", averaging, 0, 1)
        super().__init__(axis)

    def _merged(self, low: Array, high: Array) -> tuple[Array, Array]:
        share = self.averaging
        return approach(self._low, low, share=share), approach(self._high, high, share=share)

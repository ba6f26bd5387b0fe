"""Checking gradients against a reference that has none, by its slopes along random directions."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qrun.runner.backends.backend import Declined
from qrun.runner.core.kernels import FLOAT64, Array, DType
from qrun.runner.worker.binding import differentiable_inputs
from qrun.runner.worker.check.comparison import (
    FEW_ROUNDINGS,
    Judgement,
    default_rtol,
    typical_size,
    worst_of,
)
from qrun.runner.worker.check.precision import epsilon, is_inexact
from qrun.runner.worker.check.reference import widened
from qrun.runner.worker.fixture import Fixture

DIRECTIONS = 4
# A share of an input's typical size. Few values are this near to a kink, such as relu's at zero,
# and float64 still leaves the slope eight digits.
STEP = 1e-8
MOST_DOUBT = 0.25  # of the slopes' size; with more, they would pass nearly any gradient
USE_AUTOGRAD = "write the reference in torch or JAX"


class Slopes(NamedTuple):
    """Of the weighted sum of the results, along each direction in which one input can move."""

    directions: list[Array]
    values: Array
    doubts: Array  # how far kinks may have moved each
    size: float  # the input's typical one, which is also that of a direction's values


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


class FiniteDifferences:
    def __init__(self, fixture: Fixture, reference: Callable[[Sequence[Any]], Any]) -> None:
        self.fixture, self._reference = fixture, reference
        self._values = widened(fixture.values, FLOAT64) or list(fixture.values)
        self._wanted = differentiable_inputs(fixture.values)
        if any(self._values[index].dtype != FLOAT64 for index in self._wanted):
            raise Declined(f"to check the gradients of complex inputs, {USE_AUTOGRAD}")
        self._centre = self._weighted(self._values)
        self._slopes = [self._measure(index) for index in self._wanted]

    def _weighted(self, values: Sequence[Any]) -> Array:
        """Each value of the result times its cotangent."""
        result = self._reference(values)
        parts = map(np.asarray, result if isinstance(result, tuple | list) else [result])
        terms = []
        for part, cotangent in zip(parts, self.fixture.cotangents, strict=True):
            if is_inexact(part.dtype):
                if part.dtype != FLOAT64:
                    raise Declined(f"to check gradients, keep float64 inputs so, or {USE_AUTOGRAD}")
                terms.append((part * cotangent.astype(FLOAT64)).reshape(-1))
        return np.concatenate(terms or [np.zeros(0)])

    def _measure(self, index: int) -> Slopes:
        value, rng = self._values[index], np.random.default_rng(index)
        size = typical_size(value) or 1.0
        directions = [2 * rng.integers(0, 2, value.shape, np.int8) - 1 for _ in range(DIRECTIONS)]
        slopes, doubts = [], []
        for direction in directions:
            ahead, behind = (
                self._weighted(
                    [*self._values[:index], np.asarray(moved), *self._values[index + 1 :]]
                )
                - self._centre
                for moved in (value + STEP * size * direction, value - STEP * size * direction)
            )
            slopes.append(np.sum(ahead - behind) / (2 * STEP))
            # At a kink, any slope between those on its two sides is right.
            doubts.append(np.sum(np.abs(ahead + behind)) / (2 * STEP))
        return Slopes(directions, np.array(slopes), np.array(doubts), size)

    def _rounding(self, dtype: DType) -> float:
        """How far rounding the result to this type may move its weighted sum."""
        return FEW_ROUNDINGS * epsilon(dtype) * float(np.linalg.norm(self._centre))

    def judge(self, gradients: Sequence[Array]) -> Judgement:
        found = map(self._judge_one, self._wanted, gradients, self._slopes, strict=True)
        return worst_of(found)

    def _judge_one(self, index: int, gradient: Array, slopes: Slopes) -> Judgement:
        dtype, name = self.fixture.values[index].dtype, f"the gradient of input {index + 1}"
        scaled = gradient.astype(FLOAT64) * slopes.size
        claimed = np.array([np.sum(scaled * direction) for direction in slopes.directions])
        rtol = self.fixture.case.tolerance.rtol
        # Along a random direction, an error counts with its length, and so does the gradient.
        length = float(np.linalg.norm(scaled))
        slope, doubt, rounding = _rms(slopes.values), _rms(slopes.doubts), self._rounding(dtype)
        allowed = (default_rtol(dtype) if rtol is None else rtol) * length
        is_flat = not slope and rounding < length < np.inf
        noise = self._rounding(FLOAT64) / STEP  # in the slopes, and large beside those of a mean
        is_rough = doubt > MOST_DOUBT * max(slope, length, rounding, noise)
        if is_flat or is_rough or not np.isfinite(doubt):
            raise Declined(f"the reference is not smooth enough to check {name}; {USE_AUTOGRAD}")
        error = _rms(np.maximum(np.abs(claimed - slopes.values) - slopes.doubts - noise, 0))
        if np.isfinite(length) and error <= allowed + min(rounding, allowed):
            return Judgement()
        # Where terms cancel, a right gradient is mostly their rounding errors.
        if np.isfinite(length) and slope <= rounding and error <= allowed + rounding:
            if slope <= doubt + noise:
                return Judgement()
            raise Declined(
                f"{name} differs from the reference's finite differences, but is so small that "
                f"rounding to {dtype.name} may be why; try a wider dtype, or {USE_AUTOGRAD}"
            )
        return Judgement(
            f"{name} gives a slope of {claimed[0]:.6g} along a random direction, where the "
            f"reference's finite differences give {slopes.values[0]:.6g}"
        )

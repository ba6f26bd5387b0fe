"""Whether a result is right, and how far off it is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qrun.kernels.dtypes import FLOAT64, Array, DType, Shape, arithmetic_type, float_info, is_float
from qrun.kernels.op import Exact
from qrun.runner.results.records import Fidelity
from qrun.runner.suite.settings import Tolerance

# Wide enough for a fast approximation or a plain running sum, and far below a wrong formula.
DEFAULT_RTOL = {"float64": 1e-6, "float32": 1e-3, "float16": 1e-2, "bfloat16": 4e-2}
TYPICAL_SAMPLE = 4096
# Where terms cancel, rounding them leaves an error that is no share of the result.
ROUNDINGS_OF_TERMS, TIMES_REFERENCE_ERROR = 8, 4


class Judgement(NamedTuple):
    complaint: str = ""
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    fidelity: Fidelity | None = None


def _is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biuc" or is_float(array.dtype)


def _widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else FLOAT64).reshape(-1)


@dataclass
class Expected:
    shape: Shape
    dtype: DType
    rounding: DType  # what the default tolerance goes by
    exact: Exact
    native: Array | None = None  # what the user's reference gives in the case's own dtypes

    @property
    def nan_share(self) -> float:
        values = self.exact.values
        return float(np.isnan(values).mean()) if is_float(values.dtype) and values.size else 0.0

    @cached_property
    def _rounded(self) -> Array:
        return self.exact.values.astype(self.dtype)

    @cached_property
    def _sizes(self) -> Array:
        sizes = np.abs(_widened(self.exact.values))
        return np.asarray(np.where(sizes < np.inf, sizes, 0))

    @cached_property
    def _typical(self) -> float:
        """Near a zero crossing, an error is judged against this rather than the value."""
        sample = self._sizes[:: 1 + 2 * (self._sizes.size // TYPICAL_SAMPLE)]
        return float(np.median(sample[sample > 0])) if sample.any() else 0.0

    def judge(self, result: Array, tolerance: Tolerance) -> Judgement:
        if result.shape != self.shape:
            return Judgement(f"the result has shape {result.shape}, not {self.shape}")
        actual = np.asarray(result[self.exact.pick])
        if np.array_equal(actual, self._rounded):
            return Judgement("", 0.0, 0.0) if _is_numeric(actual) else Judgement()
        if not (_is_numeric(actual) and _is_numeric(self._rounded)):
            return Judgement("the result differs from the reference's")
        errors = self._errors(actual, self._rounded)
        allowed = self._allowed(tolerance)
        wrong = errors > allowed
        if self.native is not None and wrong.any():
            wrong &= self._errors(actual, self.native) > allowed
        scales = np.maximum(self._sizes, self._typical or 1.0)
        worst = [
            float(error) if error < np.inf else None
            for error in (errors.max(), (errors / scales).max())
        ]
        return Judgement(self._complaint(actual, wrong) if wrong.any() else "", worst[0], worst[1])

    def _errors(self, actual: Array, wanted: Array) -> Array:
        got, expected = _widened(actual), _widened(wanted)
        errors = np.abs(got - expected)
        if actual.dtype.kind in "iu" and wanted.dtype.kind in "iu":
            differs = (actual != wanted).reshape(-1)  # float64 drops low bits
            return np.asarray(np.maximum(errors, differs))
        odd = np.flatnonzero(~(errors < np.inf))
        got, expected, exact = got[odd], expected[odd], _widened(self.exact.values)[odd]
        same = (got == expected) | (np.isnan(got) & np.isnan(expected))
        if is_float(self.dtype) and got.dtype == FLOAT64:
            # At the very edge of overflow, the largest number and infinity are neighbours.
            largest = float(float_info(self.dtype).max)
            errors[odd] = np.nan_to_num(
                np.abs(np.clip(got, -largest, largest) - exact), nan=np.inf, posinf=np.inf
            )
        else:
            errors[odd] = np.inf
        errors[odd[same]] = 0
        return np.asarray(errors)

    def _allowed(self, tolerance: Tolerance) -> Array:
        is_inexact = is_float(self.dtype) or self.dtype.kind == "c"
        usual = DEFAULT_RTOL.get(self.rounding.name, DEFAULT_RTOL["float32"]) if is_inexact else 0.0
        rtol = usual if tolerance.rtol is None else tolerance.rtol
        if tolerance.atol is not None:
            return rtol * self._sizes + tolerance.atol
        flushed = float(float_info(self.dtype).tiny) if is_float(self.dtype) and rtol else 0.0
        allowed = np.maximum(rtol * np.maximum(self._sizes, self._typical), flushed)
        return np.asarray(
            allowed + self._cancellation() if is_float(self.dtype) and rtol else allowed
        )

    def _cancellation(self) -> Any:
        if self.native is None:
            epsilon = float(float_info(arithmetic_type(self.rounding)).eps)
            return (
                ROUNDINGS_OF_TERMS * epsilon * np.nan_to_num(_widened(self.exact.terms), posinf=0)
            )
        errors = self._errors(self.native, self._rounded)
        errors = errors[errors < np.inf]
        return TIMES_REFERENCE_ERROR * float(np.median(errors)) if errors.size else 0.0

    def _complaint(self, actual: Array, wrong: Array) -> str:
        first = int(wrong.argmax())
        at = (
            np.unravel_index(first, self.shape)
            if self.exact.pick is ...
            else [axis[first] for axis in self.exact.pick]
        )
        values = f"{actual.flat[first]!s} where the reference gives {self._rounded.flat[first]!s}"
        if not self.shape:
            return f"the result is {values}, beyond the tolerance (the key tolerance widens it)"
        count = f"{wrong.sum():,} of {wrong.size:,} values"
        return f"{count} are beyond the tolerance; at {list(map(int, at))} it gives {values}"

"""Whether an array is right, and how far off it is."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qrun.runner.core.kernels import (
    FLOAT8S,
    FLOAT64,
    Array,
    DType,
    Exact,
    Shape,
    arithmetic_type,
    float_info,
    is_float,
)
from qrun.runner.core.records import Fidelity
from qrun.runner.suite.settings import Tolerance
from qrun.runner.worker.check.precision import epsilon, is_inexact, lower_precision, real_type

# Wide enough for a fast approximation or a plain running sum, and far below a wrong formula.
DEFAULT_RTOL = {"float64": 1e-6, "float32": 1e-3, "float16": 1e-2, "bfloat16": 4e-2}
TYPICAL_SAMPLE = 4096
CHUNK = 2**15  # values are compared so many at a time, which keeps the temporaries in the cache
# Where terms cancel, rounding them leaves an error that is no share of the result.
ROUNDINGS_OF_TERMS, TIMES_REFERENCE_ERROR = 8, 4
# A reference that is further than this share from its own wider result excuses no one's error.
BROKEN_REFERENCE = 0.05
FEW_ROUNDINGS, MANY_ROUNDINGS = 16, 256
# For `Expected._noise`; the first is in roundings of the largest value.
MOST_NOISE, LEAST_NOISY_SHARE, TIMES_NOISE = 1024, 0.25, 8
LEAST_MOVED_SHARE = 0.01  # of a precise reference's values move when its inputs' last bits do
NOISE_SHARE = 1e-3  # a result that shrinks to this share in a wider type was rounding error


class Judgement(NamedTuple):
    complaint: str = ""
    max_abs_error: float | None = None  # None where it is unknown or infinite
    max_rel_error: float | None = None
    fidelity: Fidelity | None = None
    lower_precision: str = ""
    is_beyond_rounding: bool = False  # then it matters how exact the reference is


def worst_of(judgements: Iterable[Judgement]) -> Judgement:
    """The first complaint, and the largest errors."""
    complaints, absolute, relative, fidelity, precision, beyond = zip(*judgements, strict=True)
    return Judgement(
        next(filter(None, complaints), ""),
        None if None in absolute else max(absolute),
        None if None in relative else max(relative),
        fidelity[0],
        next(filter(None, precision), ""),
        any(beyond),
    )


def default_rtol(dtype: DType) -> float:
    if dtype.name in FLOAT8S:
        return epsilon(dtype)  # one step between its values
    return DEFAULT_RTOL.get(real_type(dtype).name, DEFAULT_RTOL["float64"])


def is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biu" or is_inexact(array.dtype)


def _widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else FLOAT64, copy=False)


def _finite_sizes(values: Array) -> Array:
    sizes = np.abs(_widened(values))
    return np.asarray(np.where(sizes < np.inf, sizes, 0))


def _sampling(size: int) -> slice:
    return slice(None, None, 1 + 2 * (size // TYPICAL_SAMPLE))


def typical_size(array: Array) -> float:
    """The median of those that are not zero."""
    sizes = _finite_sizes(array.flat[_sampling(array.size)])
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0


def differs(actual: Array, wanted: Array) -> Array:
    """For strings, dates and objects. NaT and NaN equal themselves here."""
    try:
        return np.asarray((actual != wanted) & ((actual == actual) | (wanted == wanted)))
    except TypeError:  # such as dates against numbers
        return np.ones(actual.shape, bool)


@dataclass
class Expected:
    shape: Shape
    dtype: DType
    rounding: DType  # what the default tolerance goes by
    exact: Exact
    native: Array | None = None  # what the user's reference gives in the case's own dtypes
    input_size: float = 0.0  # the typical size of the values that it was given
    inputs_per_value: float = 1.0
    nudged: Array | None = None  # what it gives for inputs that differ in their last bits
    input_dtypes: Collection[DType] = ()
    _roundings: dict[DType, Array] = field(default_factory=dict)

    @property
    def nan_share(self) -> float:
        values = self.exact.values
        return float(np.isnan(values).mean()) if is_inexact(values.dtype) and values.size else 0.0

    @property
    def compared_share(self) -> float:
        return 1.0 if self.exact.pick is ... else self.exact.values.size / math.prod(self.shape)

    @cached_property
    def _exact(self) -> Array:
        return self.exact.values.reshape(-1)

    @cached_property
    def _terms(self) -> Array:
        return np.broadcast_to(self.exact.terms, self.exact.values.shape).reshape(-1)

    @cached_property
    def _typical(self) -> float:
        """Near a zero crossing, an error is judged against this rather than the value."""
        return typical_size(self._exact)

    def rounded(self, dtype: DType | None = None) -> Array:
        """The right values, flat, as this dtype holds them."""
        dtype = self.dtype if dtype is None else dtype
        if dtype not in self._roundings:
            self._roundings[dtype] = self._exact.astype(dtype, copy=False)
        return self._roundings[dtype]

    def judge(self, result: Array, tolerance: Tolerance) -> Judgement:
        actual, wanted = np.asarray(result[self.exact.pick]).reshape(-1), self.rounded()
        dtype = actual.dtype
        if dtype.name in FLOAT8S and dtype != self.dtype and dtype in self.input_dtypes:
            # NumPy widens some results of float8 inputs, where other libraries keep their type.
            narrow = replace(self, dtype=dtype, rounding=dtype, native=None, _roundings={})
            return narrow.judge(result, tolerance)
        if not (is_numeric(actual) and is_numeric(wanted)):
            wrong = differs(actual, wanted)
            return (
                self._complaint(actual, wanted, wrong) if wrong.any() else Judgement("", 0.0, 0.0)
            )
        if not is_inexact(self.dtype):
            return self._judge_numbers(actual, wanted, tolerance)
        # Digits that the reference's dtype has no room for are no error.
        if is_inexact(actual.dtype) and epsilon(actual.dtype) < epsilon(self.dtype):
            wanted = self.rounded(np.promote_types(self.dtype, FLOAT64))
        some = _sampling(actual.size)
        explained = TIMES_NOISE * self._cancellation(some) + self._noise
        unexplained = self._errors(actual[some], wanted[some], some) - explained
        precision = lower_precision(
            actual[some], wanted[some], unexplained, self.rounding, self._is_yardstick
        )
        return self._judge_numbers(actual, wanted, tolerance)._replace(lower_precision=precision)

    def _judge_numbers(self, actual: Array, wanted: Array, tolerance: Tolerance) -> Judgement:
        if wanted.dtype.kind in "iu" and actual.dtype.kind == "f":
            actual = actual.astype(np.longdouble)  # as float64, large integers would all match
        if np.array_equal(actual, wanted):
            return Judgement("", 0.0, 0.0)
        wrong, worst = np.zeros(actual.size, bool), np.zeros(3)
        for start in range(0, actual.size, CHUNK):
            part = slice(start, start + CHUNK)
            errors = self._errors(actual[part], wanted[part], part)
            sizes = _finite_sizes(self._exact[part])
            scales = np.maximum(sizes, self._typical)
            allowed = self._allowed(tolerance, sizes, scales, part)
            wrong[part] = errors > allowed
            if self.native is not None and wrong[part].any():
                wrong[part] &= self._errors(actual[part], self.native[part], part) > allowed
            # 0 / 0 is NaN, which fmax passes over.
            figures = (errors, errors / sizes, errors / scales)
            worst = np.fmax(worst, [np.fmax.reduce(figure) for figure in figures])
        absolute, relative = (float(error) if error < np.inf else None for error in worst[:2])
        judgement = self._complaint(actual, wanted, wrong) if wrong.any() else Judgement()
        return judgement._replace(
            max_abs_error=absolute,
            max_rel_error=relative,
            is_beyond_rounding=is_inexact(self.dtype)
            and bool(worst[2] > MANY_ROUNDINGS * epsilon(self.dtype)),
        )

    def _errors(self, actual: Array, wanted: Array, part: slice) -> Array:
        if actual.dtype.kind in "iu" and wanted.dtype.kind in "iu":
            # float64 drops low bits, so the high and low halves are subtracted apart.
            (a_high, a_low), (b_high, b_low) = (
                np.divmod(x.astype(f"{x.dtype.kind}8"), 2**32) for x in (actual, wanted)
            )
            high, low = _widened(a_high) - _widened(b_high), _widened(a_low) - _widened(b_low)
            return np.asarray(np.abs(high * 2**32 + low))
        if wanted.dtype.kind in "iu" and actual.dtype == np.longdouble:
            return np.nan_to_num(_widened(np.abs(actual - wanted)), nan=np.inf, posinf=np.inf)
        got, expected = _widened(actual), _widened(wanted)
        errors = np.abs(got - expected)
        odd = np.flatnonzero(~(errors < np.inf))
        if not odd.size:
            return np.asarray(errors)
        got, expected, exact = got[odd], expected[odd], _widened(self._exact[part][odd])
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

    def _allowed(self, tolerance: Tolerance, sizes: Array, scales: Array, part: slice) -> Array:
        rtol = tolerance.rtol
        if rtol is None:
            rtol = default_rtol(self.rounding) if is_inexact(self.dtype) else 0.0
        if tolerance.atol is not None:
            return rtol * sizes + tolerance.atol
        if not (rtol and is_inexact(self.dtype)):
            return rtol * scales
        # Subnormal values may be flushed to zero, but not where they are all that the result holds.
        info = float_info(real_type(self.dtype))
        underflow = max(float(info.smallest_subnormal), min(float(info.tiny), rtol * self._largest))
        noise = np.where(sizes <= self._noise, self._noise, underflow) if self._noise else underflow
        return np.asarray(np.maximum(rtol * scales, noise) + self._cancellation(part))

    def _differences(self, part: slice) -> Array:
        """How far the reference's result moves in a wider dtype, or for nudged inputs."""
        assert self.native is not None
        errors = self._errors(self.native[part], self.rounded()[part], part)
        if self.nudged is not None:
            errors = np.maximum(errors, self._errors(self.nudged[part], self.native[part], part))
        return errors

    @cached_property
    def _noise(self) -> float:
        """Values up to this are zeros with rounding error, as off the diagonal of `a @ inv(a)`.

        They are told from small values that are right by how much the reference's own change.
        """
        if self.native is None:
            return 0.0
        sizes, errors = _finite_sizes(self._exact), self._differences(slice(None))
        most = min(MOST_NOISE * epsilon(self.rounding), NOISE_SHARE) * sizes.max(initial=0)
        is_noise = (errors > BROKEN_REFERENCE * sizes) & (errors < most)
        is_common = is_noise.sum() >= LEAST_NOISY_SHARE * np.count_nonzero(sizes)
        return TIMES_NOISE * float(errors.max(initial=0, where=is_noise)) if is_common else 0.0

    @cached_property
    def _is_yardstick(self) -> bool:
        """A reference that ignores its inputs' last bits, as log(1 + x) does, has lost digits.

        That does not matter if it also ran in a wider type.
        """
        if self.native is None or self.nudged is None:
            return True
        native = self.native.reshape(-1)
        is_wider = self._exact.dtype != native.dtype and differs(self._exact, native).any()
        return bool(is_wider or differs(self.nudged, native).mean() >= LEAST_MOVED_SHARE)

    @cached_property
    def _largest(self) -> float:
        return float(_finite_sizes(self._exact[_sampling(self._exact.size)]).max(initial=0))

    def _cancellation(self, part: slice) -> Any:
        if self.native is not None:
            return TIMES_REFERENCE_ERROR * self._references_own_error
        rounding = epsilon(arithmetic_type(self.rounding))
        return ROUNDINGS_OF_TERMS * rounding * _finite_sizes(self._terms[part])

    @cached_property
    def _references_own_error(self) -> float:
        errors = self._differences(_sampling(self._exact.size))
        errors = errors[errors < np.inf]
        error = float(np.median(errors)) if errors.size else 0.0
        # A result that is nothing but rounding, such as a residual, is measured by the inputs.
        roundings = max(FEW_ROUNDINGS, math.sqrt(self.inputs_per_value))
        noise = max(roundings * epsilon(self.rounding) * self.input_size, NOISE_SHARE * error)
        size = max(self._typical, self.input_size) if self._typical <= noise else self._typical
        return error if error <= BROKEN_REFERENCE * size else 0.0

    def _complaint(self, actual: Array, wanted: Array, wrong: Array) -> Judgement:
        first = int(wrong.argmax())
        at = (
            np.unravel_index(first, self.shape)
            if self.exact.pick is ...
            else [axis.flat[first] for axis in self.exact.pick]
        )
        count = f"{wrong.sum():,} of {wrong.size:,} values"
        if not (is_numeric(actual) and is_numeric(wanted)):
            # Text may hold anything, so none is shown.
            where = f"{count} differ from the reference's, the first at {list(map(int, at))}"
            return Judgement(where if self.shape else "the result differs from the reference's")
        values = f"{actual[first]!s} where the reference gives {wanted[first]!s}"
        if not self.shape:
            remedy = "if that is close enough, raise the benchmark's tolerance"
            return Judgement(f"the result is {values}, beyond the tolerance ({remedy})")
        return Judgement(
            f"{count} are beyond the tolerance; at {list(map(int, at))} it gives {values}"
        )

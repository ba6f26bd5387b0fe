"""Judging a lossy encoding by what it decodes to, since other bytes may be just as good."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qrun.kernels.dtypes import FLOAT64, Array, DType, Shape
from qrun.kernels.op import RoundTrip
from qrun.runner.results.records import Fidelity
from qrun.runner.suite.settings import Tolerance
from qrun.runner.worker.comparison import Judgement

RUN = 256  # errors are compared over runs of so many values
USUAL_RTOL = 1.5  # the share by which a run's error may exceed the reference's


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def fidelity_of(original: Array, decoded: Array, is_exact: bool) -> Fidelity:
    errors = decoded - original
    noise, signal = errors @ errors, original @ original
    mse = noise / max(original.size, 1)
    return Fidelity(
        same_bytes=is_exact,
        mse=_finite(mse),
        psnr_db=_finite(20 * np.log10(np.abs(original).max(initial=0)) - 10 * np.log10(mse)),
        snr_db=_finite(10 * np.log10(signal / noise)),
        cosine=_finite(decoded @ original / np.sqrt(signal * (decoded @ decoded))),
    )


@dataclass
class ExpectedEncoding:
    shape: Shape
    dtype: DType
    trip: RoundTrip

    @cached_property
    def _original(self) -> Array:
        return self.trip.original.astype(FLOAT64).reshape(-1)

    def _decoded(self, encoded: Array) -> Array:
        return self.trip.decode(encoded).astype(FLOAT64).reshape(-1)

    def _run_errors(self, decoded: Array) -> Array:
        squares = np.square(decoded - self._original)
        return np.sqrt(np.add.reduceat(squares, np.arange(0, squares.size, RUN)))

    def judge(self, result: Array, tolerance: Tolerance) -> Judgement:
        if (result.shape, result.dtype) != (self.shape, self.dtype):
            wanted = f"{self.dtype} of shape {self.shape}"
            return Judgement(f"the result is {result.dtype} of shape {result.shape}, not {wanted}")
        encoded = result[self.trip.pick]
        is_exact, decoded = np.array_equal(encoded, self.trip.encoded), self._decoded(encoded)
        worst = _finite(np.abs(decoded - self._original).max(initial=0))
        judgement = Judgement("", worst, None, fidelity_of(self._original, decoded, is_exact))
        if is_exact:
            return judgement
        usual = self._run_errors(self._decoded(self.trip.encoded))
        rtol = USUAL_RTOL if tolerance.rtol is None else tolerance.rtol
        # However coarse the format, all zeros is no encoding of the values.
        allowed = np.minimum(
            usual * (1 + rtol),
            np.maximum(usual * 1.02, 0.99 * self._run_errors(np.zeros_like(decoded))),
        )
        allowed += (tolerance.atol or 0) * math.sqrt(RUN)
        wrong = np.isfinite(usual) & ~(self._run_errors(decoded) <= allowed)
        runs = f"{wrong.sum():,} of {wrong.size:,} runs of {RUN} values"
        complaint = f"{runs} decode far worse than the reference's"
        return judgement._replace(complaint=complaint if wrong.any() else "")

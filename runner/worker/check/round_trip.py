"""Judging a lossy encoding by what it decodes to, since other bytes may be just as good."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qrun.runner.core.kernels import FLOAT64, Array, DType, RoundTrip, Shape, accuracy
from qrun.runner.core.records import Fidelity
from qrun.runner.suite.settings import Tolerance
from qrun.runner.worker.check.comparison import Judgement

USUAL_RTOL = 1.5  # the share by which a run's error may exceed the reference's
ROUNDING = 1e-6  # of the values' size, for data that the reference happens to encode exactly


@dataclass
class ExpectedEncoding:
    shape: Shape
    dtype: DType
    trip: RoundTrip

    def judge(self, result: Any, tolerance: Tolerance) -> Judgement:
        try:
            decoded = self.trip.decode(result)
        except (TypeError, ValueError) as error:
            return Judgement(str(error))
        found = accuracy(self.trip.original, decoded)._asdict()
        figures = {name: value if math.isfinite(value) else None for name, value in found.items()}
        worst, is_same = figures.pop("max_abs_error"), self.trip.is_same(result)
        complaint = "" if is_same else self._complaint(decoded[self.trip.pick], tolerance)
        return Judgement(complaint, worst, None, Fidelity(is_same, **figures))

    def _complaint(self, decoded: Array, tolerance: Tolerance) -> str:
        original, run = self.trip.original[self.trip.pick], self.trip.run

        def run_errors(values: Any) -> Array:
            errors = original.astype(FLOAT64)
            errors -= values
            squares = np.square(errors, out=errors).reshape(-1)
            return np.sqrt(np.add.reduceat(squares, np.arange(0, squares.size, run)))

        usual = np.max([run_errors(values) for values in self.trip.yardsticks()], axis=0)
        rtol = USUAL_RTOL if tolerance.rtol is None else tolerance.rtol
        # However coarse the format, all zeros is no encoding of the values.
        allowed = np.minimum(usual * (1 + rtol), np.maximum(usual * 1.02, 0.99 * run_errors(0)))
        allowed += (tolerance.atol or 0) * math.sqrt(run) + ROUNDING * run_errors(0)
        wrong = np.isfinite(usual) & ~(run_errors(decoded) <= allowed)
        runs = (
            f"{wrong.sum():,} of {wrong.size:,} runs of {run} values"
            if wrong.size > 1
            else "the values"
        )
        return f"decoded, {runs} are far worse than the reference's" if wrong.any() else ""

"""What one of a reference's results should be: a plain array, a masked one or a sparse one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qrun.runner.backends.returned import is_sparse
from qrun.runner.core.kernels import Array, DType, Shape
from qrun.runner.suite.settings import Tolerance
from qrun.runner.worker.check.comparison import Expected, Judgement
from qrun.runner.worker.check.nesting import stored_values

# From the reference's values in the case's dtypes, and in the widest that it takes.
type Expect = Callable[[Array, Array], Expected]


def _unmasked(value: Any) -> Array:
    """Zero under the mask, where a function may leave anything."""
    if not np.ma.is_masked(value):
        return np.asarray(value)
    return np.where(value.mask, np.zeros((), value.dtype), value.data)


@dataclass
class ExpectedDense:
    """An array, masked or not."""

    values: Expected
    mask: Any  # `np.ma.nomask` if there is none

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    def judge(self, result: Any, tolerance: Tolerance) -> Judgement:
        if result.shape != self.shape:
            return Judgement(f"the result has shape {result.shape}, not {self.shape}")
        if is_sparse(result):
            result = result.toarray()
        if count := np.sum(np.ma.getmask(result) != self.mask):
            return Judgement(f"its mask differs from the reference's at {count:,} places")
        return self.values.judge(_unmasked(result), tolerance)


class ExpectedSparse:
    """Compared by value, wherever either matrix stores one."""

    def __init__(self, native: Any, exact: Any, expect: Expect) -> None:
        self._matrix_shape, self._expect = native.shape, expect
        self._native, self._exact = stored_values(native), stored_values(exact)
        self.values = self._at(np.union1d(self._native[0], self._exact[0]))
        # What it stores is what a call writes.
        self.shape, self.dtype = self.values.shape, self.values.dtype

    def _at(self, positions: Array) -> Expected:
        return self._expect(_spread(*self._native, positions), _spread(*self._exact, positions))

    def judge(self, result: Any, tolerance: Tolerance) -> Judgement:
        if result.shape != self._matrix_shape:
            return Judgement(f"the result has shape {result.shape}, not {self._matrix_shape}")
        stored = stored_values(result)
        positions = np.unique(np.concatenate([stored[0], self._native[0], self._exact[0]]))
        judgement = self._at(positions).judge(_spread(*stored, positions), tolerance)
        complaint = judgement.complaint and f"of the stored values, {judgement.complaint}"
        return judgement._replace(complaint=complaint)


def _spread(stored_positions: Array, values: Array, positions: Array) -> Array:
    spread = np.zeros(positions.size, values.dtype)
    spread[np.searchsorted(positions, stored_positions)] = values
    return spread


def expectation_for(native: Any, exact: Any, expect: Expect) -> ExpectedDense | ExpectedSparse:
    if is_sparse(native):
        return ExpectedSparse(native, exact, expect)
    mask = np.ma.getmask(native).copy() if np.ma.is_masked(native) else np.ma.nomask
    if is_sparse(exact) or np.any(np.ma.getmask(exact) != mask):
        exact = native
    return ExpectedDense(expect(_unmasked(native), _unmasked(exact)), mask)

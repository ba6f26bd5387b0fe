"""NumPy definitions that several ops share."""

from typing import Any

import numpy as np
lazy from scipy import special

from qrun.kernels.core.dtypes import Array


def relu(x: Array) -> Any:
    return np.maximum(x, 0)


def sigmoid(x: Array) -> Any:
    small = np.exp(-np.abs(x))  # exp(-x) would overflow while the result is still above zero
    return np.where(x < 0, small, 1) / (1 + small)


def silu(x: Array) -> Any:
    root = np.exp(np.minimum(x, 0) / 2)  # exp(x) itself goes subnormal before the result does
    return x * root * root / (1 + np.exp(-np.abs(x)))


def erf(x: Array) -> Any:
    return special.erf(x)

"""Three ways to compute softplus. A function returns its result, or takes `out` and fills it."""

import math

import numba
import numpy as np


def softplus(x):
    return np.log1p(np.exp(x))


def in_numpy(x, out):
    np.exp(x, out=out)
    np.log1p(out, out=out)


@numba.njit
def in_numba(x, out):
    for i in range(x.size):
        out[i] = math.log1p(math.exp(x[i]))

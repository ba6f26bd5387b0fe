"""A sum of square roots, compiled four ways."""

import math

from numba import njit, prange


def root_sum(x):
    total = 0.0
    for i in prange(x.size):
        total += math.sqrt(x[i])
    return total


plain = njit(cache=True)(root_sum)
fastmath = njit(cache=True, fastmath=True)(root_sum)
parallel = njit(cache=True, parallel=True)(root_sum)
both = njit(cache=True, fastmath=True, parallel=True)(root_sum)

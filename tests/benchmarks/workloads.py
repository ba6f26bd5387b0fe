"""Functions whose relative cost is known, for trust.py."""

import numba
import numpy as np


@numba.njit
def _chain(value, steps):
    for _ in range(steps):
        value = value * 0.999 + 1.0
    return value


def _work(x, steps, extra):
    return _chain(float(x[0]), int(steps * (1 + extra))) > 0


def plain(x, steps):
    return _work(x, steps, 0.0)


def one_percent_more(x, steps):
    return _work(x, steps, 0.01)


def five_percent_more(x, steps):
    return _work(x, steps, 0.05)


def softplus(x):
    return np.log1p(np.exp(x))


def interpreted(x):
    return sum(x[:200].tolist())

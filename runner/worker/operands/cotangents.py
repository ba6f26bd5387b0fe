"""What a backward pass starts from: a random weight for each value of the result."""

from functools import lru_cache

import numpy as np

from qrun.runner.core.kernels import FLOAT32, Array, Shape, storage
from qrun.runner.worker.check.precision import is_inexact

STREAM = 2000  # in place of an operand's number, so that they are drawn apart from the inputs


@lru_cache(maxsize=2)
def cotangents_for(outputs: tuple[tuple[Shape, str], ...], seed: int) -> list[Array]:
    """Multiples of 1/64 between -2 and 2, which even bfloat16 holds exactly."""
    rng, cotangents = np.random.default_rng([seed, STREAM]), []
    for shape, name in outputs:
        weights = np.asarray(rng.integers(-127, 128, shape, np.int8) / np.float32(64))
        cotangents.append(weights.astype(storage(name) if is_inexact(storage(name)) else FLOAT32))
    return cotangents

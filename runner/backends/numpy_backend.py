"""NumPy, in which qrun makes its operands and reads every result, so nothing is converted."""

import numpy as np

from qrun.runner.backends.backend import Array, Arrays, Backend


def owner(array: Array) -> Array:
    return owner(array.base) if isinstance(array.base, np.ndarray) else array


BACKEND = Backend(
    "numpy",
    arrays=Arrays(
        annotation=r"\b(numpy|np)\.ndarray\b",
        on_cpu=lambda array: array,
        address=lambda array: array.ctypes.data,
        owner=owner,
        assign=np.copyto,
    ),
)

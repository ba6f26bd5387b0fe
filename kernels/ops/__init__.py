"""The ops' declarations. Each op is stated twice: in plain NumPy, and as a kernel's formula.

The formulas are traced vector IR, and the rest is plain Python.
"""

from qrun.kernels.ops import unary, binary, requantize, reduce  # noqa: I001 (the catalogue's order)
from qrun.kernels.ops import matmul, normalize, rearrange, formats, observe

__all__ = [
    "binary",
    "formats",
    "matmul",
    "normalize",
    "observe",
    "rearrange",
    "reduce",
    "requantize",
    "unary",
]

"""The ops. Each is stated twice: as a plain NumPy reference, and as the kernel's formula."""

from qrun.kernels.ops import unary, binary, requantize, reduce  # noqa: I001 (the catalogue's order)
from qrun.kernels.ops import matmul, normalize, rearrange, formats

__all__ = ["binary", "formats", "matmul", "normalize", "rearrange", "reduce", "requantize", "unary"]

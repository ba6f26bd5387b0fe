"""The ops. Each is stated twice: as a plain NumPy reference, and as the kernel's formula."""

from qrun.kernels.ops import unary, binary, requantize, reduce, blocks  # noqa: I001 (the catalogue's order)

__all__ = ["binary", "blocks", "reduce", "requantize", "unary"]

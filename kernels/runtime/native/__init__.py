"""Raw-pointer numba: array structs, argument binding, loop nests and the thread pool.

All code that touches CPython's or NumPy's structs is built on this package, so importing it is
where an unfit interpreter or a missing numba is refused.
"""

from qrun.kernels.runtime.requirements import require_kernels

require_kernels()

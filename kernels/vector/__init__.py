"""The vector layer: arithmetic on `Vector`s writes portable LLVM IR into a numba intrinsic.

CPU-specific instructions live only in this package, each behind a feature test and beside a
portable equivalent.
"""

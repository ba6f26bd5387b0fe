"""The vector layer: arithmetic on `Vector`s writes portable LLVM IR into a numba intrinsic.

Only this package names an instruction of a particular CPU. Most of its functions choose between
that and portable code themselves. The few that exist only on x86 say so, and their callers ask.
"""

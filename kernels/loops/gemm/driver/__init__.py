"""Raw-pointer numba: choosing how to multiply, and the loops over blocks."""

"""Raw-pointer numba: the drivers of element-wise functions and of `permute`."""

"""Raw-pointer numba: array structs, argument binding, loop nests and the thread pool."""

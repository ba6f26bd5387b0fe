"""One folder for each loop shape, with the same three parts.

`plan` is plain Python: it checks a call's arguments and decides which kernel to compile.
`driver` is raw-pointer numba: it orders the axes, shares out the work and calls the kernel.
`kernel` is traced vector IR: the inner loops.
"""

"""RMS norm as kernels for a GPU. They are built in `make`, so this imports without one."""

lazy import cupy

EPSILON = 1e-6


def in_triton(x, weight):
    import triton
    from rms_norm_triton import normalize_row

    rows, length = x.shape
    block = triton.next_power_of_2(length)

    def norm(x, weight, out):
        normalize_row[(rows,)](x, weight, out, length, EPSILON, BLOCK=block)

    return norm


def in_cupy(x, weight):
    mean_square = cupy.ReductionKernel(
        "T x", "T y", "x * x", "a + b", "y = a * _out_ind.size() / _in_ind.size()", "0"
    )
    scale = cupy.ElementwiseKernel("T x, T m, T w", "T y", f"y = x * rsqrt(m + T({EPSILON})) * w")
    return lambda x, weight, out: scale(x, mean_square(x, axis=-1, keepdims=True), weight, out)

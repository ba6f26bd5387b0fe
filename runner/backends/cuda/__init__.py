"""The first NVIDIA GPU that `CUDA_VISIBLE_DEVICES` leaves, through the driver's C interface.

torch, JAX and CuPy all work in the driver's primary context, so one wait covers all of them.
"""

from functools import cache

from qrun.runner.backends.cuda.gpu import CudaDevice
from qrun.runner.backends.device import Device


@cache
def open_gpu() -> Device:
    """Raises `Declined` if there is none."""
    return CudaDevice()

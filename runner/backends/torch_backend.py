"""PyTorch on the CPU, where a call returns once its work is done."""

from typing import Any

lazy import torch

from qrun.runner.backends.backend import ON_A_GPU, Backend, ThreadPool
from qrun.runner.core.kernels import Array, Unsupported, storage


def to_numpy(tensor: Any) -> Array:
    if not tensor.is_cpu:
        raise Unsupported(ON_A_GPU)
    dense = tensor.detach().to_dense()
    is_bfloat16 = dense.dtype == torch.bfloat16  # which NumPy lacks
    array: Array = (dense.view(torch.int16) if is_bfloat16 else dense).numpy(force=True)
    return array.view(storage("bfloat16")) if is_bfloat16 else array


BACKEND = Backend(
    "torch",
    owns=lambda kind: issubclass(kind, torch.Tensor),
    to_numpy=to_numpy,
    pool=ThreadPool(lambda: torch.get_num_threads(), lambda count: torch.set_num_threads(count)),
)

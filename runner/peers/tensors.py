"""torch tensors that share an array's memory."""

from typing import Any

import numpy as np
lazy import torch

from qrun.runner.core.kernels import Array, Unsupported, is_bfloat16

type Tensor = Any


def as_tensor(array: Array) -> Tensor:
    if any(stride < 0 for stride in array.strides):
        raise Unsupported("torch has no negative strides")
    if not array.flags.aligned:
        raise Unsupported("torch needs each element aligned to its size")
    if is_bfloat16(array.dtype):
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)

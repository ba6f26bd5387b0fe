"""torch tensors that share an array's memory."""

from typing import Any

from qrun.runner.backends.torch_backend import as_tensor as as_tensor

type Tensor = Any

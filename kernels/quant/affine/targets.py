"""The integer types that values are quantized to."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from qrun.kernels.core.dtypes import DType


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    lowest: int
    highest: int
    bits: int

    def __str__(self) -> str:
        return self.name

    @property
    def middle(self) -> int:
        """The zero point of a symmetric scheme."""
        return (self.lowest + self.highest + 1) // 2

    @cached_property
    def dtype(self) -> DType:
        """Of codes that have a byte each, and of zero points."""
        return np.dtype(np.int8 if self.lowest < 0 else np.uint8)


class Scheme(NamedTuple):
    """The codes that a range of values is spread over, and whether zero lies in their middle."""

    target: Target
    symmetric: bool

    def __str__(self) -> str:
        return f"{self.target}_{'symmetric' if self.symmetric else 'affine'}"


_ALL = [Target("int8", -128, 127, 8), Target("uint8", 0, 255, 8), Target("int4", -8, 7, 4)]
TARGETS = {target.name: target for target in _ALL}


@lru_cache(maxsize=64)
def find_target(name: Any) -> Target:
    """By its name in any case, or as NumPy's type."""
    found = TARGETS.get(str(getattr(name, "__name__", name)).lower())
    if found is None:
        raise ValueError(f"unsupported target type {name!r}; choose from {', '.join(TARGETS)}")
    return found

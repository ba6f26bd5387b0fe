"""What an op's library function and its benchmark record must agree on."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import (
    LOADABLE,
    DType,
    OperandType,
)

type Params = Mapping[str, Any]


def described(formula: Callable[..., Any], inputs: int = 0) -> dict[str, Any]:
    """The fields of an `Interface` that a formula's definition gives.

    Unless `inputs` says how many the op has, its inputs are the formula's positional arguments.
    """
    return {
        "name": formula.__name__,
        "summary": inspect.getdoc(formula) or "",
        "inputs": inputs or formula.__code__.co_argcount,
        "params": formula.__kwdefaults__ or {},
    }


@dataclass(frozen=True, kw_only=True, eq=False)
class Interface(ABC):
    """An op's name, arguments, types and cost. It is all that a loop's plan knows of the op."""

    name: str
    summary: str = ""
    inputs: int
    params: Params = field(default_factory=dict)  # with their defaults
    positive_params: bool = False  # whether they must all be positive and finite
    flops: int = 0  # for each element, as the kernel's algorithm takes them in float32

    @abstractmethod
    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        """Raises TypeError for types that the op does not take."""

    def common_dtype(self, inputs: Sequence[OperandType]) -> DType:
        """The type that the inputs are converted to before a formula sees them."""
        return self.result_dtype(inputs)

    def refusal(self, inputs: Sequence[OperandType], taken: Sequence[str] = LOADABLE) -> TypeError:
        given = ", ".join(getattr(kind, "__name__", str(kind)) for kind in inputs)
        return TypeError(f"{self.name} takes {', '.join(taken)}, not {given}")

    def checked_params(self, given: Params) -> dict[str, Any]:
        """All the parameters that apply, in the op's order."""
        for name, value in given.items():
            if name not in self.params:
                raise TypeError(f"{self.name} has no parameter {name!r}")
            if isinstance(value, bool) or not isinstance(
                value, int | float | np.integer | np.floating
            ):
                raise TypeError(f"{self.name}: {name} must be a number, not {value!r}")
            if self.positive_params and not 0 < value < np.inf:
                raise ValueError(f"{self.name}: {name} must be positive and finite, not {value}")
        return {name: float(value) for name, value in {**self.params, **given}.items()}

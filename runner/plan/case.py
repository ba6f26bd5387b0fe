"""What the planner hands to the measurement."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from qrun.runner.core.kernels import OPS, BuiltinOp, Op, OperandType, Shape, is_float, storage
from qrun.runner.core.records import ImplResult
from qrun.runner.suite.data import Tensor
from qrun.runner.suite.functions import NUMBA, REFERENCE, Function
from qrun.runner.suite.scalars import spell
from qrun.runner.suite.settings import Settings, Tolerance
from qrun.runner.suite.sweep_keys import ALL, CaseConfig

USERS_OP = Op()
MISFIT_IN_PLACE = "in place, the first input must have the result's shape and dtype"


class Layout(NamedTuple):
    order: str | tuple[int, ...] = "C"  # or the axes, from the slowest to the fastest
    stride: int = 1
    offset: int = 0
    byte_strides: tuple[int, ...] | None = None  # for each axis, in place of order and stride


class Operand(NamedTuple):
    shape: Shape | None  # None for a Python number
    dtype: str
    layout: Layout

    @property
    def type(self) -> OperandType:
        if self.shape is None:
            return float if is_float(storage(self.dtype)) else int
        return storage(self.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape or ())


@cache
def item_size(dtype: str) -> int:
    return 2 if dtype == "bfloat16" else storage(dtype).itemsize


class Impl(NamedTuple):
    label: str
    target: str | Function
    skip: str = ""
    # Under --against, this is the earlier version of the implementation with that label.
    compared_with: str = ""


class Metadata(NamedTuple):
    """What a benchmark says of its cases that does not change how they are measured."""

    number: int = 0
    tags: tuple[str, ...] = ()
    choose: Mapping[str, float] = {}
    expect: Mapping[str, float | str] = {}


@dataclass(slots=True)
class Case:
    id: str
    benchmark: str
    config: CaseConfig  # in canonical form
    params: dict[str, Any]  # with the op's defaults
    inputs: tuple[Operand, ...]
    out_dtype: str | None  # where the suite states one
    out_layout: Layout
    threads: int
    impls: tuple[Impl, ...]
    baseline: str
    tolerance: Tolerance
    settings: Settings
    metadata: Metadata
    dims: Mapping[str, int]
    by_tensor: dict[str, Any] | None  # the parameters as written, if one goes by the tensor's name
    skip: str = ""
    check: Function | None = None
    # Those of orders, strides and offsets that the suite leaves to its data function.
    left_to_data: tuple[str, ...] = ()

    @property
    def builtin(self) -> BuiltinOp | None:
        return (
            OPS[self.config.ops].variant(self.params) if isinstance(self.config.ops, str) else None
        )

    @property
    def op(self) -> Op:
        return self.builtin or USERS_OP

    @property
    def written_params(self) -> dict[str, Any]:
        return self.by_tensor or self.params

    @property
    def tensor(self) -> Tensor | None:
        """The one in a file, if that is the whole input."""
        source = self.config.data[0]
        is_whole = isinstance(source, Tensor) and self.config.shapes == (source.shape,)
        return source if isinstance(source, Tensor) and is_whole else None

    @property
    def scheme_keys(self) -> list[str]:
        names = OPS[self.config.ops].scheme_params if isinstance(self.config.ops, str) else ()
        return [*names, "axes"] if names else []

    @property
    def scheme(self) -> str:
        """Such as `int4, symmetric, group=32`: the first key, and those that are not as usual."""
        if not (keys := self.scheme_keys):
            return ""
        given = {**self.written_params, "axes": self.config.axes}
        usual = OPS[str(self.config.ops)].checked_params({keys[0]: self.params[keys[0]]})
        unusual = [key for key in keys[1:] if given.get(key) not in (None, usual.get(key))]
        others = (key if given[key] is True else f"{key}={spell(given[key])}" for key in unusual)
        return ", ".join([spell(given[keys[0]]), *others])

    @property
    def arguments(self) -> dict[str, Any]:
        """What is passed by name, to a function that takes it."""
        if (axes := self.config.axes) is None:
            return self.params
        return {**self.params, "axis": None if axes == ALL else axes}

    @property
    def op_arguments(self) -> dict[str, Any]:
        """Without the parameters that only the user's functions take."""
        op = self.op
        return {
            name: value
            for name, value in self.arguments.items()
            if name in op.params or (name == "axis" and op.takes_axis)
        }

    def runnable(self) -> list[Impl]:
        return [] if self.skip else [impl for impl in self.impls if not impl.skip]

    def function_of(self, impl: Impl) -> Function | None:
        """The user's function that this implementation runs, if it runs one."""
        target = self.config.ops if impl.target == REFERENCE else impl.target
        return target if isinstance(target, Function) else None

    @property
    def has_users_impl(self) -> bool:
        return any(map(self.function_of, self.impls))

    @property
    def compares_every_value(self) -> bool:
        """Otherwise a sample of a huge result will do."""
        return self.has_users_impl or "max_abs_error" in self.metadata.expect

    def is_ours(self, impl: Impl) -> bool:
        """Whether its failure fails the run, as a peer's does not."""
        return not impl.compared_with and (
            impl.target == NUMBA or self.function_of(impl) is not None
        )

    def blank_result(self, impl: Impl) -> ImplResult:
        return ImplResult(impl.label, self.is_ours(impl), compared_with=impl.compared_with)

    def functions(self) -> list[Function]:
        targets = (self.config.ops, *self.config.data, self.check, *(i.target for i in self.impls))
        return [target for target in targets if isinstance(target, Function)]

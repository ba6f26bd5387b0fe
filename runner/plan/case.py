"""What the planner hands to the measurement."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from qrun.runner.core.kernels import OPS, BuiltinOp, Op, OperandType, Shape, is_float, storage
from qrun.runner.core.records import ImplResult
from qrun.runner.peers import PEERS
from qrun.runner.peers.peer import Peer
from qrun.runner.suite.data import Tensor
from qrun.runner.suite.formulas import SIZE_NAME, count_of
from qrun.runner.suite.functions import NUMBA, REFERENCE, Function
from qrun.runner.suite.impls import NO_OPTIONS, ImplOptions
from qrun.runner.suite.params import Parameter, spell
from qrun.runner.suite.settings import Settings, Tolerance
from qrun.runner.suite.sweep_keys import ALL, CaseConfig

USERS_OP = Op()
MISFIT_IN_PLACE = "in place, the first input must have the result's shape and dtype"


def record_of(op: str | Function) -> Op:
    """What is known of an op, whatever its parameters."""
    return USERS_OP if isinstance(op, Function) else OPS[op]


class Layout(NamedTuple):
    """How an operand lies in memory."""

    order: str | tuple[int, ...] = "C"  # or the axes, from the slowest to the fastest
    stride: int = 1
    offset: int = 0
    byte_strides: tuple[int, ...] | None = None  # for each axis, in place of order and stride


DENSE = Layout()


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
    target: str | Function  # `numba`, `reference`, a peer's name, or the user's function
    skip: str = ""  # why it cannot run in this case
    unused_params: tuple[str, ...] = ()  # those of the case that are meant for others
    # Under --against, this is the earlier version of the implementation with that label.
    compared_with: str = ""
    options: ImplOptions = NO_OPTIONS

    @property
    def peer(self) -> Peer | None:
        return PEERS.get(self.target) if isinstance(self.target, str) else None

    def function(self, op: str | Function) -> Function | None:
        """The user's function that it runs for this op, if it runs one."""
        target = op if self.target == REFERENCE else self.target
        return target if isinstance(target, Function) else None


class Metadata(NamedTuple):
    """What a benchmark says of its cases that does not change how they are measured."""

    number: int = 0  # the benchmark's index in its suite
    tags: tuple[str, ...] = ()
    # The keys of `Choose` and `Expect` that were given, as result files hold them.
    choose: Mapping[str, float] = {}
    expect: Mapping[str, float | str] = {}


@dataclass(slots=True, kw_only=True)
class Case:
    """One op on one set of operands, with the implementations to compare on it."""

    id: str
    benchmark: str
    config: CaseConfig  # in canonical form
    params: dict[str, Any]  # with the op's defaults
    inputs: tuple[Operand, ...] = ()  # a skipped case may have none
    out_dtype: str | None  # where the suite states one
    out_layout: Layout = DENSE
    threads: int
    impls: tuple[Impl, ...]
    baseline: str  # a label
    tolerance: Tolerance
    settings: Settings
    metadata: Metadata
    dims: Mapping[str, int]  # those that its shapes use
    # The parameters as written, if any of them goes by the tensor's name.
    by_tensor: dict[str, Parameter] | None
    skip: str = ""  # why no implementation can run
    check: Function | None = None
    # The formulas for a call's work, where the suite states them.
    flops: str | None = None
    bytes: str | None = None
    # The layout keys that the suite does not give, and that its data function's arrays decide.
    left_to_data: tuple[str, ...] = ()

    @property
    def builtin(self) -> BuiltinOp | None:
        """The record for the case's op and parameters, unless the op is the user's."""
        op = self.config.ops
        return None if isinstance(op, Function) else OPS[op].variant(self.params)

    @property
    def op(self) -> Op:
        return self.builtin or USERS_OP

    @property
    def written_params(self) -> dict[str, Any]:
        return self.by_tensor or self.params

    @property
    def tensor(self) -> Tensor | None:
        """The tensor from a file, if the input is the whole of one."""
        source = self.config.data[0]
        if isinstance(source, Tensor) and self.config.shapes == (source.shape,):
            return source
        return None

    @property
    def scheme_keys(self) -> list[str]:
        """The parameters and sweep keys that say how values are quantized, if the op does that."""
        names = record_of(self.config.ops).scheme_params
        return [*names, "axes"] if names else []

    @property
    def scheme(self) -> str:
        """Such as `int4, symmetric, group=32`: the first scheme key, and any not at its default."""
        op = record_of(self.config.ops)
        if not (isinstance(op, BuiltinOp) and op.scheme_params):
            return ""
        first, *others = self.scheme_keys
        given = {**self.written_params, "axes": self.config.axes}
        defaults = op.checked_params({first: self.params[first]})
        words = [spell(given[first])]
        for key in others:
            if (value := given.get(key)) not in (None, defaults.get(key)):
                words.append(key if value is True else f"{key}={spell(value)}")
        return ", ".join(words)

    @property
    def arguments(self) -> dict[str, Any]:
        """The parameters and the axis. A function is given, by name, those that it takes."""
        if (axes := self.config.axes) is None:
            return self.params
        return {**self.params, "axis": None if axes == ALL else axes}

    @property
    def op_arguments(self) -> dict[str, Any]:
        """Those of `arguments` that the op's record takes."""
        op = self.op
        return {
            name: value
            for name, value in self.arguments.items()
            if name in op.params or (name == "axis" and op.takes_axis)
        }

    def count(self, formula: str, first_input_size: int) -> int:
        """The value of `flops` or `bytes`."""
        numbers = {name: x for name, x in self.params.items() if type(x) in (int, float)}
        return count_of(formula, {SIZE_NAME: first_input_size, **numbers, **self.dims})

    def runnable(self) -> list[Impl]:
        return [] if self.skip else [impl for impl in self.impls if not impl.skip]

    def function_of(self, impl: Impl) -> Function | None:
        return impl.function(self.config.ops)

    @property
    def has_users_impl(self) -> bool:
        return any(map(self.function_of, self.impls))

    @property
    def compares_every_value(self) -> bool:
        """Whether the check compares the whole of a huge result, and not just a sample."""
        return self.has_users_impl or "max_abs_error" in self.metadata.expect

    def is_ours(self, impl: Impl) -> bool:
        """Whether its failure fails the run. A peer's or an earlier revision's does not."""
        return not impl.compared_with and (
            impl.target == NUMBA or self.function_of(impl) is not None
        )

    def blank_result(self, impl: Impl) -> ImplResult:
        return ImplResult(
            impl.label,
            self.is_ours(impl),
            compared_with=impl.compared_with,
            unused_params=list(impl.unused_params),
        )

    def functions(self) -> list[Function]:
        """All of the user's functions that the case needs."""
        targets = (self.config.ops, *self.config.data, self.check, *(i.target for i in self.impls))
        return [target for target in targets if isinstance(target, Function)]
